"""A study of many runs, and a stack larger than memory, on Dask's distributed scheduler.

pip install "dask[array,distributed]"
python examples/dask_study.py                                  # workers on this host, in place
python examples/dask_study.py --scheduler tcp://head:8786      # each worker in place
python examples/dask_study.py --scheduler tcp://head:8786 --target gpu1,gpu2  # all on a pool
python examples/dask_study.py --frames 4000000                 # a stack of 122 GiB

Dask runs a lost worker's tasks again elsewhere, and a radiance has the same bits wherever it is
computed, so the results are those of a plain loop.
"""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import dask.array as da
import distributed
import numpy as np
from numpy.typing import NDArray

import reticle

SIDE, STEPS, BLOCK_FRAMES = 128, 50, 256
SPEEDS = np.linspace(0.1, 1.2, 12)

y, x = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
radius = np.hypot(y, x)
WHEEL = reticle.Recipe((np.sin(6 * np.arctan2(-y, x)) > 0) & (radius < SIDE / 2), count=24)
DETECTORS = reticle.ReticleSet.from_array([radius < 16, np.exp(-(((radius - 40) / 8) ** 2))])


def simulate(speed: float, client: reticle.Client, wheel: reticle.Recipe) -> NDArray[np.float64]:
    """Returns the wheel's signal while a spot drifts outwards at `speed` pixels a step."""

    def scenes() -> Iterator[NDArray[np.float64]]:
        for step in range(STEPS):
            yield np.exp(-((x - speed * step) ** 2 + (y - 5) ** 2) / 18)

    # A Client and a Recipe travel to the worker. A session cannot, so each task opens its own.
    with client.open((SIDE, SIDE)) as session:
        return np.array(list(session.map(scenes(), session.attach(wheel))))


def run_study(cluster: distributed.Client, client: reticle.Client) -> NDArray[np.float64]:
    """Returns the signals of all the runs, as (runs, steps, reticles)."""
    runs = cluster.map(simulate, SPEEDS.tolist(), client=client, wheel=WHEEL)
    return np.array(cluster.gather(runs))


def recording(frames: int) -> Any:
    """Stands in for `da.from_zarr(path)` with noise, made a block at a time as workers need it."""
    shape, chunks = (frames, SIDE, SIDE), (BLOCK_FRAMES, SIDE, SIDE)
    return da.random.default_rng(0).integers(4096, size=shape, dtype=np.uint16, chunks=chunks)


def run_stack(cluster: distributed.Client, client: reticle.Client, stack: Any) -> NDArray[Any]:
    """Returns radiances of (frames, detectors). Each of the stack's chunks must be whole frames."""
    rows = stack.map_blocks(
        client.apply,
        DETECTORS,
        drop_axis=2,
        chunks=(stack.chunks[0], len(DETECTORS)),
        meta=np.empty((0, 0)),
    )
    return np.asarray(cluster.compute(rows).result())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scheduler", help="its address; by default, one is started on this host")
    parser.add_argument("--target", help="a pool; by default, each worker computes in place")
    parser.add_argument("--frames", type=int, default=4096, help="in the stack")
    arguments = parser.parse_args()

    with ExitStack() as to_close:
        scheduler = arguments.scheduler or to_close.enter_context(
            distributed.LocalCluster(host="127.0.0.1", dashboard_address=None)
        )
        cluster = to_close.enter_context(distributed.Client(scheduler))
        # Dask already runs a task on each core.
        client = to_close.enter_context(reticle.Client(arguments.target, threads=1))
        signals = run_study(cluster, client)
        rows = run_stack(cluster, client, recording(arguments.frames))

    for speed, signal in zip(SPEEDS, signals, strict=True):
        print(f"speed {speed:.1f}  last modulation {np.ptp(signal[-1]) / signal[-1].max():.2f}")
    print(f"{len(rows)} frames; the detectors' means are {rows.mean(axis=0).round().tolist()}")


if __name__ == "__main__":
    main()
