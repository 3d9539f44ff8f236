"""The skill catalogue, within a size limit, saying so wherever it leaves something out."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from pydantic import BaseModel, ConfigDict, field_validator

from ..lexical import Ranker
from .tags import one_line

MAX_FULL_SKILLS = 30
MAX_ID_CHARS = 200
MAX_NAME_CHARS = 80
MAX_DESCRIPTION_CHARS = 400
MAX_ID_LIST_CHARS = 8_000

# Tells a generated catalogue from an author's, also in prompts that an earlier release composed.
CATALOGUE_HEADING = "Skills for this call, as id (name): description."


class Skill(BaseModel):
    """Read from a mapping or an object. Its other fields, such as the skill's body, are not shown."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    id: str
    description: str
    name: str | None = None

    @field_validator("id")
    @classmethod
    def _shown_exactly(cls, value: str) -> str:
        if not 0 < len(value) <= MAX_ID_CHARS or value != one_line(value):
            raise ValueError(f"a skill's id must be one trimmed line of 1 to {MAX_ID_CHARS} characters")
        return value


def render_catalogue(skills: Sequence[Skill], query: str | None) -> str:
    full = _shown_in_full(skills, query)
    lines = [CATALOGUE_HEADING, *(_entry(skills[i]) for i in sorted(full))]
    if rest := [skill for i, skill in enumerate(skills) if i not in full]:
        lines.append(f"More skills, by id: {render_ids(rest)}")
    return "\n".join(lines)


def render_ids(skills: Sequence[Skill]) -> str:
    """A JSON array of the ids that fit, and a count of those that do not."""
    ids = [json.dumps(skill.id, ensure_ascii=False) for skill in skills]
    fitting = bisect_right(list(accumulate(len(quoted) + len(", ") for quoted in ids)), MAX_ID_LIST_CHARS)
    omitted = f"\n[… {len(ids) - fitting} more ids omitted]" if fitting < len(ids) else ""
    return f"[{', '.join(ids[:fitting])}]{omitted}"


def _shown_in_full(skills: Sequence[Skill], query: str | None) -> set[int]:
    """The query's best matches, filled up with the earliest of the others."""
    chosen: set[int] = set()
    if query and len(skills) > MAX_FULL_SKILLS:
        units = [f"{skill.id} {skill.name or ''} {skill.description}" for skill in skills]
        chosen = Ranker(query).top(units, MAX_FULL_SKILLS)
    others = [i for i in range(len(skills)) if i not in chosen]
    return chosen.union(others[: MAX_FULL_SKILLS - len(chosen)])


def _entry(skill: Skill) -> str:
    name = f" ({_shortened(skill.name, MAX_NAME_CHARS)})" if skill.name and skill.name != skill.id else ""
    return f"- {skill.id}{name}: {_shortened(skill.description, MAX_DESCRIPTION_CHARS)}"


def _shortened(text: str, limit: int) -> str:
    line = one_line(text)
    return line if len(line) <= limit else line[: limit - 1] + "…"
