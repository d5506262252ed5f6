"""Compares a node with Triton Inference Server, for service_bench.py.

Each load first tries Triton with every protocol and number of model instances, and keeps the
quickest. Its requests are encoded before the clock starts, and each client is a process, so that
the clients do not bound it. Its answers must agree with the node's in every run.
"""

import itertools
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from threading import Barrier
from typing import NamedTuple

import numpy as np

import reticle
from harness import compare, median_ms, medians
from inputs import RETICLES, SIDE, Array, counts, floats
from programs import Programs, Server
from triton_requests import CLIENTS, SAMPLES, Header, Kind
from triton_service import CORES, INSTANCE_COUNTS, PROTOCOLS, Triton, serve

FRAME_SIDE = 512
# A client repeats four frames, whose scans start at these reticles, so that none wraps around.
FIRSTS = 0, 40, 20, 60
POINTS = np.array([1000003 * frame % FRAME_SIDE**2 for frame in range(len(FIRSTS))], np.int32)
TRIAL_SECONDS, WARM_UP_SECONDS = 0.4, 0.2
RTOL = 1e-4


class Setting(NamedTuple):
    protocol: str
    instances: int

    def __str__(self) -> str:
        return f"{self.protocol}, {self.instances} of the model"

    def header(self, kind: Kind, **fields: int) -> bytes:
        return Header(kind, CORES // self.instances, **fields).pack()


SETTINGS = [Setting(*each) for each in itertools.product(PROTOCOLS, INSTANCE_COUNTS)]


@cache
def scenes(update: str) -> Array:
    images = np.random.default_rng(1).random((len(FIRSTS), FRAME_SIDE, FRAME_SIDE), np.float32)
    if update == "point":
        images[1:] = images[0]
        for image, place in zip(images, POINTS, strict=True):
            image.flat[place] = 1e4  # It is so bright that a stale point would fail the check.
    return images


def frame_request(setting: Setting, update: str, client: int, frame: int) -> bytes:
    scene: Array = scenes(update)[frame]
    header = partial(setting.header, client=client, first=FIRSTS[frame])
    if update == "changing":
        return header(Kind.SCENE) + scene.tobytes()
    places: Array = POINTS[[frame - 1, frame]]
    return header(Kind.POINTS) + places.tobytes() + scene.take(places).tobytes()


def closed_loop(
    triton: Triton,
    setting: Setting,
    update: str,
    expected: Array,
    duration: float,
    together: Barrier,
    client: int,
) -> float:
    """Runs one client, and returns its frames a second."""
    with triton.connect(setting.protocol, client % setting.instances) as encode:
        calls = [encode(frame_request(setting, update, client, at)) for at in range(len(FIRSTS))]
        encode(setting.header(Kind.SCENE, client=client) + scenes(update)[-1].tobytes())()
        together.wait(60)
        start = time.monotonic() + WARM_UP_SECONDS
        answers, times = [], [0.0]
        for call in itertools.cycle(calls):
            answers.append(call())
            times.append(time.monotonic())
            if times[-1] > start + duration:
                break
        together.wait(60)
    np.testing.assert_allclose(answers, np.resize(expected, np.shape(answers)), rtol=RTOL)
    # As in `reticle load`, the answers after the warm-up count, and the last of them ends the time.
    return sum(moment > start for moment in times) / (times[-1] - start)


def frames(programs: Programs, node: Server, triton: Triton, reticles: Array) -> None:
    context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
    with (
        context.Manager() as manager,
        ProcessPoolExecutor(CLIENTS, context) as processes,
        reticle.Client(node.address) as client,
        client.open((FRAME_SIDE, FRAME_SIDE), np.float32) as session,
    ):
        wheel = session.attach(reticles)

        def theirs(update: str, clients: int, duration: float, setting: Setting) -> float:
            pairs = zip(scenes(update), FIRSTS, strict=True)
            expected = np.array([session.process(s, wheel.spin(at, SAMPLES)) for s, at in pairs])
            together = manager.Barrier(clients)
            run = partial(closed_loop, triton, setting, update, expected, duration, together)
            return sum(processes.map(run, range(clients)))

        def ours(update: str, clients: int) -> float:
            flags = f"--clients {clients} --update {update}"
            flags += " --rectangles" if update == "point" else ""
            return float(programs.load(node, flags)()["frames_per_second"])

        theirs("changing", CLIENTS, 0, SETTINGS[-1])  # This starts the clients and the device.
        for update, clients in itertools.product(("changing", "point"), (1, CLIENTS)):
            settings = [setting for setting in SETTINGS if setting.instances <= clients]
            best = max(settings, key=partial(theirs, update, clients, TRIAL_SECONDS))
            rates = medians(
                partial(ours, update, clients),
                partial(theirs, update, clients, programs.seconds, best),
                rounds=programs.rounds,
            )
            compare(f"{clients} at once, {update}, frames/s", rates[0], "Triton", rates[1])
            print(f"  Triton's best: {best}", flush=True)


@contextmanager
def stack_sender(
    triton: Triton, stack: Array, masks: int, setting: Setting, block: int
) -> Iterator[Callable[[], Array]]:
    """Yields a job that sends the stack in blocks, on two connections for each instance."""
    header, lanes = setting.header(Kind.STACK, set=masks), 2 * setting.instances
    with ExitStack() as connections, ThreadPoolExecutor(lanes) as threads:
        encoders = [
            connections.enter_context(triton.connect(setting.protocol, lane % setting.instances))
            for lane in range(lanes)
        ]
        calls = [
            encode(header + stack[first : first + block].tobytes())
            for encode, first in zip(itertools.cycle(encoders), range(0, len(stack), block))
        ]

        def run_lane(lane: int) -> list[Array]:
            return [call() for call in calls[lane::lanes]]

        def send() -> Array:
            answers = list(threads.map(run_lane, range(lanes)))
            blocks = [answers[at % lanes][at // lanes] for at in range(len(calls))]
            return np.concatenate(blocks).reshape(len(stack), -1)

        yield send


def stacks(
    programs: Programs, node: Server, triton: Triton, stack: Array, masks: Array, index: int
) -> None:
    with reticle.Client(node.address) as client, client.open((SIDE, SIDE), np.uint16) as session:
        ours = partial(session.process_stack, stack, session.attach(masks).spin())
        expected = ours()

        def trial(way: tuple[Setting, int]) -> float:
            with stack_sender(triton, stack, index, *way) as send:
                np.testing.assert_allclose(send(), expected, rtol=RTOL)
                return min(median_ms(send, send, rounds=1))

        setting, block = min(itertools.product(SETTINGS, (16, 64, 256, 1024)), key=trial)
        with stack_sender(triton, stack, index, setting, block) as send:
            times = median_ms(ours, send, rounds=3 * programs.rounds)
    rates = [1e3 * len(stack) / ms for ms in times]
    name = f"a stack of {len(stack):,} frames, {len(masks):,} masks, frames/s"
    compare(name, rates[0], "Triton", rates[1])
    print(f"  Triton's best: {setting}, blocks of {block}", flush=True)


def run(programs: Programs) -> None:
    reticles, few, many = floats(RETICLES, FRAME_SIDE), floats(8), floats(1024)
    with programs.node() as node, serve(reticles, few, many) as triton:
        frames(programs, node, triton, reticles)
        stacks(programs, node, triton, counts(4000), few, 1)
        stacks(programs, node, triton, counts(1024), many, 2)
