"""Layers beside scipy.ndimage and PyTorch. It needs the wheel.

The scene is that of `reticle load --update layers`. Each peer must first agree with Reticle. They
have every advantage: float32, only a box around each source, and on the GPU, replay from a graph
with the positions already on the card.
"""

from inputs import RETICLES, SAMPLES, SCENES, Array, flat, floats, spin_scan  # isort: split

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import reticle
from harness import Job, at_most, command_line, compare, median_ms, race
from programs import Programs, finish

SIDE, SOURCES, SOURCE_SIDE = 512, 16, 16
BOX = 26  # A box of this side holds a source at any angle.
BATCH = 32

race_scans = partial(race, calls=SCENES, duration=0.25, rtol=1e-4)


class Sky:
    """The images, and where they lie in each frame. In `dx` and `dy` the sky comes first."""

    def __init__(self) -> None:
        rng = np.random.default_rng(1)
        self.sky = rng.random((2 * SIDE, 2 * SIDE), np.float32)
        self.sources = rng.random((SOURCES, SOURCE_SIDE, SOURCE_SIDE), np.float32)
        self.dx, self.dy = rng.uniform(-1, 1, (2, BATCH, 1 + SOURCES)) * (SIDE / 2 - BOX)
        self.angles = rng.uniform(-180, 180, (BATCH, SOURCES))
        self.gains = rng.uniform(1, 9, (BATCH, SOURCES)).astype(np.float32)

        # The peers need, in rows and columns, the corner of each source's box, the matrix from a
        # step in the box to one in the source, and the corner's offset from the source's centre.
        centres = (SIDE - 1) / 2 + np.stack([-self.dy[:, 1:], self.dx[:, 1:]], -1)
        self.corners = np.round(centres).astype(np.int64) - BOX // 2
        cos, sin = np.cos(np.radians(self.angles)), np.sin(np.radians(self.angles))
        self.matrices = np.stack([cos, sin, -sin, cos], -1).reshape(BATCH, SOURCES, 2, 2)
        self.starts = (self.matrices @ (self.corners - centres)[..., None])[..., 0]

    def describe(self, session: reticle.Session) -> Callable[[int], list[reticle.Layer]]:
        sky, sources = session.attach(self.sky), session.attach(self.sources)
        each = np.arange(SOURCES)
        return lambda f: [
            reticle.Layer(sky, dx=self.dx[f, 0], dy=self.dy[f, 0]),
            reticle.Layer(
                sources,
                each,
                dx=self.dx[f, 1:],
                dy=self.dy[f, 1:],
                angle=self.angles[f],
                gain=self.gains[f],
            ),
        ]

    def with_scipy(self, frame: int) -> Array:
        from scipy import ndimage

        top, down = divmod(SIDE / 2 + self.dy[frame, 0], 1)
        left, across = divmod(SIDE / 2 - self.dx[frame, 0], 1)
        seen = self.sky[int(top) :, int(left) :][: SIDE + 1, : SIDE + 1]
        scene: Array = ndimage.shift(seen, (-down, -across), order=1)[:SIDE, :SIDE]
        for i, (row, column) in enumerate(self.corners[frame]):
            start = self.starts[frame, i] + (SOURCE_SIDE - 1) / 2
            box = ndimage.affine_transform(
                self.sources[i],
                self.matrices[frame, i],
                start,
                (BOX, BOX),
                order=1,
                mode="grid-constant",
            )
            scene[row : row + BOX, column : column + BOX] += self.gains[frame, i] * box
        return scene

    def with_torch(self, frames: slice) -> Callable[[], Any]:
        """Composes those frames in six kernels."""
        import torch
        from torch.nn.functional import grid_sample

        def on_card(values: Array) -> Any:
            return torch.from_numpy(np.ascontiguousarray(values, np.float32)).cuda()

        count = len(self.dx[frames])
        # A grid has x before y, and runs from -1 to 1 across its image.
        centres = (np.arange(SIDE) - (SIDE - 1) / 2) / SIDE
        sky_grid = on_card(np.stack(np.meshgrid(centres, centres), -1))
        pans = on_card(np.stack([-self.dx[frames, 0], self.dy[frames, 0]], -1) / SIDE)
        pans = pans.view(-1, 1, 1, 2)
        sky = on_card(self.sky).expand(count, 1, -1, -1)
        steps = np.indices((BOX, BOX)).reshape(2, -1).T
        box_grid = on_card(steps).expand(count * SOURCES, -1, -1)
        matrices = self.matrices[frames, :, ::-1].reshape(-1, 2, 2).transpose(0, 2, 1)
        turns = on_card(matrices * 2 / SOURCE_SIDE)
        starts = on_card(self.starts[frames, :, ::-1].reshape(-1, 1, 2) * 2 / SOURCE_SIDE)
        sources = on_card(np.tile(self.sources, (count, 1, 1))[:, None])
        gains = on_card(self.gains[frames].reshape(-1, 1, 1, 1))
        pixels = (self.corners[frames, :, None] + steps) @ (SIDE, 1)
        pixels += np.arange(count)[:, None, None] * SIDE * SIDE
        places = torch.from_numpy(pixels.ravel()).cuda()

        def compose() -> Any:
            scenes = grid_sample(sky, sky_grid + pans, align_corners=False)
            grid = torch.baddbmm(starts, box_grid, turns).view(-1, BOX, BOX, 2)
            boxes = grid_sample(sources, grid, align_corners=False) * gains
            return scenes.view(-1).index_add_(0, places, boxes.view(-1)).view(-1, SIDE, SIDE)

        return compose


