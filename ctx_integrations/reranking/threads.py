"""Run a blocking call to a model on a thread that can be left behind.

Python cannot abort a blocked call. Its thread is a daemon, so the interpreter still exits, and the threads
left behind are counted, so a model that hangs cannot use up the process.
"""

import contextvars
import os
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import Any, TypeVar

R = TypeVar("R")

# The lower limit keeps one hung model from turning off the rerank of another.
MAX_ABANDONED_PER_MODEL = 32
MAX_ABANDONED = 128
# A function may hold itself, so the search for its model stops this many functions deep.
_MAX_WRAPPERS = 3


class BacklogError(Exception):
    """Too many earlier calls are still running past their deadline."""


class ModelCall(partial[R]):
    """A `partial` whose first argument is the model. Its other arguments may differ with each request."""


class _Backlog:
    """The calls that were given up and are still running, counted by model."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._running: Counter[Hashable] = Counter()

    def check(self, model: Hashable) -> None:
        with self._lock:
            own, total = self._running[model], self._running.total()
        if own >= MAX_ABANDONED_PER_MODEL or total >= MAX_ABANDONED:
            raise BacklogError(f"{total} earlier calls are still running past their deadline")

    def change(self, model: Hashable, by: int) -> None:
        with self._lock:
            # In-place addition also drops the models whose count is back at zero.
            self._running += Counter({model: by})


_backlog = _Backlog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_backlog.reset)


class ThreadCall:
    """`function(*arguments)`, started on a thread of its own. `future` gets its result or its error.

    The call counts against the limit of `model`, or else of the model that `function` is made from.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any, model: object = None) -> None:
        self._model = _identity(function if model is None else model)
        _backlog.check(self._model)
        self.future = start_thread(partial(function, *arguments), name="ctx-rerank")

    def abandon(self) -> None:
        """Stop caring for the result. The call counts against the limits until it ends."""
        if not self.future.done():
            _backlog.change(self._model, +1)
            self.future.add_done_callback(lambda _: _backlog.change(self._model, -1))


def start_thread(work: Callable[[], R], *, name: str) -> Future[R]:
    """Run `work` on a new daemon thread."""
    future: Future[R] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration:
            # An asyncio future refuses this one error, and would never complete.
            future.set_exception(RuntimeError("the call raised StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    # Both frameworks find the parent of a traced call in context variables.
    threading.Thread(target=contextvars.copy_context().run, args=(run,), name=name, daemon=True).start()
    return future


def _identity(model: object, depth: int = 0) -> Hashable:
    """The same for two functions that run the same code on the same objects.

    Partials, bound methods and lambdas are often made anew for each request, so their `id` does not last.
    Their code alone is not enough either: two functions from one factory share it, and call two models.
    """
    parts: list[object] = []
    if isinstance(model, ModelCall):
        return id(model.args[0])
    if isinstance(model, MethodType):
        parts = [model.__self__, model.__func__]
    elif isinstance(model, partial):
        parts = [model.func, *model.args, *model.keywords.values()]
    elif isinstance(model, FunctionType):
        parts = [model.__code__, *(model.__defaults__ or ()), *(model.__kwdefaults__ or {}).values()]
        for cell in model.__closure__ or ():
            with suppress(ValueError):  # A variable that has no value yet.
                parts.append(cell.cell_contents)
    if parts and depth < _MAX_WRAPPERS:
        return tuple(_identity(part, depth + 1) for part in parts)
    return model if isinstance(model, str) else id(model)
