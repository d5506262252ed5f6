"""The timing, the reporting and the command line that every Python benchmark uses.

A figure is printed beside its peer's, with the target if it has one. A missed target is printed
as MISSED and does not fail the program, but a wrong answer does.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

# How many rounds a median is taken of, where a benchmark has no --rounds for it.
ROUNDS = int(os.getenv("BENCH_ROUNDS", "9"))

T = TypeVar("T")
Job = Callable[[], Any]
# A target takes a figure, and returns the verdict on it in words.
Target = Callable[[float], str]


def seconds(job: Job, calls: int = 1, duration: float = 0) -> float:
    """Returns the mean time of a call, making `calls` at a time until `duration` has passed."""
    made, taken, began = 0, 0.0, time.perf_counter()
    while made == 0 or taken < duration:
        for _ in range(calls):
            job()
        made, taken = made + calls, time.perf_counter() - began
    return taken / made


def in_turn(*contenders: Callable[[], T], rounds: int) -> list[list[T]]:
    """Returns each contender's results. They take turns, so that a host's noise hits all alike."""
    results = [[contender() for contender in contenders] for _ in range(rounds)]
    return [list(column) for column in zip(*results, strict=True)]


def medians(*measures: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    return [statistics.median(figures) for figures in in_turn(*measures, rounds=rounds)]


def median_ms(*jobs: Job, calls: int = 1, duration: float = 0, rounds: int = ROUNDS) -> list[float]:
    timers = (partial(seconds, job, calls, duration) for job in jobs)
    return [1e3 * taken for taken in medians(*timers, rounds=rounds)]


def fastest(jobs: list[Job]) -> int:
    """Returns the index of the job that takes the least time."""
    times = median_ms(*jobs, rounds=3)
    return times.index(min(times))


def _verdict(goal: str, met: bool) -> str:
    return f"   target {goal}: {'met' if met else 'MISSED'}"


def at_most(limit: float) -> Target:
    return lambda value: _verdict(f"{limit:.4g} or less", value <= limit)


def at_least(limit: float) -> Target:
    return lambda value: _verdict(f"{limit:.4g} or more", value >= limit)


def under(limit: float) -> Target:
    return lambda value: _verdict(f"under {limit:.4g}", value < limit)


def _figure(value: float) -> str:
    return f"{value:10,.0f}" if value >= 1000 else f"{value:10.4g}"


def report(name: str, value: float, target: Target | None = None) -> None:
    print(f"{name:62}{_figure(value)}{target(value) if target else ''}", flush=True)


def compare(
    name: str, ours: float, peer_name: str, peer: float, target: Target | None = None
) -> None:
    """Prints two figures and their ratio, to which the target applies."""
    ratio = f"x {ours / peer:.3g}{target(ours / peer) if target else ''}"
    print(f"{name:62}{_figure(ours)}   {peer_name:22}{_figure(peer)}   {ratio}", flush=True)


def race(
    name: str,
    ours: Job,
    peer_name: str,
    peer: Job,
    target: Target | None = None,
    *,
    calls: int = 1,
    duration: float = 0,
    rtol: float = 1e-3,
) -> None:
    """Checks that two jobs give the same radiances, and then compares their times."""
    import numpy as np  # The service's benchmarks use this module without NumPy.

    for _ in range(calls):
        np.testing.assert_allclose(peer(), ours(), rtol=rtol)
    our_ms, peer_ms = median_ms(ours, peer, calls=calls, duration=duration)
    compare(f"{name}, ms", our_ms, peer_name, peer_ms, target)


def command_line(
    usage: str, parts: Sequence[Callable[..., None]], *folders: str, **flags: float | str
) -> argparse.Namespace:
    """Parses the named folders, the parts to run, and a flag for each keyword, with its default."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in folders:
        parser.add_argument(name, type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(named)}; all by default")
    for name, default in flags.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"[{default}]")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(named):
        parser.error(f"there is no part {unknown.pop()}")
    options.parts = [named[name] for name in options.parts or named]
    os.environ.pop("RETICLE_TARGET", None)  # Each benchmark chooses where it computes.
    return options
