"""A page's table as Markdown rows that each stand by themselves."""

from dataclasses import dataclass, field

from .html_text import LINE, PARAGRAPH, SPACE, Piece

# A table with a longer cell lays the page out, and is not data.
_MAX_CELL_CHARS = 3000


@dataclass
class Cell:
    is_header: bool
    columns: int
    rows: int
    pieces: list[Piece] = field(default_factory=list)


@dataclass
class Grid:
    outside: list[Piece]
    rows: list[list[Cell]] = field(default_factory=list)
    is_layout: bool = False
    is_continued: bool = False
    """Whether its first rows are already written."""


def table_pieces(grid: Grid) -> list[Piece]:
    rows = [row for row in grid.rows if any(piece.start >= 0 for cell in row for piece in cell.pieces)]
    cells = [cell for row in rows for cell in row]
    is_long = any(sum(len(piece.text) for piece in cell.pieces) > _MAX_CELL_CHARS for cell in cells)
    if grid.is_layout or is_long or len(rows) < 2 or len(cells) == len(rows):
        return [piece for cell in cells for piece in (*cell.pieces, PARAGRAPH)]
    headers = next((place for place, row in enumerate(rows) if not all(cell.is_header for cell in row)), 0)
    # Without header cells the first row usually names the columns, unless each row names itself.
    headers = min(headers, 3) or int(len(rows[0]) > 2 and not rows[-1][0].is_header)
    headers *= not grid.is_continued
    pieces: list[Piece] = []
    above: dict[int, tuple[int, Piece]] = {}  # by column: a cell that spans down, and for how many more rows
    for number, row in enumerate(rows):
        waiting, column = row[::-1], 0
        while waiting or column in above:
            pieces.append(Piece(" | " if column else "| "))
            if column in above:
                left, repeated = above.pop(column)
                above |= {column: (left - 1, repeated)} if left > 1 else {}
                pieces.append(repeated)
                column += 1
                continue
            cell = waiting.pop()
            inline = _inline(cell.pieces)
            repeated = Piece(" ".join("".join(piece.text for piece in inline).split()))
            pieces += inline
            # A header over several columns heads each. Any other cell says its text once.
            spread = repeated if number < headers and len(row) > 1 else Piece("")
            pieces += [Piece(" | "), spread] * (cell.columns - 1)
            if cell.rows > 1:
                above |= dict.fromkeys(range(column, column + cell.columns), (cell.rows - 1, repeated))
            column += cell.columns
        pieces += Piece(" |"), LINE
        if number + 1 == headers:
            pieces += Piece("|" + "---|" * column), LINE
    return pieces


def _inline(pieces: list[Piece]) -> list[Piece]:
    """A cell's text on one line, with no bar that could pass for the cell's end."""
    inline = [
        piece._replace(text=piece.text.replace("\n", " ").replace("|", "\\|")) if piece.start >= 0 else SPACE
        for piece in pieces
    ]
    while inline and inline[-1] is SPACE:
        inline.pop()
    return inline[next((place for place, piece in enumerate(inline) if piece is not SPACE), 0) :]
