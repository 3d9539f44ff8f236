"""The call context. Its static part depends on the instructions alone, since it is the cache key."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

from pydantic import field_validator, model_validator

from .cache import TTLS, CacheStyle, Segment, check_ttl, place_breakpoints, read_blocks, spaced, write_blocks
from .facts import Facts, pick_facts
from .layout import render_dynamic, split_instructions
from .tags import join_blocks

DEFAULT_MARKER = "<!-- runtime-context -->"

Instructions = str | Sequence[str | Mapping[str, Any]]
ExtraBlocks = Iterable[str | tuple[str, str]] | Mapping[str, str]


@dataclass(frozen=True, slots=True)
class CallContext:
    """A system prompt in two parts: `static`, which the provider caches, and this call's `dynamic`."""

    static: str
    dynamic: str
    _static_blocks: tuple[Segment, ...] = field(repr=False)

    def messages(self) -> list[dict[str, Any]]:
        """The cached system message, marked in Anthropic's spelling, and the uncached one. None is empty."""
        contents = (write_blocks(self._static_blocks, "anthropic"), self.dynamic)
        return [{"role": "system", "content": content} for content in contents if content]


def static_segments(context: CallContext) -> list[Segment]:
    return spaced(context._static_blocks)


def all_segments(context: CallContext) -> list[Segment]:
    """Both parts as the blocks of one system message."""
    return spaced([*context._static_blocks, *([Segment(context.dynamic)] if context.dynamic else [])])


class ContextOptions(TypedDict, total=False):
    """The keyword arguments of `build_call_context`, for the adapters that pass them on."""

    project_instructions: str | None
    project_id: str | None
    branch_id: str | None
    extra_blocks: ExtraBlocks
    skills: Iterable[object] | None
    skill_query: str | None
    environment_context: str | None
    cache_ttl: str | None
    marker: str
    keep_marker: bool


class SystemPrompt(Facts):
    """Checked settings, from which a call context is composed for each call."""

    instructions: str | tuple[str | dict[str, Any], ...]
    cache_style: CacheStyle
    cache_ttl: str | None = None
    marker: str = DEFAULT_MARKER
    keep_marker: bool = False

    @field_validator("instructions")
    @classmethod
    def _readable(cls, instructions: Instructions) -> Instructions:
        for segment in read_blocks(instructions):
            ttl = segment.breakpoint.ttl if segment.breakpoint else None
            if ttl is not None and not any(ttl in known for known in TTLS.values()):
                raise ValueError(f"a breakpoint has the ttl {ttl!r}, which no provider has")
        return instructions

    @field_validator("marker")
    @classmethod
    def _one_line(cls, marker: str) -> str:
        if marker.strip().splitlines() != [marker]:
            raise ValueError("the marker must be one line of text, with no white space around it")
        return marker

    @model_validator(mode="after")
    def _ttl_exists(self) -> Self:
        check_ttl(self.cache_ttl, self.cache_style)
        return self

    @classmethod
    def checked(cls, instructions: Instructions, cache_style: str, options: Mapping[str, object]) -> Self:
        return cls.model_validate({**options, "instructions": instructions, "cache_style": cache_style})

    def compose(self, call: object = None, *, foreign: bool = False) -> CallContext:
        """The context for one call. Facts among the keys or attributes of `call` replace the stored ones.

        With `foreign`, the static part keeps its blocks that are not text.
        """
        facts = Facts.model_validate(pick_facts(self) | pick_facts(call))
        blocks, tail = split_instructions(read_blocks(self.instructions, foreign=foreign), self.marker)
        static = join_blocks(*(block.text for block in blocks))
        dynamic = render_dynamic(static, tail, facts, self.marker)
        if self.keep_marker:
            dynamic = join_blocks(self.marker, dynamic)
        return CallContext(static, dynamic, place_breakpoints(blocks, self.cache_ttl))


def build_call_context(
    instructions: Instructions,
    *,
    project_instructions: str | None = None,
    project_id: str | None = None,
    branch_id: str | None = None,
    extra_blocks: ExtraBlocks = (),
    skills: Iterable[object] | None = None,
    skill_query: str | None = None,
    environment_context: str | None = None,
    cache_ttl: str | None = None,
    marker: str = DEFAULT_MARKER,
    keep_marker: bool = False,
) -> CallContext:
    """Split `instructions` at `marker`, and put this call's facts between the two halves.

    Args:
        instructions: Text, or a list of blocks with breakpoints in Anthropic's or Bedrock's spelling.
        project_instructions: Goes into `<project_instructions>`.
        project_id: Goes into `<project_context>`, with the branch.
        branch_id: "main" when not given.
        extra_blocks: Ready-made text, or `(tag, content)` pairs whose content cannot close the tag.
        skills: Mappings or objects with an `id`, a `description` and optionally a `name`.
        skill_query: Above 30 skills, chooses those that are shown in full.
        environment_context: Goes into `<environment_context>`.
        cache_ttl: "5m" or "1h", for every breakpoint. None is the provider's default.
        marker: Where the static part ends. Without it, all the instructions are static.
        keep_marker: Start `dynamic` with the marker, for a later layer that composes the parts again.
    """
    return SystemPrompt.checked(instructions, "anthropic", locals()).compose()
