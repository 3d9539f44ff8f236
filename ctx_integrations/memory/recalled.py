"""What a recall returns."""

from collections.abc import Iterable

from ..passage import Passage
from .formula import PART_KEYS


class Recalled(list[Passage]):
    """A list of passages, best first, that draws the parts of their scores in a notebook."""

    def __init__(self, passages: Iterable[Passage] = (), query: str = "") -> None:
        super().__init__(passages)
        self._query = query

    def _repr_html_(self) -> str:
        from ..display.rankings import draw_recall

        return draw_recall(
            self, [list(map(passage.metadata.get, PART_KEYS)) for passage in self], self._query
        )
