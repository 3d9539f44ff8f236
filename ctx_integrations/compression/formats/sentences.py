"""Running text into sentences. In doubt two sentences stay joined, since half of one can mislead."""

import re
from collections.abc import Iterator

from ..view import Span

_ABBREVIATIONS = """
mr mrs ms dr prof sr jr st mt ft gen col lt sgt capt gov sen rep rev hon pres inc ltd co corp bros no nos vol
fig figs eq sec ch pp p op vs v cf al approx dept est ca c jan feb mar apr jun jul aug sep sept oct nov dec
nr bzw ggf vgl evtl inkl sog sra av mme mio mrd tsd abs art ziff lit gem zzgl exkl bspw str tel sect para ref
refs tab eqs incl excl max min resp pvt pty plc mfg assn univ ave ste blvd viz ibid г гг ул им св тыс млн млрд
стр см avda exmo exma srta dra dott sig avv ing mlle mgr inz gl blz dhr mevr cfr pág pag
"""
_ABBREVIATION = frozenset(_ABBREVIATIONS.split())
_MAX_SHORTENED_CHARS = 4
_SHORTENED = re.compile(r"[A-Z][a-z]{1,3}\.")
# Words of two letters that do end sentences.
_LAST_WORD = re.compile("am|an|as|at|be|by|do|go|he|in|is|it|me|of|on|so|to|up|us|we|ab|da|es|um|zu")
# German and its neighbours write an ordinal with a full stop: "bis zum 3. Oktober".
_BEFORE_ORDINAL = frozenset(
    ["am", "im", "des", "dem", "vom", "zum", "zur", "der", "die", "das", "den", "ab", "bis"]
)
_MONTH = re.compile(r"(?:Jan|Jän|Feb|Mär|Apr|Mai|Jun|Jul|Aug|Sep|Okt|Nov|Dez)[a-z]*+\b|Jahrh")
_CLOSERS = "\"'”’»)\\]」』）*_"
# The first group matches the usual full stop, which needs no closer look: after a long word or a number.
_END = re.compile(
    r"[.!?؟।॥։።။。！？](?:((?:(?<=[a-z]{6}\.)(?<!approx\.)|(?<=\d{3}\.))) ++(?=[A-Z])"
    rf"|(?<=[。！？])[{_CLOSERS}。！？]*+\s*+|[{_CLOSERS}]*+(?:\[\d{{1,3}}\])*+\s++)"
)
# Thai and its neighbours end a sentence with a space, as they do a clause.
_UNPUNCTUATED_END = re.compile(r" (?<=[\u0e00-\u0eff\u1780-\u17ff] ) *+(?=[\u0e00-\u0eff\u1780-\u17ff])")
_UNPUNCTUATED = re.compile(r"[\u0e00-\u0eff\u1780-\u17ff]")
_MIN_CLAUSE_CHARS = 90

_FULL_STOPS = tuple(".!?؟।॥։።။。！？")
_CLOSING = _CLOSERS.replace("\\", "")
_PROSE = re.compile(
    rf"[^\W\d]{{2}}[.!?؟।][{_CLOSERS}]*+(?:\s|$)|[。！？，、]|[\u0e00-\u0eff]{{20}}"
    rf"|(?: [^\W\d_]{{1,24}}+,?+){{6}}"
    r"|^#{1,6} \S|^\s*+\||^[A-Z][a-z]*+(?: [\w,.]++){3,}+(?<=\.)$"
)
_BRACKET_ENDS = re.compile(r"\d{2}[^()]{0,12}+\)")
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
# No sentence is this long. Such a run is lines without full stops.
_MAX_SENTENCE_CHARS = 4000


def ends_sentence(line: str) -> bool:
    return line.rstrip(_CLOSING).endswith(_FULL_STOPS)


def reads_as_prose(line: str) -> bool:
    return _PROSE.search(line) is not None


def sentences(text: str, start: int, end: int) -> list[Span]:
    found = []
    has_clauses = not text.isascii() and _UNPUNCTUATED.search(text, start, end)
    for stop in _END.finditer(text, start, end):
        mark, after = stop.span()
        if stop.lastindex:
            found.append((start, mark + 1))
            start = after
        elif after < end and (text[mark] != "." or _is_full_stop(text, start, mark, after)):
            found.append((start, mark + len(stop[0].rstrip())))
            start = after
    found.append((start, end))
    if has_clauses:
        return [clause for sentence in found for clause in _clauses(text, *sentence)]
    if end - found[0][0] > _MAX_SENTENCE_CHARS:
        return [part for sentence in found for part in _lines_if_endless(text, *sentence)]
    return found


def _is_full_stop(text: str, start: int, mark: int, after: int) -> bool:
    if text[mark - 6 : mark].isalpha() and mark - start >= 6 and text[mark - 6 : mark] != "approx":
        return not text[after].islower() or text[mark - 6 : mark].islower()  # too long for an abbreviation
    if text[after].isdigit() and _BRACKET_ENDS.match(text, after):
        return False  # (11th Cir. 2007)
    *earlier, word = text[max(start, mark - 12) : mark].split() or [""]
    word = word.lstrip("(\"'“")
    if word.lower() in _ABBREVIATION or (word[-1:].isalpha() and word[-2:-1] in ("", ".")):  # J. and e.g.
        return False
    if (
        word.isalpha()
        and len(word) <= _MAX_SHORTENED_CHARS
        and _is_shortened(earlier, word, text[after : after + 8])
    ):
        return False
    if len(word) <= 2 and word.isdigit():  # a list number or an ordinal
        return bool(earlier) and not (
            earlier[-1].lower() in _BEFORE_ORDINAL or _MONTH.match(text, after) or text[after].islower()
        )
    return not text[after].islower() or (len(word) > 4 and word.islower() and word[-1] != ".")


def _is_shortened(earlier: list[str], word: str, following: str) -> bool:
    """An abbreviation that no list has, by its company: "ст. 12", "Cal. Civ. Code", "ul. Długa"."""
    if word.istitle():
        return bool(_SHORTENED.match(following) or (earlier and _SHORTENED.fullmatch(earlier[-1])))
    if not word.islower() or _LAST_WORD.fullmatch(word) or (earlier and earlier[-1][-1].isdigit()):
        return False
    return len(word) <= 2 + following[0].isdigit()


def _lines_if_endless(text: str, start: int, end: int) -> Iterator[Span]:
    if end - start <= _MAX_SENTENCE_CHARS:
        yield start, end
    else:
        yield from (line.span() for line in _LINE.finditer(text, start, end))


def _clauses(text: str, start: int, end: int) -> Iterator[Span]:
    for space in _UNPUNCTUATED_END.finditer(text, start, end - _MIN_CLAUSE_CHARS // 2):
        if space.start() - start >= _MIN_CLAUSE_CHARS:
            yield start, space.start()
            start = space.end()
    yield start, end
