"""All the logic of one rerank, with no I/O, so that the sync and async calls share it.

A driver sends each request that `next_request` gives, reports how it ended, and asks for the `result`.
"""

import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

from ..lexical import estimate_tokens
from ..limits import check_query
from ..passage import Passage
from .excerpt import MAX_QUOTED_CHARS, describe, one_line, quote_error
from .outcome import Degradation, Reranked, RerankError, TokenAccount
from .parser import apply_order, is_empty_ranking, parse_reply
from .prompt import PROMPT_THAT_ALLOWS_EMPTY, Template, check_prompt, fill, numbered
from .reply import Messages, as_reply
from .threads import BacklogError
from .windows import Windows, plan

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Options:
    top_n: int | None
    max_candidates: int
    timeout: float
    strict: bool
    prompt: Template | None
    allow_empty: bool

    def __post_init__(self) -> None:
        if self.top_n is not None:
            _check_positive("top_n", self.top_n, whole=True)
        _check_positive("max_candidates", self.max_candidates, whole=True)
        _check_positive("timeout", self.timeout, whole=False)
        check_prompt(self.prompt)


def _check_positive(name: str, value: float, *, whole: bool) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real):
        raise TypeError(f"{name} must be a {'whole ' if whole else ''}number, not {value!r}")
    if not value > 0:
        raise ValueError(f"{name} must be positive, not {value}")


class Request(NamedTuple):
    """One call: its place in the round, its candidates' lines, and what to send."""

    slot: int
    lines: list[str]
    messages: Messages
    estimated_tokens: int


class _Failure(NamedTuple):
    degradation: Degradation
    advice: str
    cause: Exception | None = None


