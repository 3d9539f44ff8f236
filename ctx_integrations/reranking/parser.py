"""Read a ranking out of a model's reply.

Models wrap a ranking in reasoning, prose and drafts, so every list of indices in the reply is found, and
the one that is most plainly the answer wins. Every repeat in a pattern here is possessive or bounded, and
stops where the next match could start, so the time is linear in the reply.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_PLAIN_PUNCTUATION = str.maketrans("［］【】，、：＞→“”‘’\r\t", "[][],,:>>\"\"''\n ", "*`\ufeff")
_REASONING_TAG = re.compile(
    r"[<\[◁](?P<close>/?+)(?:think(?:ing)?+|thought|reasoning|reflection|scratchpad|analysis)[>\]▷]"
    r"|<\|channel\|>(?:analysis|(?P<final>final)<\|message\|>)"
)

_NOUN = r"(?:candidate|passage|document|doc|item|index|id|option|result)"
# One index as models write it: 2, "2", [2], #2, Passage 2, doc_2.
_INDEX = rf"""["']?+(?:{_NOUN}[ _:]{{0,2}}+)?+[#\[(]?+(?P<index>\d{{1,9}}+)(?:\.0)?+[\])]?+["']?+"""
_ONE_INDEX = re.compile(_INDEX)
_SEPARATOR = re.compile(r"-?+>|[,;=\n]")
_COMMENT = re.compile(r"(?://|# )[^\n]*+")

_ECHO = re.compile(r"^ *+\[\d++\](?! *+(?:(?:-?+>|[,;=]) *+)?+\[)[^\w\n]*+\w[^\n]*+", re.MULTILINE)
_CHAIN = re.compile(r"""\[\d++\](?:["']?+\s*+(?:(?:-?+>|[,;=])\s*+)?+["']?+\[\d++\])++""")
_ARRAY = re.compile(r"\[(?P<body>[^\[\]{}]*+)(?P<close>\]|\Z)")
_BARE = re.compile(r"(?:^|(?<=:)|(?<=\bis )|(?<=[a-z]>))(?P<body>[^:<\n]{1,600}+)(?=$|</)", re.MULTILINE)
_LIST_ENTRY = re.compile(rf" *+(?:(?:rank )?+\d++[.):]|[-•+]) ++{_INDEX}(?P<text>(?![\w.]\w)[^\n]*+)")
_COLUMN_ENTRY = re.compile(rf" *+{_INDEX}(?P<text>),?+ *+")

_RECORD = re.compile(rf"\{{[^{{}}]*+(?:\}}|\Z)|^ *+{_NOUN}: *+\d[^\n{{]*+", re.MULTILINE)
_FIELD = re.compile(r"""\b(\w++)["']?+ *+: *+["']?+(-?+\d{1,9}+(?:\.\d{1,20}+)?+)(?!\d)""")
_INDEX_KEY = re.compile(rf"{_NOUN}(?:_?+(?:id|index|number))?+|idx|i")
_SCORE_KEYS = ("score", "relevance", "relevance_score")

_CUE_CHARS = 48
_FINAL_CUE = re.compile(r"\b(?:final|corrected|revised)")
_ANSWER_CUE = re.compile(r"\b(?:rank|order|answer|json|indices|result|output|best|relevan)")
_ASIDE_CUE = re.compile(r"irrelevant|unrelated|not relevant|exclu|discard|example|e\.g\.|format|input")
_CLAUSE_END = re.compile(r"[.!?] |[\n\]]")
_LINE_END = re.compile(r"""[ .!"',\]})]{0,20}+(?:\n|</|\Z)""")
_STATEMENT = re.compile(r" (?:are|were|do|have|seem)\b")


class _Standing(IntEnum):
    """How plainly a list is offered as the answer."""

    IN_PROSE = 0
    SET_APART = 1
    CALLED_FINAL = 2


class _Found(NamedTuple):
    standing: _Standing
    indices: list[int]
    at: int


def parse_reply(reply: str | None, count: int) -> list[int]:
    """The distinct indices below `count` that the reply ranks, best first. Empty if it ranks none."""
    text = _without_reasoning((reply or "").lower()).translate(_PLAIN_PUNCTUATION)
    text = _ECHO.sub("", text).strip()
    joined = _CHAIN.sub(lambda chain: "[" + ",".join(re.findall(r"\d+", chain[0])) + "]", text)
    found = (*_arrays(joined, count), *_bare_lists(joined), *_entries(joined), *_records(joined))
    usable = (one._replace(indices=_usable(one.indices, count)) for one in found)
    best = max(
        (one for one in usable if one.indices),
        key=lambda one: (one.standing, len(one.indices), one.at),
        default=None,
    )
    return best.indices if best else []


def apply_order(items: Sequence[T], order: Iterable[int], top_n: int | None = None) -> list[T]:
    """The items that `order` names, then the rest as they came, cut to `top_n`. Bad indices are skipped."""
    return [items[i] for i in _usable((*order, *range(len(items))), len(items))[:top_n]]


def _usable(indices: Iterable[int], count: int) -> list[int]:
    return [index for index in dict.fromkeys(indices) if 0 <= index < count]


def _without_reasoning(text: str) -> str:
    kept: list[str] = []
    start: int | None = 0
    for tag in _REASONING_TAG.finditer(text):
        if tag["close"] or tag["final"]:
            # Some chat templates write the opening tag themselves, so all that came before was reasoning.
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    return "\n".join(kept if start is None else [*kept, text[start:]])


def _arrays(text: str, count: int) -> Iterator[_Found]:
    """`[2, 0, 1]`, wherever it stands and even if it is cut off."""
    for array in _ARRAY.finditer(text):
        body = _COMMENT.sub("", array["body"])
        indices = [index for index in _read_list(body) if index is not None]
        # A last "1" at the token limit may be the start of "12".
        if not array["close"] and indices and body[-1].isdigit() and 0 < indices[-1] * 10 < count:
            indices.pop()
        if not indices or (standing := _standing(text, array.start())) is None:
            continue
        # With more words after it, "[1] is weak" and "[0], [1] are unrelated" only mention candidates.
        mention = len(indices) == 1 and not _LINE_END.match(text, array.end())
        if not mention and not _STATEMENT.match(text, array.end()):
            yield _Found(standing, indices, array.start())


def _bare_lists(text: str) -> Iterator[_Found]:
    """`2, 0, 1` or `2 > 0 > 1`, as a whole line or after a label."""
    for line in _BARE.finditer(text):
        read = _read_list(line["body"].strip(" .(){}"))
        indices = [index for index in read if index is not None]
        # A number alone after a label is as likely a score or a count.
        enough = len(indices) > 1 or len(line[0]) == len(text)
        if enough and len(indices) == len(read) and (standing := _standing(text, line.start())) is not None:
            yield _Found(standing, indices, line.start())


def _read_list(body: str) -> list[int | None]:
    """Each element's index, or `None` for one that is no index."""
    elements = [element for part in _SEPARATOR.split(body) if (element := part.strip())]
    if len(elements) == 1 and body.replace(" ", "").isdecimal():
        elements = body.split()
    matches = (_ONE_INDEX.fullmatch(element.removeprefix("and ")) for element in elements)
    return [int(match["index"]) if match else None for match in matches]


def _entries(text: str) -> Iterator[_Found]:
    """A numbered list, a bulleted one or a column of indices."""
    entries: list[re.Match[str]] = []
    at = start = 0
    for line in [*text.split("\n"), "end"]:
        if entry := _LIST_ENTRY.fullmatch(line) or _COLUMN_ENTRY.fullmatch(line):
            start = start if entries else at
            entries.append(entry)
        elif line.strip() and not line.startswith("  "):
            indices = [int(entry["index"]) for entry in entries]
            remarks = any(entry["text"].strip(" .") for entry in entries)
            # Remarks on 0, 1, 2 in turn are an echo or a review of the candidates, and no ranking.
            review = remarks and indices == list(range(len(indices)))
            if len(indices) > 1 and not review and (standing := _standing(text, start)) is not None:
                yield _Found(standing, indices, start)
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
    for key in ("rank", *_SCORE_KEYS):
        if all(key in fields for _, fields in rows):
            rows.sort(key=lambda row: float(row[1][key]), reverse=key != "rank")
            break
    yield _Found(_Standing.SET_APART, [index for index, _ in rows], at)


def _standing(text: str, start: int) -> _Standing | None:
    """What the words just before a list say of it. `None`: it is offered as something else."""
    before = text[max(0, start - _CUE_CHARS) : start].rstrip(" [")
    own_line = not before or before.endswith("\n")
    label = before.rstrip()
    clause = _CLAUSE_END.split(label)[-1] if label.endswith(":") or not own_line else ""
    if _ASIDE_CUE.search(clause) and not own_line:
        return None
    if _FINAL_CUE.search(clause):
        return _Standing.CALLED_FINAL
    return _Standing.SET_APART if own_line or _ANSWER_CUE.search(clause) else _Standing.IN_PROSE
