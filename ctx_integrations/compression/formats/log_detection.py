"""The evidence on which a text is taken for a log. In doubt it is none: only logs fold their lines."""

import re
from collections.abc import Callable

from ..region import Region
from .code import opens_as_code
from .lines import Sample
from .log import History, Inventory, Log, Settings
from .log_layout import ARROW, BANNER, COMMIT
from .pages import TIMED_SPEAKER
from .sentences import reads_as_prose
from .table_layouts import label_and_figures

_MIN_LOG_SHARE = 0.4
_MAX_PROSE_SHARE = 0.5
_MAX_DISTINCT_SHARE = 0.5
_MIN_MESSAGE_SHARE = 0.6
_MAX_TABLE_SHARE = 0.25
_MIN_REPEATING_LINES = 20
# Fewer lines than this can look like a machine's by chance.
_MIN_LINES = 4

_TIME = re.compile(r":\d\d:\d\d")
_LOG_LINE = re.compile(
    r"\W{0,3}(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|[\w./\\\-]++(?<!\d):\d++[:-]"
    r"|\s++(?:at [\w$.<>/]++ ?\(|File \")|[\d\-/:., ]++(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)"
)
# Lines that only a command prints: a changed file, a hash and its subject, a file's permissions.
_LISTED = re.compile(
    r" \S.*\| ++(?:\d++(?: [+\-]*+)?$|Bin)|[*|\\/ ]*+(?=\d*+[a-f])(?=[a-f]*+\d)[0-9a-f]{7,40} \S"
    r"|[-dl](?:[-r][-w][-xst]){3}"
)
_HISTORY = re.compile(rf"(?:.*+\n){{0,4}}?{COMMIT}.*+\n(?:Merge|Author):")
_DIAGNOSTIC = re.compile(rf"{ARROW}|\S++:\d++:\d++ - error ")
_BANNER = re.compile(BANNER)
_TEST_LINE = re.compile(r"E {3}|> {3}|collected \d|\S++\.py:\d++:|.*%\]$")
# What programs print and people seldom write: paths, flags, versions, hashes, prompts and marks.
_MACHINE_LINE = re.compile(
    r"\w[/\\][\w.\-]++[/\\.]\w| --?[a-zA-Z]|[a-z]=\S|\w::\w|\d\.\d++\.\d++(?! *+[A-Z“\"]|$)|[a-z]_[a-z]"
    r"|\b(?=[a-f]*+\d)[0-9a-f]{7,40}\b(?<!\d{7})"
    r"|\w\.(?:py|js|ts|rs|go|c|h|java|rb|json|yml|txt|md)\b|(?<!\.)\.\.\.(?: ?[a-zA-Z]++)?$"
    r"|^\s*+(?:[$>~✓✔✗✘×] (?!\d)|=>|[=\-]{4,}+ \w|\[[A-Za-z][\w\- ]++\] |E {2}|\d++[:-](?!\d))"
)
_SETTING = re.compile(r"\s++(?:- )?[\w.\-]++:(?: \S|$)|[a-z_.\-]++:$|\s*+[\w.\-]++ ?= ?\S|\s++\"[^\"]++\": ")
_WORD_AND_NUMBER = re.compile(r"(?=.*\d).*?\b[^\W\d]{2}")
_DIGITS = dict.fromkeys(b"0123456789")


def read_report(sample: Sample) -> Region | None:
    """Output that would pass for something else: it quotes source code, or its columns line up."""
    head = sample.head
    if any(line.startswith(("```", "~~~")) for line in head) or opens_as_code(head):
        return None
    if _HISTORY.match("\n".join(head[:7])):
        return History(sample.view)
    if any(map(_DIAGNOSTIC.match, head)) or (
        any(map(_BANNER.match, head)) and any(map(_TEST_LINE.match, head))
    ):
        return Log(sample.view)
    if _most(sample, _LISTED.match):
        return Inventory(sample.view)
    # A program may print a small table. A document that has one would have headings too.
    rows = sum(line.startswith("|") for line in head)
    has_table = 0 < rows < _MAX_TABLE_SHARE * len(head) and not any(line.startswith("#") for line in head)
    return (read_log(sample) or read_output(sample)) if has_table else None


def read_log(sample: Sample) -> Region | None:
    """A log by its times and levels."""
    share = sample.share(
        lambda line: _LOG_LINE.match(line) or (_TIME.search(line, 0, 80) and not TIMED_SPEAKER.match(line))
    )
    return Log(sample.view) if share >= (_MIN_LOG_SHARE if len(sample.lines) >= _MIN_LINES else 1) else None


def read_output(sample: Sample) -> Region | None:
    """Settings, and what a command printed: lines that repeat, or that are full of a machine's words."""
    if sample.share(_SETTING.match) >= _MIN_LOG_SHARE:
        return Settings(sample.view)
    if "\x1b[" in sample.text:
        return Log(sample.view)
    if sample.share_of_chars(_is_sentence) >= _MAX_PROSE_SHARE:
        return None
    if not (_repeats(sample) or _most(sample, _MACHINE_LINE.search)):
        return None
    # A table's rows differ only in their numbers too.
    return None if _most(sample, lambda line: len(label_and_figures(line)[1]) > 1) else Log(sample.view)


def _most(sample: Sample, holds: Callable[[str], object]) -> bool:
    return sample.share(holds) * len(sample.lines) >= max(_MIN_LINES, _MIN_LOG_SHARE * len(sample.lines))


def _is_sentence(line: str) -> bool:
    return "](" in line or (reads_as_prose(line) and not line.startswith(("[", " > ", "$ ")))


def _repeats(sample: Sample) -> bool:
    """Messages that repeat, numbers aside. A PDF's cells repeat too, but few have a word and a number."""
    lines = sample.lines
    if len(lines) < _MIN_REPEATING_LINES:
        return False
    distinct = len({line.translate(_DIGITS) for line in lines}) / len(lines)
    if distinct < _MAX_DISTINCT_SHARE**3:
        return sample.share(lambda line: " " in line.strip()) >= _MIN_LOG_SHARE
    return distinct < _MAX_DISTINCT_SHARE and sample.share(_WORD_AND_NUMBER.match) > _MIN_MESSAGE_SHARE
