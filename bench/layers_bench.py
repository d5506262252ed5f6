"""Layers beside scipy.ndimage and PyTorch. docs/performance.md explains each part.

python bench/layers_bench.py BIN_DIR [cpu] [gpu] [stars]    with the wheel installed

The scene is that of `reticle load --update layers`. Each peer must first agree with Reticle. They
have every advantage: float32, only a box around each source, and on the GPU, replay from a graph
with the positions already on the card.
"""

# Neither peer is a dependency of the project, so the type checker may not find them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

# It comes before NumPy, to which it gives one core.
import in_place_bench  # isort: split

import numpy as np
from in_place_bench import ROUNDS, SAMPLES, SCENES, Job
from numpy.typing import NDArray

import reticle

SIDE, SOURCES, SOURCE_SIDE = 512, 16, 16
BOX = 26  # It holds a source at any angle.
BATCH = 32

Array = NDArray[Any]


class Sky:
    """The images, and where they lie in each frame. In `dx` and `dy` the sky comes first."""

    def __init__(self) -> None:
        rng = np.random.default_rng(1)
        self.sky = rng.random((2 * SIDE, 2 * SIDE), np.float32)
        self.sources = rng.random((SOURCES, SOURCE_SIDE, SOURCE_SIDE), np.float32)
        self.dx, self.dy = rng.uniform(-1, 1, (2, BATCH, 1 + SOURCES)) * (SIDE / 2 - BOX)
        self.angles = rng.uniform(-180, 180, (BATCH, SOURCES))
        self.gains = rng.uniform(1, 9, (BATCH, SOURCES)).astype(np.float32)

        # For the peers, as row and column: each source's box, the matrix that takes a step in that
        # to a step in the source, and where the box's first pixel is from the source's centre.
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


def kernel_times(program: Path) -> dict[str, dict[str, float]]:
    """Reticle's, by the start of each benchmark's name, such as compose/one_frame."""
    command = [str(program), "--benchmark_filter=^(compose|subpixel)", "--benchmark_format=json"]
    results = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    times = {"/".join(each["name"].split("/")[:2]): each for each in results["benchmarks"]}
    for name, each in times.items():
        if name.startswith("subpixel"):
            row(f"{program.name} {name}", each["between_us"], "whole", each["whole_us"])
    return times


def row(name: str, ours: float, peer_name: str, peer: float) -> None:
    print(f"{name:32}{ours:9.1f} us   {peer_name:8}{peer:9.1f} us   x {ours / peer:.2f}")


def with_reticle(client: reticle.Client, sky: Sky, job: Job) -> tuple[Array, in_place_bench.Frame]:
    """The composed scenes, and a whole frame."""
    session = client.open((SIDE, SIDE), np.float32)
    wheel, layers = session.attach(job.masks), sky.describe(session)
    scenes = np.stack([session.compose(None, layers(frame)) for frame in range(BATCH)])
    return scenes, lambda frame: session.process(
        None, wheel.spin(job.first(frame), SAMPLES), layers=layers(frame % SCENES)
    )


def cpu(programs: Path) -> None:
    sky, job = Sky(), Job(SIDE)
    masks = job.masks.reshape(len(job.masks), -1)

    def peer(frame: int) -> Array:
        radiances: Array = masks[job.first(frame) :][:SAMPLES] @ compose(frame).ravel()
        return radiances

    def compose(frame: int) -> Array:
        return sky.with_scipy(frame % SCENES)

    with reticle.Client(backend="cpu", threads=1) as client:
        scenes, ours = with_reticle(client, sky, job)
        np.testing.assert_allclose(compose(3), scenes[3], atol=1e-5)
        kernel = kernel_times(programs / "cpu_bench")["compose/one_frame"]["reticle_us"]
        times = [in_place_bench.microseconds_per_frame(compose) for _ in range(ROUNDS)]
        row("one core, composing", kernel, "SciPy", statistics.median(times))
        in_place_bench.race("one core, a whole frame", ours, "SciPy", peer)


def gpu(programs: Path) -> None:
    import torch
    from torch_angles import median_microseconds

    sky, job = Sky(), Job(SIDE)
    masks = torch.from_numpy(job.masks.reshape(len(job.masks), -1)).cuda()
    composers = [sky.with_torch(slice(frame, frame + 1)) for frame in range(SCENES)]

    def peer(frame: int) -> Array:
        scene = composers[frame % SCENES]().view(-1)
        radiances: Array = (masks[job.first(frame) :][:SAMPLES] @ scene).cpu().numpy()
        return radiances

    with reticle.Client(backend="cuda") as client:
        scenes, ours = with_reticle(client, sky, job)
        kernels = kernel_times(programs / "gpu_bench")
        for name, count in ("one_frame", 1), ("batch_of_32", BATCH):
            compose = sky.with_torch(slice(count))
            np.testing.assert_allclose(compose().cpu().numpy(), scenes[:count], atol=1e-3)
            kernel = kernels[f"compose/{name}"]["reticle_us"]
            row(f"GPU, composing, {name}", kernel, "PyTorch", median_microseconds(compose))
        in_place_bench.race("GPU, a whole frame", ours, "PyTorch", peer)


def star_field(client: reticle.Client, side: int, count: int) -> float:
    """The microseconds for a frame of one sample, in which every star moves."""
    rng = np.random.default_rng(1)
    dx, dy = rng.uniform(-side / 2, side / 2, (2, count))
    with client.open((side, side), np.float32) as session:
        sample = session.attach(rng.random((side, side), np.float32)).spin()
        star = session.attach(rng.random((9, 9), np.float32))

        def frame(number: int) -> Array:
            layer = reticle.Layer(star, dx=dx + number % SCENES / 10, dy=dy)
            return session.process(None, sample, layers=layer)

        times = [in_place_bench.microseconds_per_frame(frame) for _ in range(ROUNDS)]
    return statistics.median(times)


def stars(_programs: Path) -> None:
    """On the GPU if there is one. The time should follow the stars, and not the scene."""
    with reticle.Client(threads=1) as client:
        for count in 256, 1024, 4096:
            small, large = (star_field(client, side, count) for side in (SIDE, 4 * SIDE))
            row(f"{count} stars in {4 * SIDE}²", large, f"in {SIDE}²", small)


def main() -> None:
    parts = {part.__name__: part for part in (cpu, gpu, stars)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("parts", nargs="*", help="of cpu, gpu and stars; all by default")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    for name in options.parts or parts:
        parts[name](options.programs)


if __name__ == "__main__":
    main()
