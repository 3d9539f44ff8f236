"""A page's table as Markdown rows that each stand by themselves."""

from dataclasses import dataclass, field

from .html_text import LINE, PARAGRAPH, SPACE, Piece

# A table with a longer cell lays the page out, and is not data.
_MAX_CELL_CHARS = 3000
_MAX_HEADER_ROWS = 3
_MAX_ICON_CHARS = 40
_FIRST_BAR, _BAR, _LAST_BAR, _NOTHING = Piece("| "), Piece(" | "), Piece(" |"), Piece("")


@dataclass(slots=True)
class Cell:
    is_header: bool
    columns: int
    rows: int
    pieces: list[Piece] = field(default_factory=list)
    icon: Piece | None = None
    """The name of a picture in it, such as a tick's "yes". It is shown where the cell has no text."""


class Grid:
    """Gathers rows, and gives them as pieces a batch at a time."""

    def __init__(self, spare_chars: int) -> None:
        self.rows: list[list[Cell]] = []
        self.is_layout = False
        self.spare_chars = spare_chars
        """How much more may be written for cells that span, since a few tags could ask for gigabytes."""
        self._written = 0
        self._above: dict[int, tuple[int, Piece]] = {}  # by column: a spanning cell's last row, and its text

    def name_icon(self, name: Piece) -> None:
        if self.rows and self.rows[-1] and 0 < len(name.text) <= _MAX_ICON_CHARS:
            self.rows[-1][-1].icon = name

    def take(self) -> list[Piece]:
        rows, self.rows = self.rows, []
        filled = list(filter(_has_text, rows))
        cells = [cell for row in filled for cell in row]
        if not self._written:
            is_long = any(sum(len(piece.text) for piece in cell.pieces) > _MAX_CELL_CHARS for cell in cells)
            self.is_layout |= is_long or len(filled) < 2 or len(cells) == len(filled)
        if self.is_layout:
            return [PARAGRAPH, *(piece for cell in cells for piece in (*cell.pieces, PARAGRAPH))]
        pieces, headers = ([LINE], 0) if self._written else ([PARAGRAPH], _header_rows(filled))
        for row in rows:
            line, columns = self._line(row, headers > 0)
            if _has_text(row):
                pieces += *line, _LAST_BAR, LINE
                headers -= 1
                is_new_header = headers < 0 and row is not filled[-1] and _heads_columns(row)
                pieces += [Piece("|" + "---|" * columns), LINE] if not headers or is_new_header else []
        return pieces

    def _line(self, row: list[Cell], is_header: bool) -> tuple[list[Piece], int]:
        """A row's pieces, and how many columns it fills."""
        pieces: list[Piece] = []
        waiting, column = row[::-1], 0
        self._written += 1
        while True:
            last_row, repeated = self._above.get(column, (0, _NOTHING))
            if last_row >= self._written and self.spare_chars > 0:
                self.spare_chars -= len(_BAR.text + repeated.text)
                pieces += _BAR, repeated
                column += 1
            elif waiting:
                cell = waiting.pop()
                inline = _inline(cell.pieces) or _inline([cell.icon] if cell.icon else [])
                pieces += _BAR, *inline
                if cell.columns * cell.rows > 1 and self.spare_chars > 0:
                    repeated = Piece(" ".join("".join(piece.text for piece in inline).split()))
                    # A header over several columns heads each. Any other cell says its text once.
                    spread = repeated if is_header and len(row) > 1 else _NOTHING
                    self.spare_chars -= len(_BAR.text + spread.text) * (cell.columns - 1)
                    pieces += [_BAR, spread] * (cell.columns - 1)
                    below = self._written + cell.rows - 1, repeated
                    self._above |= dict.fromkeys(range(column, column + cell.columns), below)
                    column += cell.columns - 1
                column += 1
            else:
                return [_FIRST_BAR, *pieces[1:]], column


def _has_text(row: list[Cell]) -> bool:
    return any(piece.start >= 0 for cell in row for piece in cell.pieces)


def _header_rows(rows: list[list[Cell]]) -> int:
    count = next((place for place, row in enumerate(rows) if not all(cell.is_header for cell in row)), 0)
    # Without header cells the first row usually names the columns, unless each row names itself.
    is_wide = len(rows[0]) > 1 and sum(cell.columns for cell in rows[0]) > 2
    has_empty_corner = not _has_text(rows[0][:1])
    return min(count, _MAX_HEADER_ROWS) or int(has_empty_corner or (is_wide and not rows[-1][0].is_header))


def _heads_columns(row: list[Cell]) -> bool:
    return len(row) > 1 and all(cell.is_header for cell in row)


def _inline(pieces: list[Piece]) -> list[Piece]:
    """A cell's text on one line, with no bar that could pass for the cell's end."""
    inline = [
        piece._replace(text=piece.text.replace("\n", " ").replace("|", "\\|")) if piece.start >= 0 else SPACE
        for piece in pieces
    ]
    while inline and inline[-1] is SPACE:
        inline.pop()
    return inline[next((place for place, piece in enumerate(inline) if piece is not SPACE), 0) :]
