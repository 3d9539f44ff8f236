"""Cache breakpoints: the providers' rules for them, and each provider's spelling."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

CacheStyle = Literal["plain", "anthropic", "bedrock", "openai"]

MAX_BREAKPOINTS = 4
DEFAULT_TTL = "5m"
LONG_TTL = "1h"
TTLS: Mapping[str, tuple[str, ...]] = {
    "plain": (),
    "anthropic": (DEFAULT_TTL, LONG_TTL),
    "bedrock": (DEFAULT_TTL, LONG_TTL),
    "openai": ("30m", "12h"),
}
MARKER_KEYS = {"anthropic": "cache_control", "bedrock": "cachePoint", "openai": "prompt_cache_breakpoint"}


@dataclass(frozen=True, slots=True)
class Breakpoint:
    """The end of a prefix to cache. A `ttl` of None is the provider's default."""

    ttl: str | None = None


@dataclass(frozen=True, slots=True)
class Segment:
    """A block of system text, and the breakpoint after it if there is one."""

    text: str
    breakpoint: Breakpoint | None = None


def check_ttl(ttl: str | None, style: CacheStyle) -> None:
    if ttl is None or ttl in TTLS[style]:
        return
    if style == "plain":
        raise ValueError(
            f"cache_ttl={ttl!r} needs a cache marker, and cache_style='plain' writes none: "
            "set cache_style to your provider, or leave cache_ttl out"
        )
    raise ValueError(f"cache_ttl must be {' or '.join(map(repr, TTLS[style]))} for {style}, not {ttl!r}")


def settle(points: Sequence[Breakpoint], *, keep: int | None = None) -> list[Breakpoint | None]:
    """A request's breakpoints as the providers accept them, with None for each that has to go.

    The latest four stay, the one at index `keep` always among them. A TTL may not rise along a request,
    so those before a 1h breakpoint become 1h: their text is written at that price in any case.
    """
    staying = sorted(range(len(points)), key=lambda i: (i == keep, i))[-MAX_BREAKPOINTS:]
    last_long = max((i for i in staying if points[i].ttl == LONG_TTL), default=-1)
    return [
        None if i not in staying else Breakpoint(LONG_TTL) if i < last_long else point
        for i, point in enumerate(points)
    ]


def place_breakpoints(static: Sequence[Segment], ttl: str | None) -> tuple[Segment, ...]:
    """The static blocks, with a breakpoint on the last and a requested TTL on every breakpoint."""
    marked = [i for i, segment in enumerate(static) if segment.breakpoint or i == len(static) - 1]
    points = [Breakpoint(ttl) if ttl else static[i].breakpoint or Breakpoint() for i in marked]
    settled = dict(zip(marked, settle(points), strict=True))
    return tuple(Segment(segment.text, settled.get(i)) for i, segment in enumerate(static))


def read_breakpoint(block: Mapping[str, Any]) -> Breakpoint | None:
    """The breakpoint that a content block carries or is, in any provider's spelling."""
    for key in MARKER_KEYS.values():
        if (marker := block.get(key)) is not None:
            if not isinstance(marker, Mapping):
                raise ValueError(f"{key} must be a mapping, not {marker!r}")
            return Breakpoint(marker.get("ttl"))
    return None


def read_blocks(content: str | Iterable[str | Mapping[str, Any]]) -> list[Segment]:
    """System content as segments. A breakpoint with no text of its own belongs to the text before it."""
    segments: list[Segment] = []
    for item in [content] if isinstance(content, str) else content:
        block = {"text": item} if isinstance(item, str) else item
        text, point = block.get("text", "" if "cachePoint" in block else None), read_breakpoint(block)
        if not isinstance(text, str):
            raise ValueError(
                f"instructions can hold only text and cache points, not a block of {list(block)}"
            )
        if text.strip():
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


def write_blocks(segments: Iterable[Segment], style: CacheStyle) -> str | list[dict[str, Any]]:
    """Segments as a message's content: one string when plain, which every server takes, else blocks."""
    if style == "plain":
        return "".join(segment.text for segment in segments)
    blocks: list[dict[str, Any]] = []
    for segment in segments:
        text = {"type": "text", "text": segment.text}
        marker = write_breakpoint(segment.breakpoint, style) if segment.breakpoint else {}
        blocks += [text, marker] if marker and style == "bedrock" else [text | marker]
    return blocks


def spaced(segments: Iterable[Segment]) -> list[Segment]:
    """A blank line before each segment but the first, since clients join blocks with nothing between."""
    return [replace(s, text="\n\n" + s.text) if i else s for i, s in enumerate(segments)]


def with_prefix(prefix: Sequence[Segment], segments: Sequence[Segment]) -> list[Segment]:
    """`segments` with the blocks and breakpoints of `prefix` put back, if their text still starts with it."""
    start = "".join(segment.text for segment in prefix)
    if not "".join(segment.text for segment in segments).startswith(start):
        return list(segments)
    restored, covered = list(prefix), len(start)
    for segment in segments:
        if (rest := segment.text[covered:]).strip():
            restored.append(replace(segment, text=rest))
        covered = max(0, covered - len(segment.text))
    return restored
