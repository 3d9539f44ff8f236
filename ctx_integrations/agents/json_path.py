"""Reads a path such as `$.jobs[3].name`, `jobs[10:20]`, `jobs[*].url` or `/jobs/3` into its steps."""

import json
import re

from .notes import Refusal

Step = str | slice  # A key or an index, as the container decides; or many members.

EVERY = slice(None)
_STEP = re.compile(
    r"""\.?\[\s*+(?:(?P<quoted>"(?:[^"\\]|\\.)*+")|'(?P<single>(?:[^'\\]|\\.)*+)'"""
    r"|(?P<start>-?\d{1,12})?\s*+:\s*+(?P<stop>-?\d{1,12})?|(?P<index>-?\d{1,12})|\*?)\s*+\]"
    r"|(?:\.|^)(?P<name>[^.\[\]]++)"
)
_SYNTAX = 'Write the path like $.jobs[3].name, jobs[10:20], jobs[*].url or $["a.b"]. To search, give a query.'


def parse(path: str) -> list[Step]:
    path = path.strip()
    if path in ("$", ".", "/", "$."):
        return []
    if path.startswith("/"):
        return [part.replace("~1", "/").replace("~0", "~") for part in path[1:].split("/")]
    steps: list[Step] = []
    offset = int(path.startswith(("$.", "$[")))
    while offset < len(path):
        found = _STEP.match(path, offset)
        if not found:
            raise Refusal(_SYNTAX)
        steps.append(_step(found))
        offset = found.end()
    return steps


def _step(found: re.Match[str]) -> Step:
    if found["quoted"]:
        try:
            return str(json.loads(found["quoted"], strict=False))
        except ValueError:
            raise Refusal(_SYNTAX) from None
    if found["single"] is not None:
        return re.sub(r"\\(['\\])", r"\1", found["single"])
    if found["start"] or found["stop"]:
        return slice(*(int(bound) if bound else None for bound in found.group("start", "stop")))
    name = found["index"] or found["name"]
    return name if name and name != "*" else EVERY
