"""Tells objects that they are now copies in a forked child, which has none of their threads."""

import os
import weakref
from typing import Protocol

USE_SPAWN = 'start processes with multiprocessing.get_context("spawn")'


class Inheritable(Protocol):
    def _after_fork(self) -> None:
        """Runs in the child, before `fork` returns there. It must not wait for anything."""


_watchers: weakref.WeakSet[Inheritable] = weakref.WeakSet()
_importer = os.getpid()


def notify_after_fork(watcher: Inheritable) -> None:
    _watchers.add(watcher)


def is_forked_child() -> bool:
    """Whether this process was forked from one that had imported the package."""
    return os.getpid() != _importer


def _notify_all() -> None:
    for watcher in list(_watchers):
        watcher._after_fork()


os.register_at_fork(after_in_child=_notify_all)
