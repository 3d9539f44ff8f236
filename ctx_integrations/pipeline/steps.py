"""Logic that waits for a store or a model, written once for sync and async callers.

The logic is a generator. It yields a `Call` wherever it would wait, and is sent the result or thrown the
error. `run` makes each call directly. `arun` awaits each call's async form, and runs the logic between two
calls on a thread, so the event loop stays free and no thread is held while a model answers.

The logic must not hold a lock across a `yield`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

R = TypeVar("R")


@dataclass(frozen=True)
class Call:
    """One wait, in both of its forms."""

    blocking: Callable[[], Any]
    awaitable: Callable[[], Awaitable[Any]]


Steps = Generator[Call, Any, R]


@dataclass(frozen=True)
class _Done(Generic[R]):
    result: R


def call(
    blocking: Callable[..., R], awaitable: Callable[..., Awaitable[R]], /, *args: Any, **kwargs: Any
) -> Steps[R]:
    """The step that gives the arguments to whichever of the two functions suits the caller."""
    result: R = yield Call(partial(blocking, *args, **kwargs), partial(awaitable, *args, **kwargs))
    return result


def done(result: R) -> Steps[R]:
    """Steps that have nothing to wait for."""
    yield from ()
    return result


def run(steps: Steps[R]) -> R:
    step: Call | _Done[R] = _resume(steps.send, None)
    while isinstance(step, Call):
        try:
            answer = step.blocking()
        except BaseException as error:
            step = _resume(steps.throw, error)
        else:
            step = _resume(steps.send, answer)
    return step.result


async def arun(steps: Steps[R]) -> R:
    step: Call | _Done[R] = await asyncio.to_thread(_resume, steps.send, None)
    while isinstance(step, Call):
        try:
            answer = await step.awaitable()
        except Exception as error:
            step = await asyncio.to_thread(_resume, steps.throw, error)
        except BaseException:
            steps.close()
            raise
        else:
            step = await asyncio.to_thread(_resume, steps.send, answer)
    return step.result


def _resume(resume: Callable[[Any], Call], value: Any) -> Call | _Done[Any]:
    # StopIteration cannot travel through a future.
    try:
        return resume(value)
    except StopIteration as end:
        return _Done(end.value)
