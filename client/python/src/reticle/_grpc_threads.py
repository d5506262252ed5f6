"""The threads that call gRPC, and whether a forked child may call it too.

gRPC prepares for a fork only if no thread is inside it (doc/fork_support.md in its source), and an
open session always has one there. So a fork first waits for the calls that are ending. If any is
left, the child shares the parent's poller. Before grpcio 1.82 a child that then calls gRPC often
crashes, or breaks the parent's connections. With later releases it seldom crashes.
"""

import functools
import logging
import os
import re
import threading
import time
from collections.abc import Callable

import grpc

from ._fork import USE_SPAWN
from .errors import StateError

NAME = "reticle-grpc"
"""The start of the name of every such thread."""

_LEAST_RELEASE_THAT_SURVIVES = 1, 82
_MOST_WAIT_SECONDS = 1.0
_ADVICE = f"close the parent's sessions before the fork, or {USE_SPAWN}"


class CallThread(threading.Thread):
    """It holds one call, and outlives any other thread that serves that call."""

    def __init__(self, work: Callable[..., None], *arguments: object) -> None:
        super().__init__(target=work, args=arguments, name=NAME, daemon=True)
        self.is_ending = False


def keep_grpc_running() -> None:
    """Once its last channel closes, gRPC shuts down on a thread of its own. A fork just then leaves
    the child with a lock that nobody will release. So one channel, never connected, stays open."""
    _idle_channel(os.getpid())


@functools.cache
def _idle_channel(process: int) -> grpc.Channel:
    """Each process has its own, since gRPC closes those that a child inherits."""
    return grpc.insecure_channel("unix:idle", [("grpc.enable_channelz", 0)])


class _ForkState:
    def __init__(self) -> None:
        self._is_in_use = False  # As of the last fork.
        self._was_forked_in_use = False
        self._has_warned = False

    def before_fork(self) -> None:
        deadline = time.monotonic() + _MOST_WAIT_SECONDS
        threads = [thread for thread in threading.enumerate() if thread.name.startswith(NAME)]
        for thread in threads:
            if thread.is_alive() and (not isinstance(thread, CallThread) or thread.is_ending):
                thread.join(max(0, deadline - time.monotonic()))
        self._is_in_use = any(thread.is_alive() for thread in threads)

    def in_child(self) -> None:
        self._was_forked_in_use |= self._is_in_use

    def check_usable(self) -> None:
        if not self._was_forked_in_use:
            return
        fault = "this process was forked while its parent had a session open over gRPC"
        release = tuple(map(int, re.findall(r"\d+", grpc.__version__)[:2]))
        support = os.getenv("GRPC_ENABLE_FORK_SUPPORT", "1").lower()
        if release < _LEAST_RELEASE_THAT_SURVIVES or support in ("0", "f", "false", "n", "no"):
            raise StateError(f"{fault}, which gRPC does not survive here; {_ADVICE}")
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger("reticle").warning(
                "Reticle finds that %s, which gRPC does not always survive; %s", fault, _ADVICE
            )


_state = _ForkState()
os.register_at_fork(before=_state.before_fork, after_in_child=_state.in_child)
check_grpc_is_usable = _state.check_usable
