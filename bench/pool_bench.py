"""A pool of nodes on loopback, beside what its members do alone. It needs the wheel.

Each CPU node has cores of its own if the host has enough, and the clients have the rest. --scale
multiplies the length of every stack and job, for a trial on a small host. --gbits limits the link
of the part `distant`.
"""

import itertools
import math
import os
import random
import socket
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import reticle
from harness import (
    Job,
    at_least,
    at_most,
    command_line,
    compare,
    median_ms,
    medians,
    report,
    seconds,
)
from inputs import SCENES, SIDE, Array, floats
from programs import Programs, Server, finish, start_script
from workloads import ClosedLoop, Stack, check_bits, heavy_loop, moving_point, spin_loop

CORES = sorted(os.sched_getaffinity(0))
LOCAL = "local:"


@dataclass(frozen=True)
class Bench(Programs):
    scale: float = 1
    gbits: float = math.inf

    def stack(self, frames: int, masks: int) -> Stack:
        return Stack(math.ceil(frames * self.scale), masks)

    def cpu_node(self, threads: int, listen: str = "127.0.0.1:0") -> Server:
        return replace(self, backend="cpu").node(f"--threads {threads}", listen)

    @contextmanager
    def cpu_nodes(self, *threads: int) -> Iterator[list[Server]]:
        """Starts a node for each count of threads, and keeps the caller off their cores."""
        with ExitStack() as stack:
            *theirs, rest = share_cores(*threads)
            nodes = []
            for count, cores in zip(threads, theirs, strict=True):
                with on_cores(cores):
                    nodes.append(stack.enter_context(self.cpu_node(count)))
            with on_cores(rest):
                yield nodes


def share_cores(*counts: int) -> list[list[int]]:
    """Returns cores for each count, and then the rest. On a small host, each gets them all."""
    if sum(counts) >= len(CORES):
        return [CORES] * (len(counts) + 1)
    ends = [0, *itertools.accumulate(counts), len(CORES)]
    return [CORES[first:last] for first, last in itertools.pairwise(ends)]


@contextmanager
def on_cores(cores: list[int]) -> Iterator[None]:
    """Confines this thread, and the threads and processes that it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def slowed(node: Server) -> Server:
    return start_script("throttle.py", node.process.pid)


def target_of(nodes: list[Server]) -> str:
    return ",".join(node.address for node in nodes)


def frames_on(session: reticle.Session, nodes: list[Server]) -> list[int]:
    """Returns how many of the session's frames each node has answered."""
    answered = session.status.frames_on
    return [answered.get(node.address, 0) for node in nodes]


def scaling(bench: Bench) -> None:
    """Four nodes share one stack."""
    work = bench.stack(4096, 1024)
    with (
        bench.cpu_nodes(2, 2, 2, 2) as nodes,
        reticle.Client(target_of(nodes)) as pool,
        reticle.Client(nodes[0].address) as one,
    ):
        sessions = work.open(pool), work.open(one)
        for way, jobs in (
            ("session", [work.by_session(session) for session in sessions]),
            ("apply", [work.by_apply(client) for client in (pool, one)]),
        ):
            ours, peer = (
                1e3 * len(work.frames) / ms for ms in median_ms(*jobs, rounds=bench.rounds)
            )
            compare(f"4 nodes: {work.name}, {way}, frames/s", ours, "one", peer, at_least(3.2))
        print(f"  the session's frames on each node: {frames_on(sessions[0], nodes)}")


def slow_node(bench: Bench) -> None:
    """Four nodes share one stack, and the first of them is ten times slower."""
    work = bench.stack(4096, 1024)
    with bench.cpu_nodes(2, 2, 2, 2) as nodes, slowed(nodes[0]):

        def rate(members: list[Server], count: int) -> float:
            with reticle.Client(target_of(members)) as client, work.open(client) as session:
                job, first = work.by_session(session, count), session.status.address
                figure = count / seconds(job)
                if len(members) > 1:
                    start = "the slow node" if first == nodes[0].address else "a quick node"
                    report(f"  from {start}, {frames_on(session, nodes)}, frames/s", figure)
            return figure

        # Alone, each node gets a part of the stack that takes it about as long as the pool takes.
        whole = len(work.frames)
        own = [
            statistics.median(rate([node], math.ceil(whole / part)) for _ in range(bench.rounds))
            for node, part in zip(nodes, (32, 4, 4, 4), strict=True)
        ]
        print(f"  each node alone, frames/s: {[round(figure) for figure in own]}")
        pooled = [rate(nodes, whole) for _ in range(2 * bench.rounds)]
    for name, figure in ("median", statistics.median(pooled)), ("worst round", min(pooled)):
        name = f"4 nodes, one slow: {name}, frames/s"
        compare(name, figure, "their sum", sum(own), at_least(0.85))


