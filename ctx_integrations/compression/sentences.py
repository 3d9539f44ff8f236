"""Prose and Markdown into sentences, each with its paragraph and what must be read beside it."""

import re
from collections.abc import Iterable, Iterator

from ..passage import title_line
from .definitions import block_end
from .document import Span
from .lines import indent

_ABBREVIATIONS = """
mr mrs ms dr prof sr jr st mt ft gen col lt sgt capt gov sen rep rev hon pres inc ltd co corp bros no nos vol
fig figs eq sec ch pp p op vs v cf al approx dept est ca c jan feb mar apr jun jul aug sep sept oct nov dec
nr bzw ggf vgl evtl inkl sog sra av mme г гг ул им св тыс млн млрд стр см
"""
_ABBREVIATION = frozenset(_ABBREVIATIONS.split())
_BEFORE_ORDINAL = ("am", "im", "des", "dem", "vom")
_CLOSERS = "\"'”’»)\\]」』）*_"
_END = re.compile(
    rf"[.!?؟।॥։።။。！？](?:(?<=[。！？])[{_CLOSERS}。！？]*+\s*+|[{_CLOSERS}]*+(?:\[\d{{1,3}}\])*+\s++)"
)
# Thai and its neighbours end a sentence with a space, as they do a clause.
_UNPUNCTUATED_END = re.compile(r" (?<=[\u0e00-\u0eff\u1780-\u17ff] ) *+(?=[\u0e00-\u0eff\u1780-\u17ff])")
_UNPUNCTUATED = re.compile(r"[\u0e00-\u0eff\u1780-\u17ff]")
_MIN_CLAUSE_CHARS = 90

_HEADING = re.compile(r" {0,3}(#{1,6})\s+\S")
_UNDERLINE = re.compile(r"(?:={3,}+|-{3,}+|\*{4,}+)\s*+$")
_FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,}+)")
_ITEM = re.compile(r"\s*+(?:[-*+•]|\d{1,3}[.)])\s")
_SPEAKER = re.compile(
    r"(?:\[[^\]\n]{1,30}\] )?\**[^\W\d][\w.'\-]{0,20}(?: [\w.'\-]{1,20}){0,2}\**[:：]\**(?=\s|[^\x00-\x7f])"
)
TABLE_RULE = re.compile(r"\s*+\|?+(?:\s*+:?+-++:?+\s*+\|)++(?:\s*+:?+-++:?+)?+\s*+$")
# A line shorter than this was ended by its writer, not by wrapping.
_MIN_WRAPPED_CHARS = 45
_MAX_WHOLE_ITEM_CHARS = 400
_MAX_CONTEXT_LINES = 12
# Text with no blank lines, such as a chat, starts a new paragraph at a line break after this much.
_PARAGRAPH_CHARS = 700
# Markdown's six levels come first. A term's level grows with its indentation.
_TITLE_LINE_LEVEL = 7
_TERM_LEVEL = 8


# A sentence with its own context, and a paragraph's headings, outermost first, with its sentences. They are
# plain tuples and handed on as they are read: the garbage collector would rescan a growing pile of objects.
Sentence = tuple[Span, tuple[Span, ...]]
Paragraph = tuple[tuple[Span, ...], tuple[Sentence, ...]]


def paragraphs(text: str, max_block_chars: int) -> Iterable[Paragraph]:
    """Fenced code is one unit up to `max_block_chars`, and its indented blocks above that."""
    title = title_line(text)
    start = text.find("\n") + 1 if title else 0
    end = len(text.rstrip())
    # The usual passage, a title over one line of sentences, needs none of the splitter's structure.
    is_one_line = text[:1].isalpha() and text[start : start + 1].isalpha() and text.find("\n", start, end) < 0
    is_wrapped = len(title) >= _MIN_WRAPPED_CHARS and end - start <= 2 * len(title)
    if is_one_line and not is_wrapped and not _SPEAKER.match(text, start):
        headings = ((0, len(title)),) if title else ()
        return [(headings, tuple([(sentence, ()) for sentence in _sentences(text, start, end)]))]
    return _Splitter(text, max_block_chars).run()


