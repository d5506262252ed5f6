"""The values that `reticle run` reads from a file, found by summing under one pixel at a time."""

import numpy as np

from programs import fails, finish, start

IN_PLACE = "--backend cpu --threads 1"


def through_basis(argument, role, shape):
    """Returns the radiances, and the warnings."""
    np.save("basis.npy", np.eye(np.prod(shape), dtype=np.uint8).reshape(-1, *shape))
    other = "--reticles" if role == "scene" else "--scene"
    words = f"run --{role} {argument} {other} basis.npy:axes=fyx --output read.npy {IN_PLACE}"
    errors = finish(start(words))[1]
    return np.load("read.npy"), [line for line in errors.splitlines() if "warning" in line]


def reads(argument, expected, role="scene", warning=None):
    """`expected` has the leading axes that the signal must keep, and NaN for an absent pixel."""
    expected = np.asarray(expected)
    shape = expected.shape[-2:]
    radiances, warnings = through_basis(argument, role, shape)
    if role == "scene":
        expected = expected.reshape(*(expected.shape[:-2] or (1,)), -1)
    else:
        expected = expected.astype(np.float32).reshape(-1, np.prod(shape)).T
    assert radiances.shape == expected.shape
    np.testing.assert_array_equal(radiances, expected)
    if np.isnan(expected).any():
        warning = "is NaN"
    assert len(warnings) == (warning is not None), warnings
    assert warning is None or warning in warnings[0]


def refused(argument, cause, role="scene"):
    np.save("dot.npy", np.ones((1, 1)))
    other = "--reticles" if role == "scene" else "--scene"
    return fails(
        f"run --{role} {argument} {other} dot.npy --edge zero --output - {IN_PLACE}", 2, cause
    )