class Job:
    def __init__(self, passages: Iterable[Passage], query: str, chat: object, options: Options) -> None:
        check_query(query)
        self._inputs = list(passages)
        for passage in self._inputs:
            if not isinstance(passage, Passage):
                raise TypeError(f"passages must hold Passage objects, not {type(passage).__name__}")
        if chat is not None and not callable(chat):
            raise TypeError(f"chat must be a function of a list of messages, not {type(chat).__name__}")
        self._query = query
        self._options = options
        self._candidates = self._inputs[: options.max_candidates]
        self._skip = _reason_to_skip(len(self._candidates), query, chat, options.allow_empty)
        self._prompt = options.prompt or (PROMPT_THAT_ALLOWS_EMPTY if options.allow_empty else None)
        self._failure: _Failure | None = None
        self._order: list[int] | None = None
        self._tokens = TokenAccount()
        self._descriptions: list[str] = []
        self._plan = plan(len(self._candidates), options.top_n or len(self._candidates))
        self._round: Windows = []
        self._unsent: deque[int] = deque()
        self._unanswered = 0
        self._rounds = 0

    @property
    def finished(self) -> bool:
        return not (self._skip is None and self._failure is None and self._order is None)

    @property
    def chars_to_read(self) -> int:
        return 0 if self.finished else sum(len(passage.text) for passage in self._candidates)

    def prepare(self) -> None:
        """Choose the excerpts: the only step whose time grows with the passages."""
        if not self.finished:
            self._descriptions = [describe(passage, self._query) for passage in self._candidates]
            self._open_round(next(self._plan))

    def next_request(self) -> Request | None:
        """A call that can be made now, if there is one."""
        if not self._unsent:
            return None
        slot = self._unsent.popleft()
        lines = numbered([self._descriptions[position] for position in self._round[slot]])
        messages = fill(self._prompt, self._query, lines)
        return Request(slot, lines, messages, sum(estimate_tokens(m["content"]) for m in messages))

    def sent(self, request: Request) -> None:
        # A call that never answers may be billed all the same.
        self._spend(request.estimated_tokens, 0)

    def answered(self, request: Request, returned: object) -> None:
        reply = as_reply(returned)
        self._spend(
            0 if reply.prompt_tokens is None else reply.prompt_tokens - request.estimated_tokens,
            estimate_tokens(reply.text) if reply.response_tokens is None else reply.response_tokens,
        )
        said = _without_echo(reply.text, request)
        order = parse_reply(said, len(request.lines))
        if not order and not (self._options.allow_empty and is_empty_ranking(said)):
            self._fail(Degradation.PARSE_FAILED_FALLBACK, _parse_advice(reply.text))
            return
        # A later round holds only what the model has already ranked, so there "[]" changes nothing.
        rejected = not order and self._rounds == 1
        self._round[request.slot] = [] if rejected else apply_order(self._round[request.slot], order)
        self._unanswered -= 1
        if not self._unanswered:
            try:
                self._open_round(self._plan.send(self._round))
            except StopIteration as end:
                self._order = end.value

    def failed(self, error: Exception) -> None:
        if isinstance(error, BacklogError):
            advice = f"No call was made, since {error}. Give the model's client a timeout of its own."
            self._fail(Degradation.TIMEOUT_FALLBACK, advice)
            return
        cause = quote_error(error)
        advice = f"The model call failed ({cause}). Check the model's name, key, quota and address."
        self._fail(Degradation.CHAT_FAILED_FALLBACK, advice, error)

    def timed_out(self) -> None:
        self._fail(
            Degradation.TIMEOUT_FALLBACK,
            f"The model gave no ranking within {self._options.timeout:g} s. Raise timeout, lower "
            "max_candidates or use a faster model. Retries can hide an error: try max_retries=0.",
        )

    def result(self) -> Reranked:
        degradation, warning = self._skip or (Degradation.RERANKED, None)
        if self._failure:
            degradation, advice, cause = self._failure
            if self._options.strict:
                raise RerankError(f"The rerank failed. {advice}", degradation) from cause
            warning = f"The rerank kept the input order ({degradation}). {advice}"
            logger.warning(warning)
        positions = apply_order(range(len(self._inputs)), self._order or (), self._options.top_n)
        if self._order == []:
            positions, degradation = [], Degradation.NOTHING_RELEVANT
            logger.info("The model found none of the %d candidates relevant.", len(self._candidates))
        passages = [self._inputs[position] for position in positions]
        return Reranked(passages, positions, degradation, warning, self._tokens, self._query, self._inputs)

    def _open_round(self, windows: Windows) -> None:
        self._rounds += 1
        self._round = windows
        self._unsent = deque(range(len(windows)))
        self._unanswered = len(windows)

    def _spend(self, prompt: int, response: int) -> None:
        self._tokens = TokenAccount(self._tokens.prompt + prompt, self._tokens.response + response)

    def _fail(self, degradation: Degradation, advice: str, cause: Exception | None = None) -> None:
        self._failure = self._failure or _Failure(degradation, advice, cause)
        self._unsent.clear()


def _reason_to_skip(
    candidates: int, query: str, chat: object, allow_empty: bool
) -> tuple[Degradation, str] | None:
    # One candidate has no order, but it can be irrelevant.
    if candidates < (1 if allow_empty else 2):
        return Degradation.NOOP_EMPTY_INPUT, "There are fewer than two candidates to rerank."
    if chat is None:
        return Degradation.SKIPPED_NO_CHAT_FN, "No model was given, so the input order is kept."
    if not query.strip():
        return Degradation.NOOP_EMPTY_INPUT, "The query is empty, so there is nothing to rank by."
    return None


def _without_echo(reply: str, request: Request) -> str:
    """The reply less what it repeats of the request, whose examples and candidates may hold arrays."""
    asked = next(m["content"] for m in reversed(request.messages) if request.lines[0] in m["content"])
    reply = reply.rpartition(asked.strip())[2]
    # Whatever a repeated candidate holds, the parser is to see a plain echo.
    echoes = dict.fromkeys(request.lines, "[0] echo")
    return "\n".join(echoes.get(line.strip(), line) for line in reply.split("\n"))


def _parse_advice(reply: str) -> str:
    said = f"held no ranking: {one_line(reply, MAX_QUOTED_CHARS)!r}" if reply.strip() else "held no text"
    return (
        f"The model's reply {said}. If the model reasons first, raise its max_tokens or turn reasoning off; "
        "otherwise use a stronger model or another prompt."
    )
