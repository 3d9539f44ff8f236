"""The tools with which a model keeps its own memory: what they take, and what each call changes.

Nothing here touches a store. `planned` is given one user's memories and returns the writes, so a call can
reach no memory but those. An answer never repeats a memory's text, since it stays in the conversation.
"""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from ..pipeline.settings import MetadataKeys
from .memories import PINNED_KEY

# About 500 tokens: a quarter of the middleware's default budget.
MAX_MEMORY_CHARS = 2000
# Two of a thousand memories share such a digest once in 8,000 namespaces, and that is then handled.
_DIGEST_CHARS = 8
# A key such as "allergy" tells the model something, and a UUID costs it some 20 tokens.
_SHORT_KEY = re.compile(r"[\w-]{1,16}", re.ASCII)


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")  # PostgreSQL refuses it.
    return text


_Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_MEMORY_CHARS),
    AfterValidator(_storable),
]
_Id = Annotated[
    str, StringConstraints(strip_whitespace=True), Field(description="The id in the memory's tag.")
]
_Confidence = Annotated[
    Annotated[float, Field(ge=0, le=1)] | None,
    Field(description="1 for what the user said outright, less for what you inferred."),
]
_Pinned = Annotated[
    bool | None,
    Field(description="True shows it in every conversation, whatever the question. Use it sparingly."),
]
# An id may be all digits, which a model may send as a number.
_STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class RememberArguments(BaseModel):
    model_config = _STRICT

    text: _Text = Field(description="One fact, in a short sentence that makes sense by itself.")
    confidence: _Confidence = None
    pinned: _Pinned = None


class UpdateArguments(BaseModel):
    model_config = _STRICT

    id: _Id
    text: _Text | None = Field(default=None, description="The whole new text. Leave it out to keep the text.")
    confidence: _Confidence = None
    pinned: _Pinned = None


class ForgetArguments(BaseModel):
    model_config = _STRICT

    id: _Id


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[RememberArguments | UpdateArguments | ForgetArguments]


TOOLS = (
    Tool(
        "remember",
        "Store a lasting fact about the user, for later conversations. "
        "If it replaces a memory that you were shown, call update_memory instead.",
        RememberArguments,
    ),
    Tool("update_memory", "Correct a stored memory that is wrong or out of date.", UpdateArguments),
    Tool(
        "forget_memory", "Delete a stored memory, when the user asks or it no longer holds.", ForgetArguments
    ),
)


class Stored(NamedTuple):
    """One of the user's memories."""

    id: str
    """The store's own name for it."""
    handle: str
    """The name that the model is shown."""
    text: str


class Write(NamedTuple):
    key: str
    """For a new memory, its key and handle. Otherwise the `id` of the stored one."""
    is_new: bool
    text: str
    facts: dict[str, Any]
    """Metadata to set. Whatever else a stored memory holds stays."""


class Plan(NamedTuple):
    answer: str
    write: Write | None = None
    delete: Sequence[str] = ()
    is_error: bool = False


def handle_of(id: str, key: str | None) -> str:
    """What the model calls a memory: its key where that is short and unique, else a digest of its id."""
    return key if key and _SHORT_KEY.fullmatch(key) else _digest(id)


def planned(tool: Tool, arguments: Mapping[str, Any], stored: Sequence[Stored], keys: MetadataKeys) -> Plan:
    """What a call of the tool does. The model's mistakes come back as answers that say what to do."""
    try:
        asked = tool.arguments.model_validate(arguments)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        return Plan(f"Nothing was changed. {faults}.", is_error=True)
    if isinstance(asked, RememberArguments):
        return _remembered(asked, stored, keys)
    named = [one for one in stored if asked.id == one.handle] or [
        one for one in stored if asked.id in (one.id, _digest(one.id))
    ]
    if len(named) != 1:
        how_many = "Several memories have" if named else "No memory has"
        return Plan(
            f"{how_many} that id, so nothing was changed. Use the id in a memory's tag.", is_error=True
        )
    [memory] = named
    copies = [one.id for one in _saying(memory.text, stored) if one is not memory]
    if isinstance(asked, ForgetArguments):
        return Plan(f"Forgot {memory.handle}. Do not use it any more.", delete=[memory.id, *copies])
    text = asked.text or memory.text
    # Neither a copy of the old text nor one of the new may stay beside it.
    copies += [one.id for one in _saying(text, stored) if one is not memory and one.id not in copies]
    return Plan(f"Updated {memory.handle}.", Write(memory.id, False, text, _facts(asked, keys)), copies)


def _remembered(asked: RememberArguments, stored: Sequence[Stored], keys: MetadataKeys) -> Plan:
    facts = _facts(asked, keys)
    for memory in _saying(asked.text, stored):
        return Plan(f"Already remembered as {memory.handle}.", Write(memory.id, False, asked.text, facts))
    # The key follows from the text, so two calls at once write one memory. An updated memory keeps its key.
    taken = {one.handle for one in stored}
    key = _digest(_gist(asked.text))
    while key in taken:
        key = _digest(key)
    return Plan(f"Remembered as {key}.", Write(key, True, asked.text, {keys.confidence: 1.0} | facts))


def _facts(asked: RememberArguments | UpdateArguments, keys: MetadataKeys) -> dict[str, Any]:
    facts = {
        keys.updated_at: datetime.now(UTC).isoformat(),
        keys.confidence: asked.confidence,
        PINNED_KEY: asked.pinned,
    }
    return {key: value for key, value in facts.items() if value is not None}


def _saying(text: str, stored: Sequence[Stored]) -> list[Stored]:
    gist = _gist(text)
    return [one for one in stored if gist and _gist(one.text) == gist]


def _gist(text: str) -> str:
    """The text without what may differ when the same thing is said again: case, spacing, a full stop."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".!。")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:_DIGEST_CHARS]
