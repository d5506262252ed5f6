"""Stacks with NaNs behind their masks, beside clean ones, in place. Times are the best of 7, in ms.

python3 bench/dead_pixels_bench.py [cpu|cuda]
"""

import sys
import timeit
from typing import Any

import numpy as np
from numpy.typing import NDArray

import reticle

# Frames, masks, and the side of each.
JOBS = (2048, 1, 128), (2048, 8, 128), (512, 256, 128), (128, 16, 512), (2, 40, 512)
MOST_SLOWDOWN = 2.5


def best_ms(session: reticle.Session, frames: NDArray[Any], masks: reticle.AttachedSet) -> float:
    return 1e3 * min(
        timeit.repeat(lambda: session.process_stack(frames, masks), number=1, repeat=7)
    )


def main() -> None:
    backend: Any = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    client = reticle.Client(backend=backend, threads=1)
    jobs = (*JOBS, (2048, 4096, 128)) if backend == "cuda" else JOBS
    rng = np.random.default_rng(1)
    worst = 0.0
    print("frames x masks x side, type: clean; one dead pixel; a tenth dead")
    for count, masks, side in jobs:
        dead = rng.random((side, side)) < 0.1
        dead[5, 7] = True
        wheel = rng.random((masks, side, side), np.float32) * ~dead
        for dtype in np.float32, np.float64:
            frames = rng.random((count, side, side)).astype(dtype)
            with client.open((side, side), dtype) as session:
                attached = session.attach(wheel)
                times = [best_ms(session, frames, attached)]
                for where in (5, 7), np.nonzero(dead):
                    frames[:, where[0], where[1]] = np.nan
                    times.append(best_ms(session, frames, attached))
            worst = max(worst, max(times) / times[0])
            shown = "; ".join(f"{time:.2f} ({time / times[0]:.2f})" for time in times)
            print(f"{count} x {masks} x {side}, {dtype.__name__}: {shown}")
    print(f"The worst is {worst:.2f} times as slow; the target is {MOST_SLOWDOWN}.")


if __name__ == "__main__":
    main()
