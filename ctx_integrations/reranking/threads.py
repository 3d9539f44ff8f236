"""Run a blocking chat call on a thread that can be left behind.

Python cannot abort a blocked call. Its thread is a daemon, so the interpreter still exits, and the threads
left behind are counted, so a model that hangs cannot use up the process.
"""

import contextvars
import os
import threading
from collections import Counter
from concurrent.futures import Future
from functools import partial
from typing import Any

from .reply import AsyncChat, Messages

# The lower limit keeps one hung model from turning off the rerank of another.
MAX_ABANDONED_PER_MODEL = 32
MAX_ABANDONED = 128


class BacklogError(Exception):
    """Too many earlier calls are still running past their deadline."""


class _Backlog:
    """The calls that were given up and are still running, counted by model."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._running: Counter[int] = Counter()

    def check(self, model: int) -> None:
        with self._lock:
            own, total = self._running[model], self._running.total()
        if own >= MAX_ABANDONED_PER_MODEL or total >= MAX_ABANDONED:
            raise BacklogError(f"{total} earlier calls are still running past their deadline")

    def change(self, model: int, by: int) -> None:
        with self._lock:
            # In-place addition also drops the models whose count is back at zero.
            self._running += Counter({model: by})


_backlog = _Backlog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_backlog.reset)


class ThreadCall:
    """`chat(messages)`, started on a thread of its own. `future` gets its result or its error."""

    def __init__(self, chat: AsyncChat, messages: Messages) -> None:
        self._model = _model_of(chat)
        _backlog.check(self._model)
        self.future: Future[Any] = Future()
        self.future.set_running_or_notify_cancel()
        # Both frameworks find the parent of a traced call in context variables.
        context = contextvars.copy_context()
        threading.Thread(
            target=context.run, args=(self._run, chat, messages), name="ctx-rerank", daemon=True
        ).start()

    def _run(self, chat: AsyncChat, messages: Messages) -> None:
        try:
            self.future.set_result(chat(messages))
        except StopIteration:
            # An asyncio future refuses this one error, and would never complete.
            self.future.set_exception(RuntimeError("chat raised StopIteration"))
        except BaseException as error:
            self.future.set_exception(error)

    def abandon(self) -> None:
        """Stop caring for the result. The call counts against the limits until it ends."""
        if not self.future.done():
            _backlog.change(self._model, +1)
            self.future.add_done_callback(lambda _: _backlog.change(self._model, -1))


def _model_of(chat: AsyncChat) -> int:
    """An identity that lasts, since partials, bound methods and lambdas are made anew for each request."""
    if isinstance(chat, partial):
        return id(chat.args[0]) if chat.args else _model_of(chat.func)
    return id(getattr(chat, "__self__", getattr(chat, "__code__", chat)))
