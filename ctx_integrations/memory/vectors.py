"""The passages' vectors, one a row. A row without one holds zeros."""

import numpy as np
from numpy.typing import NDArray

from ..lexical.arrays import Floats, Ints
from .columns import written
from .embedding import Vector

Matrix = NDArray[np.float32]


class Vectors:
    def __init__(self) -> None:
        self._matrix: Matrix = np.zeros((0, 0), np.float32)

    @property
    def dimensions(self) -> int:
        """0 until the first vector comes."""
        return int(self._matrix.shape[1])

    def stacked(self, vectors: list[Vector | None]) -> Matrix:
        """A matrix that `put` will take. Raises where the sizes disagree, before anything is changed."""
        sizes = {len(vector) for vector in vectors if vector is not None} | {self.dimensions}
        if len(sizes - {0}) > 1:
            raise ValueError(
                f"embed must give vectors of one size, not of {sorted(sizes - {0})}: "
                "an index keeps the model that it was built with"
            )
        matrix = np.zeros((len(vectors), max(sizes)), np.float32)
        for row, vector in enumerate(vectors):
            if vector is not None:
                matrix[row] = vector
        return matrix

    def put(self, first_row: int, matrix: Matrix) -> None:
        if matrix.shape[1]:
            if not self.dimensions:
                self._matrix = np.zeros((0, matrix.shape[1]), np.float32)
            self._matrix = written(self._matrix, range(first_row, first_row + len(matrix)), matrix)

    def of_rows(self, rows: Ints) -> Matrix:
        return self._matrix[rows] if self.dimensions else np.zeros((len(rows), 0), np.float32)

    def of_row(self, row: int) -> Vector | None:
        return self._matrix[row].copy() if self.dimensions and self._matrix[row].any() else None

    def similarities(self, query: Vector, rows: Ints) -> Floats:
        """Cosines. A matrix product would be quicker, but its last bits depend on where a row stands."""
        few = 4 * len(rows) < len(self._matrix)
        cosines: Floats = np.einsum("ij,j->i", self._matrix[rows] if few else self._matrix, query).astype(
            float
        )
        return cosines if few else cosines[rows]
