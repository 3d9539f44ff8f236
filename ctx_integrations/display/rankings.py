"""A recall drawn as the parts of each score, and a rerank as its order before and after."""

from collections.abc import Sequence

from ..lexical.needles import Query
from ..passage import Passage
from .marks import marked
from .markup import counted, escape, frame, name_of, one_line

_PARTS = ("relevance", "recency", "confidence")
_EXCERPT_CHARS = 280


def draw_recall(passages: Sequence[Passage], parts: Sequence[Sequence[float | None]], query: str) -> str:
    """`parts` holds each passage's relevance, recency and confidence."""
    terms = Query(query)
    head = "".join(f"<th>{name}</th>" for name in ("", "passage", "score", *_PARTS))
    rows = "".join(
        f'<tr><td>{rank}</td><td dir="auto">{_excerpt(passage, terms)}</td><td>{_figure(passage.score)}</td>'
        f"{''.join(map(_bar, _PARTS, values))}</tr>"
        for rank, (passage, values) in enumerate(zip(passages, parts, strict=True), 1)
    )
    table = (
        f'<div class="ctx-recall"><table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>'
    )
    return frame(f"{counted(len(passages), 'passage')} recalled", [], query, table if passages else "")


def draw_rerank(
    inputs: Sequence[Passage],
    positions: Sequence[int],
    query: str,
    *,
    outcome: str,
    warning: str | None,
    tokens: int,
) -> str:
    """`positions` are the returned passages' places among `inputs`, best first."""
    terms = Query(query)
    excerpts = [_excerpt(passage, terms) for passage in inputs]
    returned = set(positions)
    before = "".join(_row(place, text, place in returned) for place, text in enumerate(excerpts))
    after = "".join(_row(place, excerpts[place], True) for place in positions)
    curves = "".join(
        f'<path d="M0 {place}.5C.5 {place}.5 .5 {rank}.5 1 {rank}.5"/>'
        for rank, place in enumerate(positions)
    )
    body = (
        (f'<p class="ctx-warning">{escape(warning)}</p>' if warning else "")
        + f'<div class="ctx-orders"><div class="ctx-before"><b>before</b>{before}</div>'
        f'<svg viewBox="0 0 1 {len(inputs)}" preserveAspectRatio="none" style="--rows:{len(inputs)}" '
        f'aria-hidden="true">{curves}</svg><div class="ctx-after"><b>after</b>{after}</div></div>'
    )
    facts = [
        f"{len(positions):,} of {counted(len(inputs), 'passage')} returned",
        f"{counted(tokens, 'token')} spent",
    ]
    return frame(escape(outcome), facts, query, body)


def _excerpt(passage: Passage, query: Query) -> str:
    name = name_of(passage)
    text = marked(one_line(passage.text, _EXCERPT_CHARS), query)[0]
    return f"<b><bdi>{name}</bdi></b> {text}" if name else text


def _row(place: int, excerpt: str, is_returned: bool) -> str:
    return f'<div class="{"ctx-in" if is_returned else "ctx-out"}"><i>{place + 1}</i> {excerpt}</div>'


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _bar(name: str, value: float | None) -> str:
    if value is None:
        return "<td></td>"
    fill = f'<span style="width:{value:.1%}"></span>'
    return f'<td><span class="ctx-bar ctx-{name}">{fill}</span> {value:.2f}</td>'
