"""Cache breakpoints: the providers' rules for them, and each provider's spelling."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

CacheStyle = Literal["plain", "anthropic", "bedrock", "openai"]

MAX_BREAKPOINTS = 4
# OpenAI adds a breakpoint of its own unless it is told not to, and then writes only the latest three of ours.
MAX_BESIDE_IMPLICIT = 3
DEFAULT_TTL = "5m"
LONG_TTL = "1h"
TTLS: Mapping[str, tuple[str, ...]] = {
    "plain": (),
    "anthropic": (DEFAULT_TTL, LONG_TTL),
    "bedrock": (DEFAULT_TTL, LONG_TTL),
    "openai": ("30m", "12h"),
}
MARKER_KEYS = {"anthropic": "cache_control", "bedrock": "cachePoint", "openai": "prompt_cache_breakpoint"}
_TEXT_TYPES = ("text", "input_text")


@dataclass(frozen=True, slots=True)
class Breakpoint:
    """The end of a prefix to cache. A `ttl` of None is the provider's default."""

    ttl: str | None = None


@dataclass(frozen=True, slots=True)
class Segment:
    """A block of system text, and the breakpoint after it if there is one."""

    text: str
    breakpoint: Breakpoint | None = None


@dataclass(frozen=True, slots=True)
class ForeignBlock(Segment):
    """A system block that is not text, such as Bedrock's `guardContent`. It is sent on as it came."""

    block: Mapping[str, Any] = field(default_factory=dict)


def check_ttl(ttl: str | None, style: CacheStyle) -> None:
    if ttl is None or ttl in TTLS[style]:
        return
    if style == "plain":
        raise ValueError(
            f"cache_ttl={ttl!r} needs a cache marker, and cache_style='plain' writes none: "
            "set cache_style to your provider, or leave cache_ttl out"
        )
    raise ValueError(f"cache_ttl must be {' or '.join(map(repr, TTLS[style]))} for {style}, not {ttl!r}")


def settle(
    points: Sequence[Breakpoint], *, keep: int | None = None, limit: int = MAX_BREAKPOINTS
) -> list[Breakpoint | None]:
    """A request's breakpoints as the providers accept them, with None for each that has to go.

    The latest `limit` stay, the one at index `keep` always among them. A TTL may not rise along a request,
    so those before a 1h breakpoint become 1h: their text is written at that price in any case.
    """
    staying = sorted(range(len(points)), key=lambda i: (i == keep, i))[-limit:]
    last_long = max((i for i in staying if points[i].ttl == LONG_TTL), default=-1)
    return [
        None if i not in staying else Breakpoint(LONG_TTL) if i < last_long else point
        for i, point in enumerate(points)
    ]


def place_breakpoints(static: Sequence[Segment], ttl: str | None) -> tuple[Segment, ...]:
    """The static blocks, with a breakpoint on the last text and a requested TTL on every breakpoint."""
    last = max((i for i, segment in enumerate(static) if segment.text), default=None)
    marked = [i for i, segment in enumerate(static) if segment.breakpoint or i == last]
    points = [Breakpoint(ttl) if ttl else static[i].breakpoint or Breakpoint() for i in marked]
    settled = dict(zip(marked, settle(points), strict=True))
    return tuple(replace(segment, breakpoint=settled.get(i)) for i, segment in enumerate(static))


def read_breakpoint(block: Mapping[str, Any]) -> Breakpoint | None:
    """The breakpoint that a content block carries or is, in any provider's spelling."""
    for key in MARKER_KEYS.values():
        if (marker := block.get(key)) is not None:
            if not isinstance(marker, Mapping):
                raise ValueError(f"{key} must be a mapping, not {marker!r}")
            return Breakpoint(marker.get("ttl"))
    return None


def unwrapped(block: Mapping[str, Any]) -> Mapping[str, Any]:
    """The provider's own block, which LangChain's `content_blocks` wraps as `non_standard`."""
    inner = block.get("value")
    return inner if block.get("type") == "non_standard" and isinstance(inner, Mapping) else block