def local(bench: Bench) -> None:
    """Compares a node and the caller's own cores, as one pool, with the better of the two."""
    loops = {
        "128², point": spin_loop(moving_point(128)),
        "512², changing": spin_loop(floats(SCENES, 512)),
    }
    stacks = bench.stack(4000, 8), bench.stack(1024, 1024)

    def show(name: str, jobs: list[Job]) -> None:
        # The node grows cold while this process computes, so each round first warms it.
        _, both, remote, here = median_ms(jobs[1], *jobs, duration=0.03, rounds=4 * bench.rounds)
        better = "the node" if remote < here else "in place"
        compare(f"{name}, ms", both, better, min(remote, here), at_most(1.15))

    with bench.node() as node:
        for threads in 1, len(CORES):
            with (
                reticle.Client(f"{node.address},{LOCAL}", backend="cpu", threads=threads) as pool,
                reticle.Client(node.address) as remote,
                reticle.Client(backend="cpu", threads=threads) as here,
            ):
                clients, prefix = (pool, remote, here), f"node and {threads} local"
                works: dict[str, ClosedLoop | Stack] = {**loops, **{s.name: s for s in stacks}}
                for name, work in works.items():
                    with ExitStack() as stack:
                        sessions = [stack.enter_context(work.open(client)) for client in clients]
                        show(f"{prefix}: {name}", [work.by_session(each) for each in sessions])
                        print(f"  frames on {sessions[0].status.frames_on}")
                    if isinstance(work, Stack):
                        show(f"{prefix}: {name}, apply", [work.by_apply(each) for each in clients])


def joining(bench: Bench) -> None:
    """One node has 64 busy clients, and a second starts."""
    clients, patience, watch = 64, 30 * bench.scale, 10 * bench.scale
    with bench.cpu_nodes(2, 2) as (first, absent):
        absent.process.kill()  # It was started only to find a free port.
        absent.process.wait()
        flags = f"--clients {clients} --size 128 --update point --duration {2 + patience + watch}"
        load = bench.start_load(target_of([first, absent]), flags)
        first.await_metric("reticle_sessions", lambda sessions: sessions >= clients)
        time.sleep(1)
        with on_cores(share_cores(2, 2)[1]):
            second = bench.cpu_node(2, absent.address)
        with second:

            def both(metric: str) -> list[float]:
                return [node.metric(metric) for node in (first, second)]

            began, taken = time.monotonic(), math.inf
            while taken == math.inf and time.monotonic() < began + patience:
                time.sleep(0.1)
                if max(sessions := both("reticle_sessions")) <= 0.6 * sum(sessions):
                    taken = time.monotonic() - began
            opened = sum(both("reticle_sessions_opened_total"))
            time.sleep(watch)
            moves = sum(both("reticle_sessions_opened_total")) - opened
            sessions = both("reticle_sessions")
            finish(load)
    report("a second node starts: s until neither has over 60%", taken, at_most(30))
    report(f"  sessions that move in the next {watch:g} s", moves)
    report("  the larger share after that", max(sessions) / sum(sessions), at_most(0.6))


