"""Sessions that keep a node as busy as they can until they are killed, for overload_bench.py.

python3 bench/heavy_client.py ADDRESS stacks|offsets|sets
python3 bench/heavy_client.py ADDRESS angles RETICLE_SIDE
"""

import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import reticle

LIFETIME_SECONDS = 600
STACK_SESSIONS = 100
OFFSET_SESSIONS = 40
OFFSET_SAMPLES = 65536
SET_SESSIONS = 4
ANGLE_SESSIONS = 4
TEMPLATE_SIDE = 4096


def main() -> None:
    address, manner, *side = sys.argv[1:]
    random = np.random.default_rng(1).random
    client = reticle.Client(address)
    deadline = time.monotonic() + LIFETIME_SECONDS

    def send_stacks(frames: np.ndarray, masks: reticle.ReticleSet) -> None:
        with client.open(frames.shape[1:], frames.dtype) as session:
            samples = session.attach(masks).spin()
            while time.monotonic() < deadline:
                session.process_stack(frames, samples)

    def sample_between_pixels(scene: np.ndarray, masks: np.ndarray, offsets: np.ndarray) -> None:
        with client.open(scene.shape, scene.dtype) as session:
            samples = session.attach(masks).spin(0, OFFSET_SAMPLES, *offsets)
            while time.monotonic() < deadline:
                session.process(scene, samples)

    def release_sets(first: int) -> None:
        values = itertools.count(first, SET_SESSIONS)
        with client.open((3, 3), np.float32) as session:
            while time.monotonic() < deadline:
                session.release(session.attach(np.full((1, 3, 3), next(values), np.float32)))

    def turn(scene: np.ndarray, recipe: reticle.Recipe) -> None:
        with client.open(scene.shape, scene.dtype) as session:
            samples = session.attach(recipe).at_angles(np.linspace(1, 359, 40))
            while time.monotonic() < deadline:
                session.process(scene, samples)

    print("listening on nothing", file=sys.stderr, flush=True)
    with ThreadPoolExecutor(STACK_SESSIONS) as pool:
        if manner == "stacks":
            frames = random((1024, 128, 128), np.float32)
            masks = reticle.ReticleSet.from_array(random((512, 128, 128), np.float32))
            runs = [pool.submit(send_stacks, frames, masks) for _ in range(STACK_SESSIONS)]
        elif manner == "offsets":
            inputs = random((16, 16)), random((4, 8, 8)), random((2, OFFSET_SAMPLES))
            runs = [pool.submit(sample_between_pixels, *inputs) for _ in range(OFFSET_SESSIONS)]
        elif manner == "sets":
            runs = [pool.submit(release_sets, first) for first in range(SET_SESSIONS)]
        else:
            shape = int(side[0]), int(side[0])
            template = random((TEMPLATE_SIDE, TEMPLATE_SIDE), np.float32)
            recipe = reticle.Recipe(template, count=0, shape=shape)
            scene = random(shape, np.float32)
            runs = [pool.submit(turn, scene, recipe) for _ in range(ANGLE_SESSIONS)]
        for run in runs:
            run.result()


if __name__ == "__main__":
    main()
