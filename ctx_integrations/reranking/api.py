"""`rerank` and `arerank`: each drives a `Job` under one deadline, and holds no other logic."""

import asyncio
import inspect
import threading
import time
from collections.abc import Iterable
from concurrent import futures
from typing import Any

from ..passage import Passage
from .job import Job, Options, Request
from .outcome import Reranked
from .prompt import Template
from .reply import AsyncChat, Chat, Messages
from .threads import BacklogError, ThreadCall

MAX_PARALLEL_CALLS = 4
# Choosing excerpts from more text than this takes long enough to stall an event loop.
_MAX_CHARS_ON_LOOP = 50_000
# The loop holds tasks weakly, and one that is slow to honour its cancellation must still get to finish.
_cancelled: set[asyncio.Task[Any]] = set()


def rerank(
    passages: Iterable[Passage],
    query: str,
    *,
    chat: Chat | None = None,
    top_n: int | None = 5,
    max_candidates: int = 10,
    timeout: float = 5.0,
    strict: bool = False,
    prompt: Template | None = None,
    allow_empty: bool = False,
) -> Reranked:
    """Let a model order the first `max_candidates` passages, and return the best `top_n` (`None`: all).

    `chat` takes a list of `{"role", "content"}` messages and returns the reply's text or a `ChatReply`.
    If it fails, gives no ranking or takes over `timeout` seconds in all, the input order comes back with
    a logged warning, or `RerankError` is raised if `strict`. A call past the deadline cannot be aborted
    and may still be billed. `prompt` is described at `render_prompt`.

    With `allow_empty`, the model may answer `[]` to say that no passage is relevant. The result is then
    empty, and its outcome is `nothing-relevant`. Without it, such a reply is a fallback like any other.
    """
    job = Job(passages, query, chat, Options(top_n, max_candidates, timeout, strict, prompt, allow_empty))
    if _is_async(chat):
        raise _needs_arerank()
    job.prepare()
    deadline = time.monotonic() + min(timeout, threading.TIMEOUT_MAX / 2)
    calls: dict[futures.Future[Any], tuple[Request, ThreadCall]] = {}
    try:
        while chat is not None and not job.finished:
            while len(calls) < MAX_PARALLEL_CALLS and (request := job.next_request()):
                call = _start(job, chat, request)
                calls[call.future] = request, call
            done, _ = futures.wait(calls, deadline - time.monotonic(), futures.FIRST_COMPLETED)
            for future in done:
                _report(job, calls.pop(future)[0], future)
            if not job.finished and time.monotonic() >= deadline:
                job.timed_out()
    except BacklogError as error:
        job.failed(error)
    finally:
        for _, call in calls.values():
            call.abandon()
    return job.result()


async def arerank(
    passages: Iterable[Passage],
    query: str,
    *,
    chat: AsyncChat | None = None,
    top_n: int | None = 5,
    max_candidates: int = 10,
    timeout: float = 5.0,
    strict: bool = False,
    prompt: Template | None = None,
    allow_empty: bool = False,
) -> Reranked:
    """`rerank` for async code. An async `chat` is cancelled at the deadline; a sync one runs on a thread."""
    job = Job(passages, query, chat, Options(top_n, max_candidates, timeout, strict, prompt, allow_empty))
    if job.chars_to_read > _MAX_CHARS_ON_LOOP:
        await asyncio.to_thread(job.prepare)
    else:
        job.prepare()
    deadline = time.monotonic() + timeout
    calls: dict[asyncio.Task[Any], Request] = {}
    try:
        while chat is not None and not job.finished:
            while len(calls) < MAX_PARALLEL_CALLS and (request := job.next_request()):
                calls[asyncio.create_task(_call(job, chat, request))] = request
            # Unlike wait_for, this does not wait for a call that ignores its cancellation.
            done, _ = await asyncio.wait(
                calls, timeout=deadline - time.monotonic(), return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                _report(job, calls.pop(task), task)
            if not job.finished and time.monotonic() >= deadline:
                job.timed_out()
    finally:
        for task in calls:
            task.cancel()
            _cancelled.add(task)
            task.add_done_callback(_forget)
    if calls:
        await asyncio.sleep(0)  # The calls see their cancellation before the caller goes on.
    return job.result()


def _start(job: Job, chat: AsyncChat, request: Request) -> ThreadCall:
    call = ThreadCall(chat, _copy(request.messages))
    job.sent(request)
    return call


async def _call(job: Job, chat: AsyncChat, request: Request) -> object:
    if _is_async(chat):
        job.sent(request)
        returned = chat(_copy(request.messages))
    else:
        call = _start(job, chat, request)
        try:
            returned = await asyncio.wrap_future(call.future)
        finally:
            call.abandon()
    return await returned if inspect.isawaitable(returned) else returned


def _report(job: Job, request: Request, call: futures.Future[Any] | asyncio.Task[Any]) -> None:
    try:
        returned = call.result()
    except Exception as error:
        job.failed(error)
        return
    if inspect.iscoroutine(returned):
        returned.close()
        raise _needs_arerank()
    job.answered(request, returned)


def _forget(task: asyncio.Task[Any]) -> None:
    _cancelled.discard(task)
    if not task.cancelled():
        task.exception()  # Reading a late error keeps asyncio from logging it.


def _copy(messages: Messages) -> Messages:
    """`chat` may change what it is given, and the job reads the request again to spot an echo."""
    return [dict(message) for message in messages]


def _is_async(chat: object) -> bool:
    return inspect.iscoroutinefunction(chat) or inspect.iscoroutinefunction(type(chat).__call__)


def _needs_arerank() -> TypeError:
    return TypeError("chat is an async function: use arerank, or pass a sync one")