def run_jobs(bench: Bench, name: str, nodes: list[Server]) -> None:
    """Runs 45 equal jobs, which the nodes could end in 10 s at the rates that they have alone."""
    work, count = heavy_loop(), 45

    def answer_times(node: Server, end: float) -> list[float]:
        with reticle.Client(node.address) as client, work.open(client) as session:
            send, times = work.by_session(session), [0.0]
            while times[-1] < end:
                send()
                times.append(time.monotonic())
            return times

    def own_rate(node: Server) -> float:
        start = time.monotonic() + 0.3  # The sessions have opened by then.
        runs = threads.map(answer_times, [node] * (count // 3), itertools.repeat(start + 1))
        return sum(start <= moment < start + 1 for times in runs for moment in times)

    def job(frames: int) -> list[int]:
        with reticle.Client(target_of(nodes)) as client, work.open(client) as session:
            seconds(work.by_session(session), frames)
            return frames_on(session, nodes)

    with ThreadPoolExecutor(count) as threads:
        own = [own_rate(node) for node in nodes]
        frames = math.ceil(10 * bench.scale * sum(own) / count)
        began = time.monotonic()
        placed = list(threads.map(job, [frames] * count))
        taken = time.monotonic() - began
    ideal = count * frames / sum(own)
    compare(f"45 jobs, {name}: s until the last ends", taken, "ideal", ideal, at_most(1.25))
    answered = [sum(column) for column in zip(*placed, strict=True)]
    print(f"  each node alone, frames/s: {own}; frames on each: {answered}")


def jobs(bench: Bench) -> None:
    """Equal jobs start together on three nodes, of which the first is much slower."""
    with bench.cpu_nodes(2, 2, 2) as nodes, slowed(nodes[0]):
        run_jobs(bench, "one node of 3 mostly stopped", nodes)
    if (most := min(10, (len(CORES) - 3) // 2)) > 1:
        with bench.cpu_nodes(1, most, most) as nodes:
            run_jobs(bench, f"nodes of 1, {most} and {most} threads", nodes)


def distant(bench: Bench) -> None:
    """Sends stacks and sets through a relay, beside plain TCP with the same bytes."""
    stacks = bench.stack(4000, 8), bench.stack(16000, 8)
    masks, scene = floats(math.ceil(1024 * bench.scale)), stacks[0].frames[0]

    def by_tcp(connection: socket.socket, pixels: Array) -> None:
        connection.sendall(pixels.nbytes.to_bytes(8, "little"))
        connection.sendall(pixels.data)
        if not connection.recv(1):
            raise ConnectionError("the sink has gone")

    def upload(session: reticle.Session) -> float:
        masks[0, 0, 0] += 1  # The node has yet to see this set.
        fresh = reticle.ReticleSet.from_array(masks)
        expected = reticle.Client(backend="cpu").apply(scene, fresh)
        _ = fresh.digest  # It is computed before the clock starts.
        taken = seconds(lambda: session.attach(fresh))
        check_bits(session.process(scene, fresh), expected)
        return taken

    with bench.node() as node, start_script("long_link.py", "sink") as sink:
        for trip_ms in 0, 40:
            link = trip_ms / 2e3, bench.gbits
            with (
                start_script("long_link.py", "relay", node.address, *link) as to_node,
                start_script("long_link.py", "relay", sink.address, *link) as to_sink,
                socket.create_connection(("127.0.0.1", int(to_sink.address.split(":")[1]))) as tcp,
                reticle.Client(to_node.address) as client,
                client.open((SIDE, SIDE), scene.dtype) as session,
            ):
                tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                rows: list[tuple[str, Array, Job]] = [
                    (work.name, work.frames, partial(seconds, work.by_session(session)))
                    for work in stacks
                ]
                rows.append((f"uploading {len(masks):,} masks", masks, partial(upload, session)))
                for name, pixels, measure in rows:
                    plain = partial(seconds, partial(by_tcp, tcp, pixels))
                    times = medians(measure, plain, rounds=bench.rounds)
                    ours, peer = (pixels.nbytes / 1e6 / taken for taken in times)
                    target = at_least(0.7) if trip_ms and pixels is not masks else None
                    compare(f"{trip_ms} ms round trip: {name}, MB/s", ours, "TCP", peer, target)


def crowd(bench: Bench) -> None:
    """Sixteen clients send stacks at once, to the whole pool or each to one node."""
    work, clients, repeats = bench.stack(1024, 256), 16, 2

    def send(target: str) -> None:
        with reticle.Client(target) as client, work.open(client) as session:
            seconds(work.by_session(session), repeats)

    with bench.cpu_nodes(2, 2, 2, 2) as nodes, ThreadPoolExecutor(clients) as threads:

        def rate(targets: list[str]) -> float:
            taken = seconds(lambda: list(threads.map(send, targets)))
            return clients * repeats * len(work.frames) / taken

        addresses, draws = [node.address for node in nodes], random.Random(1)
        pooled, spread, shuffled = medians(
            partial(rate, [target_of(nodes)] * clients),
            partial(rate, addresses * (clients // len(nodes))),
            lambda: rate(draws.choices(addresses, k=clients)),
            rounds=bench.rounds,
        )
    name = "16 clients with stacks, each given 4 nodes, frames/s"
    compare(name, pooled, "one each, evenly", spread, at_least(0.95))
    compare(name, pooled, "one each, at random", shuffled, at_least(1))


if __name__ == "__main__":
    parts = [scaling, slow_node, local, joining, jobs, distant, crowd]
    options = command_line(__doc__, parts, "programs", rounds=3, scale=1.0, gbits=math.inf)
    for part in options.parts:
        part(
            Bench(options.programs, rounds=options.rounds, scale=options.scale, gbits=options.gbits)
        )
