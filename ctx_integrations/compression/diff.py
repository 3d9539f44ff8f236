"""Unified diffs: hunks and changed lines, each under its file and hunk header."""

import re
from collections.abc import Iterator

import numpy as np

from ..lexical.scanning import scan
from .document import Offer, Span, best_first
from .lines import Lines
from .relevance import DECISIVE, FILLER_BELOW, as_priority

HUNK_HEADER = re.compile(r"^@@+ -\d[^\n@]{0,60}@@", re.MULTILINE)
_FILE_HEADER = re.compile(
    r"^(?:diff -.*+(?:\n(?![@d]|--- ).++|\ndeleted .++){0,8}+(?:\n--- .*+\n\+\+\+ .*+)?|--- .*+\n\+\+\+ .*+)",
    re.MULTILINE,
)
# With its author, date and subject.
_COMMIT = re.compile(r"^commit [0-9a-f]{7}.*+(?:(?:\n[A-Z]\w++:.*+){1,5}+\n\n {4}.++)?", re.MULTILINE)
_WHOLE_HUNK_SHARE = 0.5
_UNMATCHED_HUNK_SHARE = 0.4
_FILE_NAME_SHARE = 0.8
_CHANGED_LINE = 0.1
_NEIGHBOURS = (0.4, 0.6, 1.0, 0.6, 0.4)


class Diff(Lines):
    def offers(self) -> Iterator[Offer]:
        files = {self._number(match.start()): match.span() for match in _FILE_HEADER.finditer(self.text)}
        hunks = {self._number(match.start()) for match in HUNK_HEADER.finditer(self.text)}
        commits = {self._number(match.start()): match.span() for match in _COMMIT.finditer(self.text)}
        firsts = np.array(sorted({0, *files, *hunks, *commits}))
        lasts = np.append(firsts[1:], self.count) - 1
        part_of = firsts.searchsorted(np.arange(self.count), "right") - 1
        hits = scan(self.query, self.text)
        in_lines = hits.per_unit(self.starts)
        scores = hits.per_unit(self.starts[firsts]).coverage(in_lines.rarity)

        headers: list[tuple[Span, ...]] = []
        commit: tuple[Span, ...] = ()
        file: tuple[Span, ...] = ()
        file_score = 0.0
        for part, first in enumerate(firsts.tolist()):
            if first in commits:
                commit, file, file_score = (commits[first],), (), 0.0
            elif first in files:
                file, file_score = (files[first],), scores[part]
            else:
                scores[part] += _FILE_NAME_SHARE * file_score
            headers.append((*commit, *file, self.span(first)) if first in hunks else (*commit, *file))

        near = np.convolve(in_lines.coverage(), _NEIGHBOURS)[2:-2]
        changed = np.array([self.text[start : start + 1] in ("+", "-") for start in self.starts.tolist()])
        matches = as_priority((scores[part_of] / 2 + near) * (scores[part_of] > 0))
        # With no word from the query, every hunk's first changes come before any hunk's later ones.
        place = np.arange(self.count) - firsts[part_of]
        priority = matches + changed * _CHANGED_LINE / np.sqrt(1.0 + place)
        if matches.max() >= DECISIVE:
            priority[matches < FILLER_BELOW] = 0.0
        limit = self.budget.chars_of(self.text) * _WHOLE_HUNK_SHARE
        for number in best_first(priority + (not priority.any())):
            part = part_of[number]
            whole = self.span(firsts[part], lasts[part])
            if whole[1] - whole[0] <= limit * max(matches[number], _UNMATCHED_HUNK_SHARE):
                yield Offer(self, priority[number], whole, headers[part])
            yield Offer(self, priority[number], self.span(number), headers[part])

    def _number(self, offset: int) -> int:
        return int(self.starts.searchsorted(offset, "right")) - 1