def composing_us(programs: Programs, name: str) -> list[float]:
    """Returns Reticle's times for composing one frame and, on a GPU, a batch."""
    results = finish(programs.start(name, "--benchmark_filter=^compose --benchmark_format=json"))
    return [result["reticle_us"] for result in results["benchmarks"]]


def frame_us(compute: Callable[[int], Any]) -> float:
    job = spin_scan(lambda frame, _: compute(frame))
    return 1e3 * median_ms(job, calls=SCENES, duration=0.25)[0]


def with_reticle(client: reticle.Client, sky: Sky, masks: Array) -> tuple[Array, Job]:
    """Returns the composed scenes, and a job that composes and samples a frame."""
    session = client.open((SIDE, SIDE), np.float32)
    wheel, layers = session.attach(masks), sky.describe(session)
    scenes = np.stack([session.compose(None, layers(frame)) for frame in range(BATCH)])
    return scenes, spin_scan(
        lambda i, first: session.process(None, wheel.spin(first, SAMPLES), layers=layers(i))
    )


def cpu(programs: Programs) -> None:
    sky, masks = Sky(), floats(RETICLES, SIDE)
    rows = flat(masks)
    peer = spin_scan(lambda i, first: rows[first : first + SAMPLES] @ sky.with_scipy(i).ravel())
    with reticle.Client(backend="cpu", threads=1) as client:
        scenes, ours = with_reticle(client, sky, masks)
        np.testing.assert_allclose(sky.with_scipy(3), scenes[3], atol=1e-5)
        (kernel,), scipy = composing_us(programs, "cpu_bench"), frame_us(sky.with_scipy)
        compare("one core: composing, µs", kernel, "SciPy", scipy, at_most(1 / 3))
        race_scans("one core: a whole frame", ours, "SciPy", peer)


def gpu(programs: Programs) -> None:
    import torch

    from torch_angles import median_microseconds

    sky, masks = Sky(), floats(RETICLES, SIDE)
    rows = torch.from_numpy(flat(masks)).cuda()
    composers = [sky.with_torch(slice(frame, frame + 1)) for frame in range(SCENES)]
    peer = spin_scan(
        lambda i, first: (rows[first : first + SAMPLES] @ composers[i]().view(-1)).cpu().numpy()
    )
    with reticle.Client(backend="cuda") as client:
        scenes, ours = with_reticle(client, sky, masks)
        for count, kernel in zip((1, BATCH), composing_us(programs, "gpu_bench"), strict=True):
            compose = sky.with_torch(slice(count))
            np.testing.assert_allclose(compose().cpu().numpy(), scenes[:count], atol=1e-3)
            theirs = median_microseconds(compose)
            compare(
                f"GPU: composing {count} at once, µs", kernel, "PyTorch", theirs, at_most(1 / 3)
            )
        race_scans("GPU: a whole frame", ours, "PyTorch", peer)


def star_field_us(client: reticle.Client, side: int, count: int) -> float:
    """Times a frame of one sample, in which every star moves."""
    rng = np.random.default_rng(1)
    dx, dy = rng.uniform(-side / 2, side / 2, (2, count))
    with client.open((side, side), np.float32) as session:
        sample = session.attach(rng.random((side, side), np.float32)).spin()
        star = session.attach(rng.random((9, 9), np.float32))

        def frame(number: int) -> Array:
            layer = reticle.Layer(star, dx=dx + number / 10, dy=dy)
            return session.process(None, sample, layers=layer)

        return frame_us(frame)


def stars(_: Programs) -> None:
    """This uses the GPU if there is one. The time should follow the stars, and not the scene."""
    with reticle.Client(threads=1) as client:
        for count in 256, 1024, 4096:
            small, large = (star_field_us(client, side, count) for side in (SIDE, 4 * SIDE))
            compare(f"{count} stars in {4 * SIDE}², µs", large, f"in {SIDE}²", small)


if __name__ == "__main__":
    options = command_line(__doc__, [cpu, gpu, stars], "programs")
    for part in options.parts:
        part(Programs(options.programs))
