"""The query for which a result is cut: the user's question, what the model said, and the call's arguments."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

# A script or a file among the arguments, or a long speech, must not drown the question.
_MAX_ARGUMENT_CHARS = 300
_MAX_ARGUMENTS = 16
_MAX_ARGUMENT_DEPTH = 6
_MAX_SAID_CHARS = 400

_COMMAND_NAME = re.compile(r"(?:^|_)(?:command|commands|cmd|cmdline|argv|script)(?:$|_line$)", re.IGNORECASE)
_SHELL_TOOL = re.compile(
    r"(?:^|[_-])(?:sh|bash|zsh|shell|powershell|terminal|command|cmd)(?:$|[_-])|^(?:run|exec|git)$",
    re.IGNORECASE,
)
_WITH_OPTION = re.compile(r"[a-z][\w./-]*+(?: \S++){0,3}? --?[A-Za-z]")
_SHELL_WORD = re.compile(r""""([^"]*+)"|'([^']*+)'|([^\s"'|;&<>()=]++)""")
# A name in code, or an id. A program, a subcommand or a branch is a plain word.
_CODE_NAME = re.compile(r"_|::")
_ID = re.compile(r"\d\d|[a-z][A-Z]|[A-Z]{3}")
_REVISION = re.compile(r"(?:(?:HEAD|(?=\d*+[a-f])[0-9a-f]{7,40})(?:[~^]\d*+)?\.{0,3}){1,2}")
_SELECTORS = ("-k", "-e", "-t", "-run", "--grep", "--filter", "--author", "grep", "rg")
_PATH = re.compile(r"[\w.~:-]*+[/\\][\w./\\~-]++|[\w-]++\.[A-Za-z]{1,5}")
# How models announce a call. These words are about the call, and not about what it should find.
_ANNOUNCING = re.compile(
    r"\b(?:let(?:'s| me| us)|i(?:'ll| will|'m going to| need to| should| want to)|now|next|first|ok(?:ay)?"
    r"|(?:take a )?look(?:ing)?|check(?:ing)?|read(?:ing)?|run(?:ning)?|open(?:ing)?|see|find|start by"
    r"|the (?:file|output|command|tool))\b(?![_(])",
    re.IGNORECASE,
)


def query_for(result: str, question: str, said: str, tool: str, arguments: object) -> str:
    """`said` is the text of the model's message that made the call."""
    values = list(islice(_values(arguments), _MAX_ARGUMENTS))
    is_shell = len(values) == 1 and bool(_SHELL_TOOL.search(tool))
    said = _ANNOUNCING.sub(" ", said[-_MAX_SAID_CHARS:].replace("’", "'"))
    parts: list[str] = []
    for name, value in values:
        if is_shell or _COMMAND_NAME.search(name) or _WITH_OPTION.match(value):
            kept = list(_operands(value))
        else:
            kept = [value]
        # A file's name chose the result. It says which part matters only if the result names it too.
        kept = [part for part in kept if not _PATH.fullmatch(part) or part in result]
        if kept != [value]:
            said = _without_words(said, set(value.split()).difference(*map(str.split, kept)))
        parts += kept
    return "\n".join(filter(None, dict.fromkeys([question, " ".join(said.split()), *parts])))


def _operands(command: str) -> Iterator[str]:
    """What a command searches for or names. `git log --stat` says nothing about which commit matters."""
    selects = follows_option = False
    for double, single, word in _SHELL_WORD.findall(command):
        if word.startswith("-") or word in _SELECTORS:
            selects, follows_option = selects or word in _SELECTORS, word.startswith("-")
            continue
        operand = double or single or word
        # What follows an option is mostly its value, as in `-n 80`.
        is_named = not follows_option and (not word or _ID.search(word)) and not _REVISION.fullmatch(operand)
        if selects or is_named or _CODE_NAME.search(operand):
            yield operand
        selects = follows_option = False


def _without_words(text: str, words: set[str]) -> str:
    return " ".join(word for word in text.split() if word.strip("`'\".,:;") not in words)


def _values(argument: object, name: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """The texts and numbers in a call's arguments, each with its argument's name."""
    if isinstance(argument, str | int | float) and not isinstance(argument, bool):
        yield name, str(argument)[:_MAX_ARGUMENT_CHARS]
    elif isinstance(argument, Mapping) and depth < _MAX_ARGUMENT_DEPTH:
        for key, inner in argument.items():
            yield from _values(inner, str(key), depth + 1)
    elif isinstance(argument, list | tuple) and depth < _MAX_ARGUMENT_DEPTH:
        for inner in argument:
            yield from _values(inner, name, depth + 1)
