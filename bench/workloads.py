"""Stacks and closed loops for any client. Every answer must have the bits computed in place."""

import itertools
import sys

import numpy as np

import reticle
from harness import Job
from inputs import RETICLES, SAMPLES, SCENES, SIDE, Array, counts, floats, rng


def check_bits(radiances: Array, expected: Array) -> None:
    if radiances.tobytes() != expected.tobytes():
        sys.exit("the radiances differ from those computed in place")


class Stack:
    """Frames of uint16 under float masks."""

    def __init__(self, frames: int, masks: int) -> None:
        self.name = f"{frames:,} frames, {masks:,} masks"
        self.frames, self._masks = counts(frames), floats(masks)
        self.set = reticle.ReticleSet.from_array(self._masks)
        self._expected = reticle.Client(backend="cpu").apply(self.frames, self.set)

    def open(self, client: reticle.Client) -> reticle.Session:
        return client.open((SIDE, SIDE), np.uint16)

    def by_session(self, session: reticle.Session, count: int | None = None) -> Job:
        """Attaches the masks, and returns a job that sends the stack, or its first frames."""
        samples = session.attach(self.set).spin()
        frames, expected = self.frames[:count], self._expected[:count]
        return lambda: check_bits(session.process_stack(frames, samples), expected)

    def by_apply(self, client: reticle.Client) -> Job:
        return lambda: check_bits(client.apply(self.frames, self._masks), self._expected)


class ClosedLoop:
    """Scenes that are sent one at a time, in a cycle, under the same samples."""

    def __init__(self, scenes: Array, masks: Array, indices: Array, offsets: Array) -> None:
        self._scenes, self._set = scenes, reticle.ReticleSet.from_array(masks)
        self._samples = indices, *offsets
        with self.open(reticle.Client(backend="cpu")) as session:
            samples = session.attach(self._set).conical(*self._samples)
            self._expected = session.process_stack(scenes, samples)

    def open(self, client: reticle.Client) -> reticle.Session:
        return client.open(self._scenes.shape[1:], np.float32)

    def by_session(self, session: reticle.Session) -> Job:
        """Attaches the masks, and returns a job that sends the next frame."""
        samples = session.attach(self._set).conical(*self._samples)
        frames = itertools.cycle(zip(self._scenes, self._expected, strict=True))

        def send() -> None:
            scene, expected = next(frames)
            check_bits(session.process(scene, samples), expected)

        return send


def moving_point(side: int) -> Array:
    scenes = floats(1, side).repeat(SCENES, axis=0)
    for index, scene in enumerate(scenes):
        scene.flat[index * 1000003 % scene.size] = 2
    return scenes


def spin_loop(scenes: Array) -> ClosedLoop:
    masks = floats(RETICLES, scenes.shape[-1])
    return ClosedLoop(scenes, masks, np.arange(SAMPLES), np.zeros((2, SAMPLES), int))


def heavy_loop() -> ClosedLoop:
    """Returns a loop of a few bytes and some milliseconds a frame, which only its node can bound.

    The set fits a core's cache, so a node's rate depends little on how many sessions it batches.
    """
    masks, samples = floats(8), 2000
    offsets = rng.integers(-SIDE // 4, SIDE // 4, (2, samples))
    return ClosedLoop(moving_point(2 * SIDE), masks, rng.integers(0, len(masks), samples), offsets)
