"""An evaluation drawn: the evidence kept against the tokens sent, its table, and the cases that were lost."""

from collections.abc import Callable, Sequence
from math import ceil, floor, log2

from .markup import escape, frame

LOST = "Lost by the cut, each at the largest budget that loses it"
NOT_RETRIEVED = "Evidence that is not in the passages, so that no budget helps"
# Past this much markup a page gets slow, so further lost cases are named but not drawn.
MAX_DRAWN_CHARS = 20_000_000

# Mean tokens, and the mean share of the evidence.
Point = tuple[float, float]

_WIDTH, _HEIGHT = 640, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 612, 44, 272
_MAX_TICKS = 9
# Colours that can be read on a light page and on a dark one.
_OURS, _TOP_K, _INK, _GRID = "#2a9d68", "#d98a1f", "#808080", "#80808040"


def draw_evaluation(
    headline: str,
    chart: str,
    table: Sequence[Sequence[str]],
    losses: Sequence[tuple[str, Callable[[], str]]],
    not_retrieved: Sequence[str],
) -> str:
    """`table` begins with its header. Each loss is a label and a function that gives its drawing."""
    header, *rows = table
    body = [
        f'<div class="ctx-chart">{chart}</div><div class="ctx-figures"><table>',
        f"<thead>{_table_row('th', header)}</thead><tbody>",
        *(_table_row("td", row) for row in rows),
        "</tbody></table></div>",
        f'<div class="ctx-name">{LOST}</div>' * bool(losses),
    ]
    room = MAX_DRAWN_CHARS
    for label, draw in losses:
        drawing = draw() if room > 0 else "<p>Not drawn, to keep this page quick. Evaluate it alone.</p>"
        room -= len(drawing)
        body.append(f'<details class="ctx-lost"><summary>{escape(label)}</summary>{drawing}</details>')
    if not_retrieved:
        items = "".join(f'<li dir="auto">{escape(query)}</li>' for query in not_retrieved)
        body.append(f'<div class="ctx-name">{NOT_RETRIEVED}</div><ul>{items}</ul>')
    return frame("Evidence kept", [escape(headline)], "", "".join(body))


def _table_row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def chart(ours: Sequence[Point], top_k: Sequence[Point], *, everything: Point) -> str:
    """An SVG that needs no style sheet. Tokens run along a log scale, as budgets are tried by doubling."""
    doublings = [log2(max(tokens, 1)) for tokens, _ in (*ours, *top_k, everything)]
    first = floor(min(doublings))
    last = max(ceil(max(doublings)), first + 1)

    def x(tokens: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (log2(max(tokens, 1)) - first) / (last - first), 1)

    def y(share: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)

    parts = ""
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts += f'<path d="M{_LEFT} {y(share)}H{_RIGHT}" stroke="{_GRID}"/>'
        parts += _label(_LEFT - 8, y(share) + 4, f"{share:.0%}", "end")
    for doubling in range(first, last + 1, ceil((last - first + 1) / _MAX_TICKS)):
        parts += _label(x(2**doubling), _BOTTOM + 18, f"{2**doubling:,}")
    parts += _label((_LEFT + _RIGHT) / 2, _HEIGHT - 8, "tokens sent, mean of all cases")
    parts += f'<g transform="translate(14 {y(0.5)}) rotate(-90)">{_label(0, 0, "evidence kept")}</g>'
    series = [("uncut", _INK, [everything]), ("plain top-k", _TOP_K, top_k), ("compressed", _OURS, ours)]
    for place, (name, colour, points) in enumerate(series):
        line = " ".join(f"{x(tokens)},{y(share)}" for tokens, share in points)
        parts += f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for tokens, share in points:
            parts += _dot(x(tokens), y(share), colour, f"{name}: {share:.0%} in {tokens:,.0f} tokens")
        legend = _LEFT + 6 + 120 * (len(series) - 1 - place)
        parts += _dot(legend, 16, colour, name) + _label(legend + 10, 20, name, "start")
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" '
        f'height="{_HEIGHT}" font-family="system-ui, sans-serif" font-size="13" role="img" '
        f'aria-label="Evidence kept against tokens sent, beside plain top-k">{parts}</svg>'
    )


def _label(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{_INK}">{text}</text>'


def _dot(x: float, y: float, colour: str, tip: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"><title>{tip}</title></circle>'
