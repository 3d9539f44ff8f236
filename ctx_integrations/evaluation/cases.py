"""A test case, and the one rule that decides whether a text holds its evidence."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from ..passage import Passage
from ..pipeline.settings import MetadataKeys
from ..reading import read_file

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_REQUIRED = ("query", "passages", "expected")

# The ways in which one piece of evidence may be written. Any one of them counts.
Forms = tuple[str, ...]


@dataclass(frozen=True, init=False)
class Case:
    """A question, the passages that were retrieved for it, and what a model must see to answer it.

    Args:
        query: The question.
        passages: Best first. Each is a string, a `Passage`, a mapping with `text` and optionally `score`,
            `id` and `title`, a LangChain document or a LlamaIndex node.
        expected: Short quotes from the passages. In place of a quote, a list gives alternative forms of it.
        need: How many of the quotes are enough. By default all are needed.
        budget: This case's own budget, for `evaluate(cases, budgets=None)`.
    """

    query: str
    passages: tuple[Passage, ...]
    expected: tuple[Forms, ...]
    need: int
    budget: int | None

    def __init__(
        self,
        query: str,
        passages: Iterable[Any] | str,
        expected: Iterable[str | Sequence[str]] | str,
        need: int | None = None,
        budget: int | None = None,
    ) -> None:
        if not isinstance(query, str):
            raise TypeError(f"query must be a string, not {type(query).__name__}")
        quotes = tuple(map(_forms, _listed("expected", expected)))
        if not quotes:
            raise ValueError("expected must hold at least one quote")
        if need is not None and not 1 <= whole_number("need", need) <= len(quotes):
            raise ValueError(f"need must be from 1 to the {len(quotes)} expected, not {need}")
        vars(self).update(
            query=query,
            passages=tuple(map(_passage, _listed("passages", passages))),
            expected=quotes,
            need=need or len(quotes),
            budget=None if budget is None else whole_number("budget", budget),
        )

    def missing_from(self, text: str) -> list[Forms]:
        """The expected quotes that `text` lacks. Case, white space and terminal colours are ignored."""
        comparable = plain(text)
        return [forms for forms in self.expected if not any(plain(form) in comparable for form in forms)]

    def evidence_in(self, text: str) -> float:
        """The share of the needed quotes that `text` holds, from 0 to 1. Use it to score any other system."""
        return self.share(len(self.expected) - len(self.missing_from(text)))

    def share(self, found: int) -> float:
        """What finding that many of the quotes is worth."""
        return min(found, self.need) / self.need


def plain(text: str) -> str:
    return " ".join(_TERMINAL_CODES.sub("", text).casefold().split())


def whole_number(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < 0:
        raise ValueError(f"{name} must not be negative, not {value}")
    return int(value)


def as_case(given: object, place: str) -> Case:
    """A `Case` from a mapping or a `(query, passages, expected)` tuple. An error names the `place`."""
    try:
        if isinstance(given, Case):
            return given
        if isinstance(given, tuple | list) and len(given) == len(_REQUIRED):
            return Case(*given)
        if not isinstance(given, Mapping):
            raise TypeError(f"a case has query, passages and expected, but this is a {type(given).__name__}")
        values = {"query": given["question"], **given} if "question" in given else given
        if absent := [key for key in _REQUIRED if key not in values]:
            raise ValueError(f"the case lacks {' and '.join(absent)}; its keys are {list(given)}")
        return Case(**{field.name: values[field.name] for field in fields(Case) if field.name in values})
    except (TypeError, ValueError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{place}: {error}") from error


def read_cases(path: str | os.PathLike[str], *, encoding: str | None = None) -> list[Case]:
    """The cases in a JSON Lines file: one object a line, with `query`, `passages` and `expected`.

    Other keys than the arguments of `Case` are ignored. A faulty line raises a `ValueError` that names it.
    """
    file = read_file(os.fspath(path), encoding)
    cases = []
    # Not `splitlines`, which also splits at characters that JSON allows inside a string.
    for number, line in enumerate(file.text.removeprefix("\ufeff").split("\n"), 1):
        if not line.strip():
            continue
        place = f"{file.name}, line {number}"
        try:
            cases.append(as_case(json.loads(line), place))
        except (json.JSONDecodeError, RecursionError) as error:
            cause = (
                f"{error.msg}, column {error.colno}" if isinstance(error, ValueError) else "nested too deeply"
            )
            raise ValueError(f"{place}: not one JSON object on one line ({cause})") from error
        except TypeError as error:
            raise ValueError(str(error)) from error
    return cases


def _listed(name: str, given: Any) -> list[Any]:
    if isinstance(given, str | Passage):
        return [given]
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list, not {type(given).__name__}")
    return list(given)


def _forms(quote: Any) -> Forms:
    forms = tuple(quote) if isinstance(quote, list | tuple) else (quote,)
    if not all(isinstance(form, str) for form in forms):
        raise TypeError(f"expected must hold strings, or lists of alternative strings, not {quote!r}")
    if not forms or not all(map(plain, forms)):
        raise ValueError("expected holds a blank quote, which every text would match")
    return forms


def _passage(given: Any) -> Passage:
    """The frameworks' classes are told by their attributes, since neither need be installed."""
    if isinstance(given, Passage):
        return given
    if isinstance(given, str):
        return Passage(given)
    keys = MetadataKeys()
    if isinstance(given, Mapping):
        if "text" not in given:
            raise ValueError(f"a passage lacks text; its keys are {list(given)}")
        id = given.get("id")
        return keys.passage(given["text"], None if id is None else str(id), given)
    if hasattr(given, "page_content"):
        return keys.passage(given.page_content, given.id, given.metadata)
    if hasattr(given, "node_id"):
        return keys.passage(given.get_content(), given.node_id, given.metadata, getattr(given, "score", None))
    raise TypeError(f"passages must hold text, passages, documents or nodes, not {type(given).__name__}")
