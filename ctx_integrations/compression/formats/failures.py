"""Failures, found by how tools word them and not by the query."""

import re
from collections.abc import Iterator

import numpy as np

from ...lexical.arrays import Floats, Ints
from ...lexical.needles import find_all
from ...lexical.scanning import blocks

# A sign's strength: 1 announces a failure, and less only hints at one.
_SIGNS = {
    "error": 0.8, "err!": 1.0, "fail": 0.8, "fatal": 1.0, "exception": 0.8, "panic": 1.0, "traceback": 1.0,
    "crash": 0.8, "critical": 0.8, "severe": 0.8, "assert": 0.6, "denied": 0.7, "refused": 0.7,
    "cannot ": 0.6, "could not ": 0.6, "unable to ": 0.6, "timed out": 0.7, "abort": 0.7, "killed": 0.7,
    "not ok ": 1.0, "segmentation fault": 1.0, "no such ": 0.6, "undefined reference": 0.8,
    "out of memory": 0.8, "not found": 0.4, "warn": 0.3, "✗": 1.0, "✘": 1.0, "✕": 1.0,
    "✖": 1.0, "❌": 1.0, "失败": 0.8, "错误": 0.8, "エラー": 0.8, "ошибка": 0.8, "fehler": 0.8, "erreur": 0.8,
}  # fmt: skip
# From this strength up a sign is more than a warning.
FAILED = 0.5
_BEFORE_CHARS, _AFTER_CHARS = 8, 14
_ENDING = re.compile(r"(?:s|ed|ing|ures?|ion|ked)?+(?![a-z_]|[-./][a-z])")
_NONE_AFTER = re.compile(r"""[a-z]*+"?\s?[:=]\s?(?:0(?![.\d]*[1-9x])|null|none|false|""|\[\]|\{\})""")
_NONE_BEFORE = re.compile(r"(?:\b(?:0|no|without|zero) |[-_/]|\bon)$")
# A level in capitals often follows a time, and counts nothing.
_COUNT = re.compile(r"""(?<=\d )(?!(?:ERROR|WARN|WARNING)\b)|[A-Za-z]++"?\s?[:=]\s?\d++(?![^\s,])""")
_PASSES = re.compile(r"[✓✔]|\bPASS(?:ED)?\b|\.\.\. ok\b|^ok ")
_PASS_REACH_CHARS = 200
_READ_CHARS = 2000
_BAD_EXIT = re.compile(r"xit(?:ed)?(?: with)?(?: (?:exit |non-zero )?(?:code|status))?:? [1-9]\d{0,2}\b")


def failure_strength(text: str, starts: Ints) -> Floats:
    """How plainly each unit reports a failure, in 0..1."""
    result = np.zeros(len(starts))
    for base, block in blocks(text):
        for offsets, strengths in _signs_in(block):
            np.maximum.at(result, starts.searchsorted(np.add(offsets, base), "right") - 1, strengths)
    return result


def count_offsets(text: str) -> Ints:
    """Where a number stands by a sign, so that it depends on the number whether anything failed."""
    offsets = []
    for base, block in blocks(text):
        lowered = block.replace("İ", "I").lower()
        signs = (offset for sign in ("error", "fail", "warn") for offset in find_all(lowered, sign))
        offsets.append(np.fromiter((base + at for at in signs if _COUNT.match(block, at)), np.int64))
    return np.concatenate(offsets)


def exit_offsets(text: str) -> Ints:
    """Where the text says that a command ended with a status other than 0."""
    return np.fromiter(map(re.Match.start, _BAD_EXIT.finditer(text)), np.int64)


def reports_failure(line: str) -> bool:
    return any(max(strengths) >= FAILED for _, strengths in _signs_in(line[:_READ_CHARS]))


def reports_success(line: str) -> bool:
    """A passing test may well be named after an error."""
    return _PASSES.search(line[:_PASS_REACH_CHARS]) is not None


def _signs_in(text: str) -> Iterator[tuple[list[int], list[float]]]:
    # The one letter whose lower case is longer would shift every offset after it.
    text = text.replace("İ", "I")
    # An escaped line feed before a word must not read as its first letter.
    text = text.replace("\\n", " \n") if "\\" in text else text
    lowered = text.lower()
    padded = " " * _BEFORE_CHARS + text
    for sign in _SIGNS:
        if sign in lowered:
            offsets = find_all(lowered, sign)
            width = _BEFORE_CHARS + len(sign) + _AFTER_CHARS
            contexts = [padded[offset : offset + width] for offset in offsets]
            strengths = {context: _strength(sign, context) for context in set(contexts)}
            yield offsets, list(map(strengths.__getitem__, contexts))


def _strength(sign: str, context: str) -> float:
    """Nothing for part of a name or a path, or a count of none; all for a level or a label."""
    if not sign.isascii():
        return _SIGNS[sign]
    lowered = context.lower()
    start, end = _BEFORE_CHARS, _BEFORE_CHARS + len(sign)
    if lowered[start - 1].isalpha() and not context[start].isupper():
        return 0.0
    if sign[-1].isalpha() and (not _ENDING.match(lowered, end) or _NONE_AFTER.match(lowered, end)):
        return 0.0
    if _NONE_BEFORE.search(lowered, 0, start) or context[:start].endswith("On"):
        return 0.0
    is_label = context[start:end].isupper() or context[end : end + 1] in (":", "]", "[")
    return 1.0 if is_label and _SIGNS[sign] >= FAILED else _SIGNS[sign]