class _Splitter:
    def __init__(self, text: str, max_block_chars: int) -> None:
        self.text = text
        self.max_block_chars = max_block_chars
        self.lines = text.split("\n")
        self.starts = [0]
        for line in self.lines:
            self.starts.append(self.starts[-1] + len(line) + 1)
        if text.startswith("\ufeff"):
            self.lines[0], self.starts[0] = self.lines[0][1:], 1
        self.headings: list[tuple[int, Span]] = []
        self.result: list[Paragraph] = []
        self.under: tuple[Span, ...] = ()  # the headings of the paragraph being read
        self.sentences: list[Sentence] = []
        self.open = False
        self.lead_in: tuple[Span, ...] = ()

    def run(self) -> Iterator[Paragraph]:
        number = 0
        while number < len(self.lines):
            number = self._block(number)
            yield from self.result
            self.result.clear()
        self._new_paragraph(())
        yield from self.result

    def _new_paragraph(self, headings: tuple[Span, ...]) -> None:
        if self.under or self.sentences:
            self.result.append((self.under, tuple(self.sentences)))
        self.under, self.sentences = headings, []

    def _block(self, number: int) -> int:
        """Read the block that starts at this line, and give the line after it."""
        line = self.lines[number]
        following = self.lines[number + 1] if number + 1 < len(self.lines) else ""
        if not line.strip():
            self.open = False
            return number + 1
        while self.headings and self.headings[-1][0] >= _TERM_LEVEL + indent(line):
            self.headings.pop()
            self.open = False
        if fence := _FENCE.match(line):
            return self._fenced(number, fence[1])
        if heading := _HEADING.match(line):
            return self._heading(len(heading[1]), number, number + 1)
        if "|" in line and TABLE_RULE.match(following):
            return self._table(number)
        if not self.open and _UNDERLINE.match(following):
            return self._heading("*=-".index(following[0]), number, number + 2)
        if not self.open and self._is_term(number):
            return self._heading(_TERM_LEVEL + indent(line), number, number + 1)
        if not self.open and not (number and line[0].isspace()) and self._is_title(number, following):
            return self._heading(_TITLE_LINE_LEVEL, number, number + 1)
        return self._running_text(number)

    def _is_term(self, number: int) -> bool:
        """Whether this line names what the indented text under it describes, as in a manual."""
        line = self.lines[number]
        described = next((below for below in self.lines[number + 1 : number + 3] if below.strip()), "")
        return (
            indent(described) > indent(line)
            and bool(title_line(f"{line}\n{described}"))
            and not _ITEM.match(line)
            and not line.rstrip().endswith(":")
        )

    def _is_title(self, number: int, following: str) -> bool:
        line = self.lines[number]
        if not title_line(f"{line}\n{following if number else self.text[self.starts[1] :][:200]}"):
            return False
        if _ITEM.match(line) or (_SPEAKER.match(line) and _SPEAKER.match(following)):
            return False
        # The first line of wrapped text is about as long as the second.
        return len(line) < _MIN_WRAPPED_CHARS or len(following) > 1.5 * len(line) or not following.strip()

    def _heading(self, level: int, first: int, stop: int) -> int:
        while self.headings and self.headings[-1][0] >= level:
            self.headings.pop()
        span = self._span(first, stop)
        self.headings.append((level, span))
        self._new_paragraph(tuple(span for _, span in self.headings))
        self.open, self.lead_in = True, ()
        return stop

    def _fenced(self, first: int, fence: str) -> int:
        last = first + 1
        while last < len(self.lines) and not self.lines[last].lstrip().startswith(fence):
            last += 1
        stop = min(last + 1, len(self.lines))
        whole = self._span(first, stop)
        self.open = self.open or bool(self.lead_in)
        if whole[1] - whole[0] <= self.max_block_chars or stop - first < 3:
            self._add(whole, self.lead_in)
        else:
            fences = (self._span(first, first + 1), *([self._span(last, stop)] if last < stop else []))
            self._nested(first + 1, last, fences)
        self.lead_in = ()
        return stop

    def _nested(self, first: int, stop: int, context: tuple[Span, ...]) -> None:
        """Each line with what is indented under it is one unit, or where that is long, their context."""
        while first < stop:
            if not self.lines[first].strip():
                first += 1
                continue
            end = block_end(self.lines, first, stop) + 1
            block = self._span(first, end)
            if block[1] - block[0] <= self.max_block_chars // 2 or len(context) > _MAX_CONTEXT_LINES:
                self._add(block, context)
            else:
                self._add(opening := self._span(first, first + 1), context)
                self._nested(first + 1, end, (*context, opening))
            first = end

    def _table(self, first: int) -> int:
        header = self._span(first, first + 2)
        number = first + 2
        self._add(header, ())
        while number < len(self.lines) and "|" in self.lines[number]:
            self._add(self._span(number, number + 1), (header,))
            number += 1
        return number

    def _running_text(self, first: int) -> int:
        stop = first + 1
        while stop < len(self.lines) and self._continues(stop):
            stop += 1
        start, end = self._span(first, stop)
        if self.open and self.sentences and start - self.sentences[0][0][0] > _PARAGRAPH_CHARS:
            self._new_paragraph(self.under)
        if _ITEM.match(self.lines[first]):
            self.open = self.open or bool(self.lead_in)
            whole = end - start <= _MAX_WHOLE_ITEM_CHARS
            for sentence in [(start, end)] if whole else _sentences(self.text, start, end):
                self._add(sentence, self.lead_in)
            return stop
        speaker = _SPEAKER.match(self.lines[first])
        context = ((start, start + speaker.end()),) if speaker else ()
        for sentence in _sentences(self.text, start, end):
            self._add(sentence, context)
        self.lead_in = (sentence,) if self.text[end - 1] in ":：" else ()
        return stop

    def _continues(self, number: int) -> bool:
        line, before = self.lines[number], self.lines[number - 1]
        if (
            not line.strip()
            or _ITEM.match(line)
            or _HEADING.match(line)
            or _FENCE.match(line)
            or line[0] == "|"
        ):
            return False
        if _SPEAKER.match(line) and (not line[0].islower() or _SPEAKER.match(before)):
            return False
        return line[0].isspace() or len(before.rstrip()) >= _MIN_WRAPPED_CHARS

    def _add(self, unit: Span, context: tuple[Span, ...]) -> None:
        if not self.open:
            # A title line heads the whole text where it is the first line, else only its own paragraph.
            if (
                self.headings
                and self.headings[-1][0] == _TITLE_LINE_LEVEL
                and self.headings[-1][1][0] > self.starts[0]
            ):
                self.headings.pop()
            headings = tuple(span for _, span in self.headings)
            if self.sentences or self.under != headings:
                self._new_paragraph(headings)
        self.open = True
        self.sentences.append((unit, context))

    def _span(self, first: int, stop: int) -> Span:
        return self.starts[first], self.starts[stop - 1] + len(self.lines[stop - 1].rstrip())


