"""Times PyTorch on gpu_bench's `angles/bilinear/512x512`: grid_sample, multiply and sum.

PyTorch has every advantage: float32 throughout, inputs and results on the device,
and replay from a CUDA graph. It is timed as usually written, tuned, and tuned with
its sampling grid made beforehand, which only a scan of fixed angles could do.
"""

import statistics
from collections.abc import Callable

import torch
from torch.nn import functional

from harness import report

TEMPLATE_SIDE = 480
SIDE = 512
SAMPLES = 40
REPLAYS = 20
ITERATIONS = 31


def rotations(degrees: torch.Tensor) -> torch.Tensor:
    """Returns, for each angle, the matrix that takes a reticle's (x, y) to the template's."""
    cos, sin = torch.deg2rad(degrees).cos(), torch.deg2rad(degrees).sin()
    return torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)


def make_grid(matrices: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    """Makes the same grid as affine_grid does, by broadcasting."""
    across = centres.view(1, 1, -1, 1) * matrices[:, :, 0].reshape(-1, 1, 1, 2)
    down = centres.view(1, -1, 1, 1) * matrices[:, :, 1].reshape(-1, 1, 1, 2)
    return across + down


def reticles(template: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
    """Returns a reticle for each of the grid's angles."""
    templates = template.expand(len(grid), 1, -1, -1)
    return functional.grid_sample(templates, grid, "bilinear", align_corners=False)


def plain(template: torch.Tensor, matrices: torch.Tensor, scene: torch.Tensor) -> torch.Tensor:
    """Computes the radiances by affine_grid, grid_sample, multiply and sum."""
    size = [len(matrices), 1, *scene.shape]
    grid = functional.affine_grid(functional.pad(matrices, [0, 1]), size, False)
    return (reticles(template, grid) * scene).sum(dim=(1, 2, 3))


def radiances(template: torch.Tensor, grid: torch.Tensor, scene: torch.Tensor) -> torch.Tensor:
    """The multiply and the sum are one matrix-vector product."""
    return reticles(template, grid).flatten(1) @ scene.flatten()


def median_microseconds(work: Callable[[], torch.Tensor]) -> float:
    """Times one call of `work`, replayed from a graph."""
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(REPLAYS):
            work()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times: list[float] = []
    for _ in range(ITERATIONS):
        # The first replay keeps the device busy while the second is queued.
        graph.replay()
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) * 1e3 / REPLAYS)
    return statistics.median(times)


def main() -> None:
    """Checks that the work is Reticle's, and prints the times."""
    torch.set_default_device("cuda")
    template = torch.rand(TEMPLATE_SIDE, TEMPLATE_SIDE)
    scene = torch.rand(SIDE, SIDE)
    centres = (2 * torch.arange(SIDE) + 1) / SIDE - 1

    quarter = make_grid(rotations(torch.tensor([90.0])), centres)
    torch.testing.assert_close(
        radiances(scene, quarter, scene)[0],
        (scene.rot90() * scene).sum(),
        rtol=1e-4,
        atol=0,
    )

    matrices = rotations(torch.arange(SAMPLES) * 360 / SAMPLES + 0.37)
    grid = make_grid(matrices, centres)
    torch.testing.assert_close(
        plain(template, matrices, scene),
        radiances(template, grid, scene),
        rtol=1e-4,
        atol=0,
    )
    ways = {
        "as usually written": lambda: plain(template, matrices, scene),
        "tuned": lambda: radiances(template, make_grid(matrices, centres), scene),
        "tuned, given the grid": lambda: radiances(template, grid, scene),
    }
    for name, way in ways.items():
        report(f"PyTorch {torch.__version__}, {name}, µs", median_microseconds(way))


if __name__ == "__main__":
    main()
