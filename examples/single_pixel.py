"""A single-pixel camera: 1,024 random patterns measure 4,096 pixels, and a solver finds the scene.

The solver uses only arithmetic that IEEE 754 rounds in one way, and Reticle's sums have the same
bits everywhere. So the image is the same to the bit on a CPU, on a GPU and through a pool.
"""

import hashlib
import math

import numpy as np
from numpy.typing import NDArray

import reticle

Image = NDArray[np.float64]

SIDE = 64
PATTERNS = SIDE * SIDE // 4


def draw_scene() -> Image:
    """A house under the moon."""
    y, x = np.mgrid[:SIDE, :SIDE]
    scene = np.where(y < 52, 0.1, 0.35)
    scene[(x - 50) ** 2 + (y - 13) ** 2 < 56] = 1.0
    scene[(abs(x - 24) < y - 14) & (y < 32)] = 0.5
    scene[32:52, 10:39] = 0.75
    scene[40:52, 15:22] = 0.2
    scene[37:44, 27:35] = 1.0
    return scene


def differences(image: Image) -> Image:
    """Each pixel's step to the next one down, and to the next on the right."""
    return np.array([np.roll(image, -1, axis) - image for axis in (0, 1)])


def flatten(image: Image, strength: float, flow: Image) -> Image:
    """Lowers the total variation by Chambolle's method, which goes on from the `flow` it left."""
    for _ in range(5):
        flat = image + sum(flow[axis] - np.roll(flow[axis], 1, axis) for axis in (0, 1))
        flow += differences(flat) / 8
        flow /= np.maximum(np.sqrt(flow[0] * flow[0] + flow[1] * flow[1]) / strength, 1)
    return flat


def recover(operator: reticle.Operator, signal: Image, steps: int = 150) -> Image:
    """FISTA: of the images that fit the signal, it seeks the one with the least total variation."""
    # For random patterns of 1 and -1, this is just over the operator's largest singular value.
    norm = 1.02 * sum(map(math.sqrt, operator.shape))
    image = ahead = np.zeros(operator.scene_shape)
    flow = differences(image)
    for step in range(steps):
        fitted = ahead - operator.adjoint(operator.forward(ahead) - signal) / (norm * norm)
        previous, image = image, flatten(fitted, 0.002, flow)
        ahead = image + step / (step + 3) * (image - previous)
    return image


def photograph(scene: Image, client: reticle.Client | None = None) -> Image:
    """Measures the scene with a noisy detector, and recovers it."""
    rng = np.random.default_rng(0)
    # A mirror sends each pixel to one of two detectors, and the signal is their difference.
    patterns = rng.choice(np.array([-1, 1], np.int8), (PATTERNS, *scene.shape))
    with reticle.Operator(patterns, client=client) as operator:
        signal = operator.forward(scene) + rng.uniform(-0.5, 0.5, PATTERNS)
        return recover(operator, signal)


if __name__ == "__main__":
    scene = draw_scene()
    image = photograph(scene)
    error = np.linalg.norm(image - scene) / np.linalg.norm(scene)
    print(f"{PATTERNS} patterns for {scene.size} pixels; the image is off by {error:.0%}")
    for row in np.clip(image[::2] * 8, 0, 7).round().astype(int):
        print("".join(" .:-+*#@"[shade] for shade in row))
    print("SHA-256:", hashlib.sha256(image.tobytes()).hexdigest())
