"""What may differ from one call to the next, and so never enters the static part."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, StringConstraints, field_validator

from .skills import Skill
from .tags import TAG_NAME, one_line, tagged_block

PROJECT_INSTRUCTIONS = "project_instructions"
PROJECT_CONTEXT = "project_context"
DEFAULT_BRANCH = "main"

Tag = Annotated[str, StringConstraints(pattern=f"^{TAG_NAME}$")]


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", title="call context")

    project_instructions: str | None = None
    project_id: str | None = None
    branch_id: str | None = None
    extra_blocks: tuple[str | tuple[Tag, str], ...] = ()
    skills: tuple[Skill, ...] | None = None
    skill_query: str | None = None
    environment_context: str | None = None

    @field_validator("project_id", "branch_id", mode="before")
    @classmethod
    def _key_as_text(cls, value: object) -> object:
        return str(value) if type(value) is int or isinstance(value, UUID) else value

    @field_validator("extra_blocks", "skills", "instructions", mode="before", check_fields=False)
    @classmethod
    def _ordered(cls, value: object) -> object:
        if isinstance(value, set | frozenset):
            raise ValueError("a set has another order in each process, which spoils the cache: give a list")
        return value

    @field_validator("extra_blocks", mode="before")
    @classmethod
    def _mapping_as_pairs(cls, value: object) -> object:
        return tuple(value.items()) if isinstance(value, Mapping) else () if value is None else value

    @field_validator("skills")
    @classmethod
    def _distinct_ids(cls, skills: tuple[Skill, ...] | None) -> tuple[Skill, ...] | None:
        for skill_id, count in Counter(skill.id for skill in skills or ()).most_common(1):
            if count > 1:
                raise ValueError(f"{count} skills have the id {skill_id!r}")
        return skills


def pick_facts(source: object) -> dict[str, Any]:
    """The facts among a mapping's keys or an object's attributes. None counts as not given."""
    found = {
        name: source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        for name in Facts.model_fields
    }
    return {name: value for name, value in found.items() if value is not None}


def project_lines(project_id: str | None, branch_id: str | None) -> str:
    project, branch = one_line(project_id or ""), one_line(branch_id or "")
    if not project:
        return f"branch_id: {branch}" if branch else ""
    return f"project_id: {project}\nbranch_id: {branch or DEFAULT_BRANCH}"


def build_project_instructions_block(instructions: str) -> str:
    """The `<project_instructions>` block, or "" for blank instructions."""
    return tagged_block(PROJECT_INSTRUCTIONS, instructions) if instructions.strip() else ""


def build_project_context_block(project_id: str, branch_id: str | None = None) -> str:
    """The `<project_context>` block, or "" where both are blank. No branch means main."""
    lines = project_lines(project_id, branch_id)
    return tagged_block(PROJECT_CONTEXT, lines) if lines else ""
