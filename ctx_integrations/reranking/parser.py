"""Read a ranking out of a model's reply.

Models wrap a ranking in prose and drafts, so every list of indices in the reply is found, and the one that
is most plainly the answer wins. Every repeat in a pattern here is possessive or bounded, and stops where
the next match could start, so the time is linear in the reply.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

from .reasoning import without_reasoning

T = TypeVar("T")

_MAX_READ_CHARS = 32_000
_PLAIN_PUNCTUATION = str.maketrans("［］【】，、،：＞→“”‘’\r\t", "[][],,,:>>\"\"''  ", "*`\ufeff")

_NOUN = r"(?:candidate|passage|document|doc|item|index|id|option|result)"
_NUMBER = r"\d{1,9}+(?!\d)"
# One index as models write it: 2, "2", [2], #2, Passage 2, doc_2.
_INDEX = rf"""["']?+(?:{_NOUN}[ _:]{{0,2}}+)?+(?:\[{_NUMBER}\]|#?+{_NUMBER})["']?+"""
_JOINER = r"(?:-?+>|[,;=])"
_THEN = r"(?:(?:followed by|and(?! \[\d++\] is\b)|then|finally|last(?:ly)?+) ++){0,3}+"
_PRAISE = r" is (?:the )?+(?:best|most relevant|answer)"
_ONE_INDEX = re.compile(_INDEX)
_DIGITS = re.compile(r"\d++")
_SEPARATOR = re.compile(rf"{_JOINER}|\n|(?<=\d) (?=\d)")
_COMMENT = re.compile(r"(?://|# )[^\n]*+")
_FRACTION = re.compile(r"\.0*+[1-9]")

# "[2] its text", and after it the start of one more such line where the reply was cut off.
_ECHO = re.compile(
    rf"^ *+\[\d++\](?! *+{_JOINER}?+ *+\[| (?:is|was|has|does|seems)\b)"
    r"[^\w\n]*+\w[^\n]*+(?:\n\[\d*+\]?+\Z)?+",
    re.MULTILINE,
)
_CHAIN = re.compile(
    rf"\[\d++\](?:{_PRAISE}(?=,?+ (?:then|followed)))?+"
    rf"""(?:["']?+\s*+{_JOINER}?+\s*+{_THEN}["']?+\[\d++\])++"""
)
_NAMED_WINNER = re.compile(rf"\b{_NOUN} #?+({_NUMBER})(?={_PRAISE})")
# [2, 0.9] or "2": 0.9. With whole numbers, nothing tells an index from a score or a rank.
_SCORED_PAIR = re.compile(r"""[\[(](\d++), *+(\d++\.\d++)[\])]|["'](\d++)["']: *+(\d++\.\d++)""")

_ARRAY = re.compile(r"\[(?P<body>[^\[\]{}]*+)(?P<close>\]|\Z)")
_EMPTY_ARRAY = re.compile(r"\[\s*+\]")
_BARE = re.compile(
    rf"(?:^|(?<=:)|(?<=\bis)|(?<=[a-z]>)|(?<=boxed)) *+[({{]?+"
    rf"{_INDEX}(?: *+{_JOINER}?+ *+{_THEN}{_INDEX})*+",
    re.MULTILINE,
)
_BULLET = r"(?:(?:rank )?+\d++[.):]|[-•+]) ++"
# In "1. 2 eggs are needed" the 2 is no index.
_LIST_ENTRY = re.compile(rf" *+{_BULLET}(?!\d++ \w)(?P<index>{_INDEX})(?P<remark>(?![\w.]\w).*+)")
_COLUMN_ENTRY = re.compile(rf" *+(?P<index>{_INDEX})(?P<remark>),?+ *+")
_RECORD = re.compile(rf"\{{[^{{}}]*+(?:\}}|\Z)|^ *+{_NOUN}: *+\d[^\n{{]*+", re.MULTILINE)
_FIELD = re.compile(rf"""\b(\w++)["']?+ *+: *+["']?+(-?+{_NUMBER}(?:\.\d++)?+)""")
_INDEX_KEY = re.compile(rf"{_NOUN}(?:_?+(?:id|index|number))?+|idx|i|best")
_SORT_KEYS = {"rank": 1, "score": -1, "relevance": -1, "relevance_score": -1}

# What the words before a list say of it.
_CUE_CHARS = 48
_CLAUSE_END = re.compile(r"(?<!e\.g)[.!?] |[\n\]]")
_REJECTED = re.compile(
    r"""(?:^|[,"'] ?+)(?:the )?+(?:irrelevant|unrelated|(?:not|least)[ _]relevant|excluded|worst)"""
    r"""(?:[ _]\w++){0,2}+["']?+:?+$"""
    rf"|\b(?:none of|neither|(?:cannot|can't|unable to) rank)(?: the)?+(?: {_NOUN}s?+)?+$"
    r"|\b(?:second|third|next)[ -](?:best|most relevant)(?: \w++){0,3}+:?+$"
)
_EXAMPLE = re.compile(
    r"(?:(?:example|e\.g\.)[,:]?+|\blike|such as|format|\brange(?: over)?+"
    r"|\b(?:original|input|initial) order(?: is| was)?+:?+)$"
)
_FINAL = re.compile(r"\b(?:final|corrected|revised)")
_ANSWER = re.compile(r"\b(?:rank|order|answer|json|indices|result|output|best|relevan)")
_NAMES_WINNER = re.compile(rf"\b(?:best|most relevant)(?: \w++)?? is(?: {_NOUN})?+$")
_WINNER = re.compile(r"\b(?:best|most relevant|answer|ranking)\b")
# What the words after it say.
_ENDS_THERE = re.compile(r"""[ "'\]})]{0,20}+(?:,?+ ?+(?:\n|</|\Z)|[.!](?!\d)|, ?+["'])""")
_PRAISED = re.compile(_PRAISE)
_DISCUSSED = re.compile(r" (?:are|were|do|have|seem)\b")


class _Standing(IntEnum):
    """How plainly a list is offered as the answer."""

    REJECTED = 0
    EXAMPLE = 1
    IN_PROSE = 2
    SET_APART = 3
    CALLED_FINAL = 4


class _Found(NamedTuple):
    indices: list[int]
    at: int
    highest: _Standing = _Standing.CALLED_FINAL
    lowest: _Standing = _Standing.REJECTED


def parse_reply(reply: str | None, count: int) -> list[int]:
    """The distinct indices below `count` that the reply ranks, best first. Empty if it ranks none."""
    text = _normalized(reply or "")
    lists: list[tuple[_Standing, int, int, list[int]]] = []
    for finder in (_arrays(text, count), _bare_lists(text), _entries(text), _records(text)):
        for found in finder:
            standing = max(found.lowest, min(found.highest, _standing(_label(text, found.at))))
            if standing > _Standing.REJECTED and (indices := _usable(found.indices, count)):
                lists.append((standing, len(indices), found.at, indices))
    if not lists:
        return []
    # Among equals the fuller list wins, and then the later, which may correct the earlier.
    best = max(lists)[-1]
    # "[2] is the best, so [2, 1, 0]": a list that goes on from the winner says more.
    others = (other for standing, _, _, other in lists if standing > _Standing.EXAMPLE)
    return max([best, *(other for other in others if other[: len(best)] == best)], key=len)


def is_empty_ranking(reply: str) -> bool:
    """Whether a reply that ranks nothing offers `[]` as its answer. Silence or a refusal does not."""
    text = _normalized(reply)
    return any(
        _standing(_label(text, array.start())) > _Standing.EXAMPLE and _ENDS_THERE.match(text, array.end())
        for array in _EMPTY_ARRAY.finditer(text)
    )


def apply_order(items: Sequence[T], order: Iterable[int], top_n: int | None = None) -> list[T]:
    """The items that `order` names, then the rest as they came, cut to `top_n`. Bad indices are skipped."""
    return [items[i] for i in _usable((*order, *range(len(items))), len(items))[:top_n]]


def _usable(indices: Iterable[int], count: int) -> list[int]:
    return [index for index in dict.fromkeys(indices) if 0 <= index < count]


def _numbers(text: str) -> list[int]:
    return list(map(int, _DIGITS.findall(text)))


def _normalized(reply: str) -> str:
    """Lower case, with no reasoning, Markdown or echo, and `[2] > [0]` or `[2], then [0]` as `[2,0]`."""
    text = _ends(without_reasoning(reply)).lower().translate(_PLAIN_PUNCTUATION).strip()
    text = _SCORED_PAIR.sub(r"{index: \1\3, score: \2\4}", _ECHO.sub("", text))
    text = _NAMED_WINNER.sub(r"[\1]", text)
    return _CHAIN.sub(lambda chain: f"[{','.join(_DIGITS.findall(chain[0]))}]", text).strip()


def _ends(text: str) -> str:
    """Of a runaway reply, only the stretches around its first and last numbers: the answer is in one."""
    first = _DIGITS.search(text)
    last = _DIGITS.search(text[::-1])
    if len(text) <= _MAX_READ_CHARS or not first or not last:
        return text[:_MAX_READ_CHARS]
    text = text[max(0, first.start() - _CUE_CHARS) : len(text) - last.start() + _CUE_CHARS]
    half = _MAX_READ_CHARS // 2
    return text if len(text) <= _MAX_READ_CHARS else f"{text[:half]}…\n…{text[-half:]}"


def _arrays(text: str, count: int) -> Iterator[_Found]:
    """`[2, 0, 1]`, wherever it stands and even if it is cut off."""
    for array in _ARRAY.finditer(text):
        body = _COMMENT.sub("", array["body"])
        # "2.0" is an index, except in a list of scores.
        whole = "" if _FRACTION.search(body) else ".0"
        elements = (part.strip().removesuffix(whole) for part in _SEPARATOR.split(body))
        indices = [_numbers(element)[0] for element in elements if _ONE_INDEX.fullmatch(element)]
        # A last "1" at the token limit may be the start of "12".
        if not array["close"] and indices and body[-1].isdigit() and 0 < indices[-1] * 10 < count:
            indices.pop()
        # "[1] is weak" and "[0], [1] are unrelated" only mention candidates.
        end, label = array.end(), _label(text, array.start())
        if (_PRAISED.match(text, end) or _NAMES_WINNER.search(label)) and not _REJECTED.search(label):
            yield _Found(indices, array.start(), lowest=_Standing.SET_APART)
        elif (len(indices) > 1 or _ENDS_THERE.match(text, end)) and not _DISCUSSED.match(text, end):
            yield _Found(indices, array.start())


def _bare_lists(text: str) -> Iterator[_Found]:
    """`2, 0, 1` or `2 > 0 > 1`, at the start of a line or after a label."""
    whole = len(text.rstrip("."))
    for run in _BARE.finditer(text):
        indices = _numbers(run[0])
        # A number alone is as likely a score or a count, unless it is the whole reply or called the best.
        offered = len(indices) > 1 or len(run[0]) == whole or _WINNER.search(_label(text, run.start()))
        if offered and _ENDS_THERE.match(text, run.end()):
            yield _Found(indices, run.start())


def _entries(text: str) -> Iterator[_Found]:
    """A numbered list, a bulleted one or a column of indices."""
    entries: list[re.Match[str]] = []
    at = start = 0
    for line in [*text.split("\n"), "end"]:
        if entry := _LIST_ENTRY.fullmatch(line) or _COLUMN_ENTRY.fullmatch(line):
            start = start if entries else at
            entries.append(entry)
        elif entries and line.strip() and not line.startswith("  "):
            indices = [_numbers(entry["index"])[0] for entry in entries]
            remarks = any(entry["remark"].strip(" .") for entry in entries)
            # Remarks on 0, 1, 2 in turn are an echo or a review. In any order they may only explain an array.
            if len(indices) > 1 and not (remarks and indices == list(range(len(indices)))):
                yield _Found(indices, start, _Standing.IN_PROSE if remarks else _Standing.CALLED_FINAL)
            entries = []
        at += len(line) + 1


def _records(text: str) -> Iterator[_Found]:
    """`{"index": 2}` objects or `Doc: 2, Relevance: 9` lines, sorted by rank or score if all have one."""
    rows: list[tuple[int, dict[str, str]]] = []
    at = 0
    for record in _RECORD.finditer(text):
        fields = dict(_FIELD.findall(record[0]))
        named = (value for key, value in fields.items() if _INDEX_KEY.fullmatch(key) and value.isdecimal())
        if index := next(named, None):
            rows.append((int(index), fields))
            at = record.start()
    for key, direction in _SORT_KEYS.items():
        if all(key in fields for _, fields in rows):
            rows.sort(key=lambda row: direction * float(row[1][key]))
            break
    yield _Found([index for index, _ in rows], at, lowest=_Standing.SET_APART)


def _label(text: str, start: int) -> str:
    """The clause that leads up to `start`, ending in a line break if `start` begins a line."""
    before = text[max(0, start - _CUE_CHARS) : start].rstrip(" [")
    if before and not before.endswith("\n"):
        return _CLAUSE_END.split(before)[-1]
    heading = before.rstrip()
    return (_CLAUSE_END.split(heading)[-1] if heading.endswith(":") else "") + "\n"


def _standing(label: str) -> _Standing:
    if _REJECTED.search(label):
        return _Standing.REJECTED
    if _EXAMPLE.search(label):
        return _Standing.EXAMPLE
    if _FINAL.search(label):
        return _Standing.CALLED_FINAL
    return _Standing.SET_APART if label.endswith("\n") or _ANSWER.search(label) else _Standing.IN_PROSE