def _sentences(text: str, start: int, end: int) -> list[Span]:
    sentences = []
    has_clauses = not text.isascii() and _UNPUNCTUATED.search(text, start, end)
    for stop in _END.finditer(text, start, end):
        mark, after = stop.span()
        if after < end and (
            text[mark] != "." or _ends_sentence(text[max(start, mark - 12) : mark], text[after])
        ):
            sentences.append((start, mark + len(stop[0].rstrip())))
            start = after
    sentences.append((start, end))
    return (
        [clause for sentence in sentences for clause in _clauses(text, *sentence)]
        if has_clauses
        else sentences
    )


def _ends_sentence(before: str, following: str) -> bool:
    """Whether a full stop does, given the last words before it and the first character after its space."""
    *earlier, word = before.split() or [""]
    word = word.lstrip("(\"'“")
    if word.lower() in _ABBREVIATION or (word[-1:].isalpha() and word[-2:-1] in ("", ".")):  # J. and e.g.
        return False
    if len(word) <= 2 and word.isdigit() and (not earlier or earlier[-1] in _BEFORE_ORDINAL):
        return False  # a list number or an ordinal
    return not following.islower() or (len(word) > 4 and word.islower() and word[-1] != ".")


def _clauses(text: str, start: int, end: int) -> Iterator[Span]:
    for space in _UNPUNCTUATED_END.finditer(text, start, end - _MIN_CLAUSE_CHARS // 2):
        if space.start() - start >= _MIN_CLAUSE_CHARS:
            yield start, space.start()
            start = space.end()
    yield start, end
