"""Locks that a forked child can take. A plain one stays held there for ever, by a thread that is gone."""

import os
import threading
from weakref import WeakSet


class Lock:
    """With `fork_waits`, a fork waits until the lock is free, so that what it guards is copied whole.

    Whoever holds such a lock must not make or take another `Lock`.
    """

    def __init__(self, *, fork_waits: bool = False) -> None:
        self._lock = threading.Lock()
        self._fork_waits = fork_waits
        with _registering:
            _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


_locks: WeakSet[Lock] = WeakSet()
_registering = threading.Lock()
_held_for_fork: list[Lock] = []


def _before_fork() -> None:
    _registering.acquire()
    for lock in list(_locks):
        if lock._fork_waits:
            lock._lock.acquire()
            _held_for_fork.append(lock)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop()._lock.release()
    _registering.release()


def _after_fork_in_child() -> None:
    _after_fork()
    for lock in _locks:
        lock._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
