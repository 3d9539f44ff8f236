"""The originals of cut results, as plain JSON. Every later release must read this format."""

import base64
import hashlib
import zlib
from typing import TypedDict

STATE_KEY = "ctx_tool_outputs"
_VERSION = 1
_ID_CHARS = 12
# Quick rather than small: the agent waits for it.
_ZLIB_LEVEL = 3


class Entry(TypedDict):
    id: str
    # Deflated, since a checkpointer writes the whole state again at each step.
    data: str


class Archive(TypedDict):
    version: int
    max_bytes: int
    results: list[Entry]  # oldest first


def id_of(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:_ID_CHARS]


def archive_of(text: str, max_bytes: int) -> Archive | None:
    """An archive that holds `text` alone, or None if that is past the bound."""
    raw = text.encode("utf-8", "surrogatepass")
    entry = Entry(
        id=id_of(text),
        data=base64.b64encode(zlib.compress(raw, _ZLIB_LEVEL)).decode(),
    )
    return (
        Archive(version=_VERSION, max_bytes=max_bytes, results=[entry]) if _size(entry) <= max_bytes else None
    )


def merge(older: Archive | None, newer: Archive) -> Archive:
    """Both archives' results, less the oldest that are past the newer one's bound."""
    kept: dict[str, Entry] = {}
    room = newer["max_bytes"]
    for entry in reversed([*_entries(older), *_entries(newer)]):
        if entry["id"] not in kept:
            room -= _size(entry)
            if room < 0:
                break
            kept[entry["id"]] = entry
    return Archive(version=_VERSION, max_bytes=newer["max_bytes"], results=list(kept.values())[::-1])


def holds(archive: Archive | None, id: str) -> bool:
    return any(entry["id"] == id for entry in _entries(archive))


def read(archive: Archive | None, id: str) -> str | None:
    for entry in _entries(archive):
        if entry["id"] == id:
            return zlib.decompress(base64.b64decode(entry["data"])).decode("utf-8", "surrogatepass")
    return None


def _entries(archive: Archive | None) -> list[Entry]:
    if not archive:
        return []
    if archive["version"] != _VERSION:
        raise ValueError(f"{STATE_KEY} has version {archive['version']}: upgrade ctx-integrations to read it")
    return archive["results"]


def _size(entry: Entry) -> int:
    return len(entry["id"]) + len(entry["data"])