def read_blocks(content: str | Iterable[str | Mapping[str, Any]], *, foreign: bool = False) -> list[Segment]:
    """System content as segments. A breakpoint with no text of its own belongs to the block before it.

    A block that is not text raises `ValueError`, unless `foreign` lets it through.
    """
    segments: list[Segment] = []
    for item in [content] if isinstance(content, str) else content:
        block: Mapping[str, Any] = {"text": item} if isinstance(item, str) else unwrapped(item)
        text = block.get("text", "" if "cachePoint" in block else None)
        point = read_breakpoint({**(block.get("extras") or {}), **block})
        if foreign and not (isinstance(text, str) and block.get("type", "text") in _TEXT_TYPES):
            unmarked = {key: value for key, value in block.items() if key not in MARKER_KEYS.values()}
            segments.append(ForeignBlock("", read_breakpoint(block), unmarked))
        elif not isinstance(text, str):
            raise ValueError(
                f"instructions can hold only text and cache points, not a block of {list(block)}"
            )
        elif text.strip():
            segments.append(Segment(text, point))
        elif point and segments:
            segments[-1] = replace(segments[-1], breakpoint=point)
    return segments


def write_breakpoint(point: Breakpoint, style: CacheStyle) -> dict[str, Any]:
    """The keys that spell a breakpoint. A TTL of another provider's gives way to the default."""
    ttl = {"ttl": point.ttl} if point.ttl in TTLS[style] else {}
    match style:
        case "anthropic":
            return {"cache_control": {"type": "ephemeral", **ttl}}
        case "bedrock":
            # The default is left unsaid, as langchain-aws leaves it: not every model takes the field.
            return {"cachePoint": {"type": "default", **({} if point.ttl == DEFAULT_TTL else ttl)}}
        case "openai":
            return {"prompt_cache_breakpoint": {"mode": "explicit", **ttl}}
        case "plain":
            return {}


def write_blocks(segments: Sequence[Segment], style: CacheStyle) -> str | list[dict[str, Any]]:
    """Segments as a message's content: one string when plain, which every server takes, else blocks."""
    if style == "plain" and not any(isinstance(segment, ForeignBlock) for segment in segments):
        return "".join(segment.text for segment in segments)
    blocks: list[dict[str, Any]] = []
    for segment in segments:
        block = (
            dict(segment.block)
            if isinstance(segment, ForeignBlock)
            else {"type": "text", "text": segment.text}
        )
        marker = write_breakpoint(segment.breakpoint, style) if segment.breakpoint else {}
        blocks += [block, marker] if marker and style == "bedrock" else [block | marker]
    return blocks


def spaced(segments: Sequence[Segment]) -> list[Segment]:
    """A blank line before each text but the first, since clients join blocks with nothing between."""
    first = next((i for i, segment in enumerate(segments) if segment.text), 0)
    return [replace(s, text="\n\n" + s.text) if s.text and i > first else s for i, s in enumerate(segments)]


def foreign_blocks(segments: Iterable[Segment], *, beyond: Iterable[Segment]) -> list[Segment]:
    """The blocks among `segments` that are not text, less those that `beyond` already holds."""
    held = [segment.block for segment in beyond if isinstance(segment, ForeignBlock)]
    return [s for s in segments if isinstance(s, ForeignBlock) and s.block not in held]


def with_prefix(prefix: Sequence[Segment], segments: Sequence[Segment]) -> list[Segment]:
    """`segments` with the blocks and breakpoints of `prefix` put back, if their text still starts with it."""
    start = "".join(segment.text for segment in prefix)
    if not "".join(segment.text for segment in segments).startswith(start):
        return list(segments)
    restored, covered = list(prefix), len(start)
    for segment in segments:
        if (rest := segment.text[covered:]).strip() or foreign_blocks([segment], beyond=prefix):
            restored.append(replace(segment, text=rest))
        covered = max(0, covered - len(segment.text))
    return restored
