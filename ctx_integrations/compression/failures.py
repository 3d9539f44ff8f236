"""Failures, found by how tools word them and not by the query."""

import re

import numpy as np

from ..lexical.needles import Query, find_all
from ..lexical.rewriting import Floats, Ints
from ..lexical.scanning import blocks
from ..lexical.terms import search_terms

_ASKS = re.compile(
    r"\b(?:fail|error|crash|broke|break|wrong|red\b|exception|problem|issue|bug|why\b|caus|unhealthy|down\b|fix|"
    r"fehler|warum|échou|erreur|pourquoi|fall[oóa]|ошибк|почему|упал)|失败|错误|失敗|エラー|실패|오류",
    re.IGNORECASE,
)
# A sign's strength: 1 announces a failure, and less only hints at one.
_SIGNS = {
    "error": 0.8, "err!": 1.0, "fail": 0.8, "fatal": 1.0, "exception": 0.8, "panic": 1.0, "traceback": 1.0,
    "critical": 0.8, "severe": 0.8, "assert": 0.6, "denied": 0.7, "refused": 0.7, "cannot ": 0.6, "could not ": 0.6,
    "unable to ": 0.6, "timed out": 0.7, "abort": 0.7, "killed": 0.7, "segmentation fault": 1.0, "not ok ": 1.0,
    "no such ": 0.6, "not found": 0.5, "undefined reference": 0.8, "out of memory": 0.8, "warn": 0.3,
}  # fmt: skip
_SYMBOLS = {"✗": 1.0, "✘": 1.0, "✕": 1.0, "✖": 1.0, "❌": 1.0, "失败": 0.8, "错误": 0.8, "ошибка": 0.8}
_FRAMING = frozenset(
    search_terms("build job run test pipeline ci step log fail failure error wrong problem red cause go")
)
_FRAMING_WEIGHT = 0.3
_ENDING = re.compile(r"(?:s|ed|ing|ings|ures?|ion|ked)?+(?![a-z_]|[-./][a-z])")
_NONE_AFTER = re.compile(r"""[a-z]*+"?\s?[:=]\s?(?:0(?![.\d]*[1-9x])|null|none|false|""|\[\]|\{\})""")
_NONE_BEFORE = re.compile(r"(?:\b(?:0|no|without|zero) |[-_/]|\bon)$")
_PASSES = re.compile(r"[✓✔]|\bPASS(?:ED)?\b|\.\.\. ok\b|^ok ")
_PASS_REACH_CHARS = 200


def asks_about_failure(query: Query) -> bool:
    return _ASKS.search(query.text) is not None


def without_framing(query: Query) -> Query:
    """Weighs down what only frames a question: "why did the build fail" is no search for the word "build"."""
    return query.reweighted(_FRAMING, _FRAMING_WEIGHT) if asks_about_failure(query) else query


def failure_strength(text: str, starts: Ints) -> Floats:
    """Per unit, in 0..1, how plainly it reports a failure."""
    offsets: list[int] = []
    strengths: list[float] = []
    for base, block in blocks(text):
        lowered = block.replace("İ", "I").lower()
        for sign, strength in (_SIGNS if block.isascii() else _SIGNS | _SYMBOLS).items():
            if sign in lowered:
                for offset in find_all(lowered, sign):
                    if not sign.isascii() or _is_reported(block, lowered, offset, sign):
                        offsets.append(base + offset)
                        strengths.append(max(strength, _emphasis(block, offset, sign) * (strength > 0.5)))
    result = np.zeros(len(starts))
    np.maximum.at(result, starts.searchsorted(offsets, "right") - 1, strengths)
    return result


def reports_success(line: str) -> bool:
    """A passing test may well be named after an error."""
    return _PASSES.search(line[:_PASS_REACH_CHARS]) is not None


def _is_reported(block: str, lowered: str, offset: int, sign: str) -> bool:
    """Not part of a name or a path, and not a count of none."""
    end = offset + len(sign)
    if offset and lowered[offset - 1].isalpha() and not block[offset].isupper():
        return False
    if sign[-1].isalpha() and (not _ENDING.match(lowered, end) or _NONE_AFTER.match(lowered, end)):
        return False
    return not _NONE_BEFORE.search(lowered, max(offset - 8, 0), offset)


def _emphasis(block: str, offset: int, sign: str) -> float:
    end = offset + len(sign)
    return float(block[offset:end].isupper() or block[end : end + 1] in (":", "]", "["))
