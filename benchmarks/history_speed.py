"""For speed.py: `fit_messages` beside LangChain's `trim_messages`, on a conversation that grows.

The times are means, so that they include the calls that fold and index the folded turns anew.
"""

import json
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    trim_messages,
)
from recall_speed import Row, seconds

from ctx_integrations import estimate_tokens
from ctx_integrations.langchain import fit_messages

MESSAGES = 1000
CALLS = 200
BUDGET = 8000
ROOT = Path(__file__).resolve().parents[1]


def pieces(folder: str, pattern: str, chars: int) -> list[str]:
    text = "\n".join(path.read_text(encoding="utf-8") for path in sorted((ROOT / folder).rglob(pattern)))
    return [text[start : start + chars] for start in range(0, len(text), chars)]


def chat() -> list[BaseMessage]:
    """Short questions and longer answers, cut from the manual."""
    questions, answers = cycle(pieces("docs", "*.md", 90)[::3]), cycle(pieces("docs", "*.md", 300))
    turns = (
        (HumanMessage(question), AIMessage(answer))
        for question, answer in zip(questions, answers, strict=False)
    )
    return [SystemMessage("Be brief."), *(message for turn in islice(turns, MESSAGES) for message in turn)]


def agent_run() -> list[BaseMessage]:
    """One task, and then calls that read the package's own source."""
    messages: list[BaseMessage] = [SystemMessage("Be brief."), HumanMessage("Review the package.")]
    for n, text in enumerate(islice(cycle(pieces("ctx_integrations", "*.py", 1500)), MESSAGES)):
        call = {"id": f"call_{n}", "name": "read_file", "args": {"path": f"part_{n}.py"}}
        messages += [AIMessage("", tool_calls=[call]), ToolMessage(text, tool_call_id=call["id"])]
    return messages


def count_message(message: BaseMessage) -> int:
    """Our counter, on what we count too: the text and the calls."""
    calls = getattr(message, "tool_calls", None)
    return estimate_tokens(message.text) + (estimate_tokens(json.dumps(calls)) if calls else 0) + 4


def speed_rows() -> list[Row]:
    ours = partial(fit_messages, budget=BUDGET, count_tokens=estimate_tokens)
    theirs = partial(
        trim_messages, max_tokens=BUDGET, token_counter=count_message, strategy="last", include_system=True
    )

    def row(name: str, make: Callable[[], list[BaseMessage]]) -> Row:
        messages = make()
        growing = [messages[:length] for length in range(MESSAGES, MESSAGES + CALLS)]
        times = [(seconds(partial(ours, given)), seconds(partial(theirs, given))) for given in growing]
        work = f"`fit_messages` on {MESSAGES:,} messages of {name}, one more each call"
        return Row(work, "`trim_messages`", *map(fmean, zip(*times, strict=True)), 0.5, 1)

    return [row("a chat", chat), row("an agent's run", agent_run)]


if __name__ == "__main__":
    for found in speed_rows():
        print(f"{found.work}: {found.ours * 1e3:.1f} ms, {found.speedup:.2f} times as fast as {found.peer}")
