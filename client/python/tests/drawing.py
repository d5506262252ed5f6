"""Layers drawn in NumPy, from "To the bit" in docs/layers.md and not from the engine's code."""

import math
from fractions import Fraction

import numpy as np

K = 1.5 * 2**20


def round_offset(offset):
    return float(Fraction(round(Fraction(float(offset)) * 2**32), 2**32))


def sin_cos(degrees):
    """As in docs/templates.md."""
    a = abs(degrees) % 360
    b = 360 - a if a > 180 else a
    c = 180 - b if b > 90 else b
    e = 90 - c if c > 45 else c
    x, sin, cos = e * (math.pi / 180), 1.0, 1.0
    for k in range(18, 0, -2):
        sin = 1 - x * x * (1 / (k * (k + 1))) * sin
        cos = 1 - x * x * (1 / (k * (k - 1))) * cos
    sin, cos = (math.sqrt(0.5),) * 2 if e == 45 else (x * sin, cos)
    if c > 45:
        sin, cos = cos, sin
    return -sin if (a > 180) != (degrees < 0) else sin, -cos if b > 90 else cos


def draw(scene, image, dx=0, dy=0, angle=0, scale=1, gain=1, mode="add"):
    """A float64 scene with one more layer over it."""
    (height, width), (h, w) = scene.shape, image.shape
    padded = np.pad(image.astype(np.float32).astype(np.float64), 1)
    cx = ((width - w) // 2 + (w - 1) / 2) + round_offset(dx)
    cy = ((height - h) // 2 + (h - 1) / 2) - round_offset(dy)
    b, a = (value / scale for value in sin_cos(angle))
    n = math.ceil(1 / scale)
    q = 0.5 / n

    def tap(row, column):
        return padded[np.clip(row + 1, 0, h + 1), np.clip(column + 1, 0, w + 1)]

    def between(t, e, f):
        return e + t * (f - e)

    r, c = np.indices(scene.shape)
    total = np.zeros(scene.shape)
    for i in range(1 - n, n, 2):
        for j in range(1 - n, n, 2):
            u, v = (c - cx) + j * q, (r - cy) + i * q
            x = (u * a - v * b) + (K + (w - 1) / 2) - K
            y = (u * b + v * a) + (K + (h - 1) / 2) - K
            left, top = np.floor(x).astype(int), np.floor(y).astype(int)
            rows = (between(x - left, tap(at, left), tap(at, left + 1)) for at in (top, top + 1))
            total += between(y - top, *rows)
    m = total / n**2 * gain
    return np.where(m == 0, scene, scene + m if mode == "add" else scene * (1 - m))
