"""What each message costs in each form that it can take. Every text is counted once."""

from collections.abc import Sequence
from typing import NamedTuple

from ...lexical.tokens import TokenCounter
from . import markers
from .message import Call, Message, as_json, results_with_calls

# A message's role and delimiters: OpenAI's chat format takes three or four tokens.
_FRAME_TOKENS = 4
# A text counter cannot read an image. This is about the most that Anthropic charges for one.
_MEDIA_TOKENS = 1600
# The allowance is a guess, so it alone must not make a small budget impossible.
_MAX_MEDIA_SHARE = 0.1


class Line(NamedTuple):
    """What stands in place of a tool result."""

    text: str
    cost: int


class Costs:
    def __init__(self, messages: Sequence[Message], budget: int, count: TokenCounter, reopens: bool) -> None:
        self.messages = messages
        self.count = count
        self.reopens = reopens
        self._media_tokens = min(_MEDIA_TOKENS, int(budget * _MAX_MEDIA_SHARE))
        self.text = [count(message.text) for message in messages]
        self.whole = [text + self._beside_text(m) for text, m in zip(self.text, messages, strict=True)]
        self.calls = dict(results_with_calls(messages))
        # By position, for the results that a line makes shorter.
        self.folded: dict[int, Line] = {}
        self.repeats: dict[int, Line] = {}
        self.repeat_of: dict[int, int] = {}
        self._write_lines()

    def of_line(self, text: str) -> int:
        return self.count(text) + _FRAME_TOKENS

    def with_text(self, position: int, text: str) -> int:
        return self.whole[position] - self.text[position] + self.count(text)

    def _beside_text(self, message: Message) -> int:
        tokens = _FRAME_TOKENS + message.media * self._media_tokens
        if message.opaque:
            tokens += self.count(message.opaque)
        if message.calls:
            tokens += self.count(_as_sent(message.calls))
        return tokens

    def _write_lines(self) -> None:
        newest_with: dict[str, int] = {}
        for position, call in self.calls.items():
            message = self.messages[position]
            line = markers.folded_result(message, call, self.reopens)
            if message.is_fixed or not self._offer(self.folded, position, line):
                continue
            if message.media or message.opaque:
                continue
            # Two cuts of one original have one id, but may show different lines. So the text decides.
            earlier = newest_with.get(message.text)
            newest_with[message.text] = position
            if earlier is not None:
                line = markers.repeated_result(message, self.calls[earlier], self.reopens)
                if self._offer(self.repeats, position, line):
                    self.repeat_of[position] = earlier

    def _offer(self, lines: dict[int, Line], position: int, text: str) -> bool:
        cost = self.of_line(text)
        if cost < self.whole[position]:
            lines[position] = Line(text, cost)
        return position in lines


def _as_sent(calls: Sequence[Call]) -> str:
    """The calls in OpenAI's spelling, the longest of the providers', and the ids on their results."""
    spelled = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
        for id, name, arguments in calls
    ]
    ids = [call.id for call in calls]
    return as_json({"role": "assistant", "tool_calls": spelled, "tool_call_id": ids})


def _as_text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else as_json(arguments)
