"""Splits instructions at the marker and writes the dynamic part. Doing it again repeats nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from .cache import ForeignBlock, Segment
from .facts import PROJECT_CONTEXT, PROJECT_INSTRUCTIONS, Facts, project_lines
from .skills import CATALOGUE_HEADING, render_catalogue, render_ids
from .tags import Element, find_elements, join_blocks, tagged_block

_CATALOGUE = "available_skills"
_AUTHORIZED = "authorized_skill_ids"
_ENVIRONMENT = "environment_context"
_OWN_TAGS = frozenset({PROJECT_INSTRUCTIONS, PROJECT_CONTEXT, _CATALOGUE, _AUTHORIZED, _ENVIRONMENT})


def split_instructions(segments: Sequence[Segment], marker: str) -> tuple[list[Segment], str]:
    """The trimmed blocks before the first marker, and the text after it."""
    static: list[Segment] = []
    tail: list[str] = []
    for i, segment in enumerate(segments):
        before, found, after = segment.text.partition(marker)
        # A generated catalogue in the static part could never be replaced, so it moves behind the marker.
        generated = [e for e in find_elements(before, opaque=_OWN_TAGS) if _is_generated_catalogue(e)]
        tail += [before[e.start : e.end] for e in generated]
        if (text := _swap(before, generated, "").strip()) or isinstance(segment, ForeignBlock):
            static.append(replace(segment, text=text))
        if found:
            tail += [after, *(later.text for later in segments[i + 1 :])]
            break
    return static, join_blocks(*(_unmarked(text, marker).strip() for text in tail))


def render_dynamic(static: str, tail: str, facts: Facts, marker: str) -> str:
    """The blocks that the instructions do not hold yet, in their fixed order, and then the tail."""
    opaque = _OWN_TAGS.union(extra[0] for extra in facts.extra_blocks if not isinstance(extra, str))
    in_tail = find_elements(tail, opaque=opaque)
    generated = [e for e in in_tail if _is_generated(e)]
    held = {e.tag for e in find_elements(static, opaque=opaque)}
    held.update(e.tag for e in in_tail if not _is_generated(e))
    paragraphs = f"\n\n{static}\n\n{marker}\n\n{tail}\n\n"

    def block(tag: str, content: str | None) -> str:
        content = _unmarked(content or "", marker)
        return tagged_block(tag, content) if content.strip() and tag not in held else ""

    def ready_made(text: str) -> str:
        text = _unmarked(text, marker).strip()
        whole = {e.tag for e in find_elements(text, opaque=opaque) if (e.start, e.end) == (0, len(text))}
        return "" if whole & held or f"\n\n{text}\n\n" in paragraphs else text

    project = join_blocks(
        block(PROJECT_INSTRUCTIONS, facts.project_instructions),
        block(PROJECT_CONTEXT, project_lines(facts.project_id, facts.branch_id)),
    )
    extras = join_blocks(*(ready_made(e) if isinstance(e, str) else block(*e) for e in facts.extra_blocks))
    held.update(e.tag for e in find_elements(extras, opaque=opaque))

    skills = ""
    if facts.skills is not None:
        if _CATALOGUE in held:
            skills = block(_AUTHORIZED, render_ids(facts.skills))
        elif facts.skills:
            skills = block(_CATALOGUE, render_catalogue(facts.skills, facts.skill_query))
        if generated:
            tail, skills = _swap(tail, generated, skills), ""
    return join_blocks(project, extras, skills, block(_ENVIRONMENT, facts.environment_context), tail)


def _is_generated_catalogue(element: Element) -> bool:
    return element.tag == _CATALOGUE and element.content.startswith(CATALOGUE_HEADING)


def _is_generated(element: Element) -> bool:
    return _is_generated_catalogue(element) or (
        element.tag == _AUTHORIZED and element.content.startswith("[")
    )


def _swap(text: str, elements: Iterable[Element], new: str) -> str:
    """`text` with `new` in the place of the first element, and without the others."""
    pieces, position = [], 0
    for element in elements:
        pieces += [text[position : element.start].strip("\r\n"), new]
        position, new = element.end, ""
    return join_blocks(*pieces, text[position:].strip("\r\n")).strip()


def _unmarked(text: str, marker: str) -> str:
    # Taking one marker out can join the halves of another. A marker holds no line break, so that ends it.
    return text.replace(marker, "").replace(marker, "\n")
