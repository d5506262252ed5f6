"""Weights in any form give the image of the numbers that they stand for, or are refused."""

import astropy.units as u
import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import xarray as xr

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, LimitError
from support import assert_same_bits, whole_numbers

WEIGHTS = np.array([[1.0, 0, 3], [4, 5, 0]])
MASKS = whole_numbers(np.random.default_rng(1), (3, 4, 5))
IMAGES = np.tensordot(WEIGHTS, MASKS, 1)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


def never_read(index):
    assert index == 0, "the masks were read"
    return np.ones((1024, 1024))


@pytest.fixture(params=["a session", "one call", "an operator"])
def adjoint(request, shared_client):
    if request.param == "one call":
        yield lambda weights: shared_client.adjoint(weights, MASKS)
    elif request.param == "an operator":
        with reticle.Operator(MASKS, client=shared_client) as operator:
            yield operator.adjoint
    else:
        with shared_client.open((4, 5), np.uint8) as session:
            wheel = session.attach(MASKS)
            yield lambda weights: session.adjoint(weights, wheel)


def test_every_form_gives_the_same_images(adjoint):
    hidden = np.ma.masked_invalid(np.where(WEIGHTS, WEIGHTS, np.nan))
    for weights in (
        *(WEIGHTS.astype(code) for code in ("u1", "i2", ">i4", "u8", "f2", ">f4", ">f8")),
        WEIGHTS.tolist(),
        tuple(WEIGHTS),
        np.asfortranarray(WEIGHTS),
        WEIGHTS[::-1, ::-1].copy()[::-1, ::-1],
        unaligned(WEIGHTS),
        hidden,
        list(hidden),
        WEIGHTS * u.Jy,
        100 * WEIGHTS * u.percent,
        xr.DataArray(WEIGHTS),
        da.from_array(WEIGHTS, chunks=1),
    ):
        assert_same_bits(adjoint(weights), IMAGES)
    assert_same_bits(adjoint([True, False, True]), MASKS[0] + MASKS[2])
    assert_same_bits(adjoint(np.broadcast_to(WEIGHTS[0], (2, 1, 3))), [[IMAGES[0]]] * 2)


def test_bad_weights_are_refused_by_name(adjoint):
    for weights, error, words in [
        ([1, 2], InvalidArgumentError, r"shape \(2,\), for 3 samples; .* \(\.\.\., 3\)"),
        (np.ones(6), InvalidArgumentError, r"shape \(6,\), for 3 samples"),
        (WEIGHTS.T, InvalidArgumentError, r"shape \(3, 2\), for 3 samples"),
        (1.0, InvalidArgumentError, r"shape \(\), for 3 samples"),
        ([[1, 2, 3], [4, 5]], InvalidArgumentError, "the weights must be an array"),
        ([[1, 2, 3], [4, 5, np.nan]], InvalidArgumentError, "row 1: .* sample 2 is nan"),
        (np.float16([1, -np.inf, 3]), InvalidArgumentError, "row 0: .* sample 1 is -inf"),
        (np.array([1, 2**53 + 1, 3]), InvalidArgumentError, "cannot hold 9007199254740993"),
        (np.longdouble(WEIGHTS), ArgumentTypeError, r"pass \.astype\(np\.float64\)"),
        (WEIGHTS + 0j, ArgumentTypeError, "the weights must hold real numbers, not complex128"),
        (["1", "2", "3"], ArgumentTypeError, "the weights must hold real numbers"),
        (None, ArgumentTypeError, "the weights must hold real numbers, not None"),
        (scipy.sparse.csr_array(WEIGHTS), ArgumentTypeError, "the weights must be dense"),
        (WEIGHTS * u.mag, ArgumentTypeError, "logarithmic"),
        ([1 * u.Jy, 2 * u.mJy, 3 * u.Jy], ArgumentTypeError, "mix the units Jy and mJy"),
        (np.broadcast_to(1.0, (2**40, 3)), LimitError, "1099511627776 images of 4 x 5"),
    ]:
        with pytest.raises(error, match=words):
            adjoint(weights)
    assert_same_bits(adjoint(WEIGHTS), IMAGES)


def test_the_weights_shape_and_the_results_size_are_checked_before_the_masks_are_read():
    masks = reticle.ReticleSet((1024, 1024), 100, never_read)
    with pytest.raises(InvalidArgumentError, match="for 100 samples"):
        reticle.adjoint(np.ones(99), masks)
    with pytest.raises(LimitError, match="fewer rows of weights"):
        reticle.adjoint(np.broadcast_to(1, (2**30, 100)), masks)


def test_named_axes_are_matched_to_the_masks(rng):
    square = whole_numbers(rng, (3, 3))
    expected = np.tensordot(square, MASKS, 1)
    masks = xr.DataArray(MASKS, {"k": [7, 8, 9]}, ("k", "y", "x"))
    weights = xr.DataArray(square, {"k": [7, 8, 9]}, ("time", "k")).T
    assert_same_bits(reticle.adjoint(weights, masks), expected)
    assert_same_bits(reticle.adjoint(weights[::-1], masks), expected)
    with reticle.Client() as client, client.open((4, 5)) as session:
        assert_same_bits(session.adjoint(weights, session.attach(masks)), expected)
        assert_same_bits(reticle.Operator(masks, client=client).adjoint(weights), expected)


@pytest.mark.parametrize(
    ("masks", "options", "words"),
    [
        (MASKS, {"dx": 1}, "sample 0"),
        (MASKS, {"dx": [1, 2]}, "does not broadcast"),
        (MASKS, {"dy": np.nan}, "dy is nan"),
        (MASKS, {"edge": "wrap"}, "edge is 'error' or 'zero'"),
        (MASKS, {"shape": (0, 5)}, "has no pixels"),
        (MASKS, {"shape": 20}, r"is \(height, width\)"),
        (MASKS[0, 0], {}, r"masks are \(\.\.\., height, width\)"),
        (MASKS.reshape(3, 20), {"shape": (4, 5)}, r"pass masks.reshape\(-1, 4, 5\)"),
        (scipy.sparse.csr_array(MASKS.reshape(3, 20)), {}, "pass the scene's shape"),
        (reticle.Recipe(MASKS[0], 0), {}, "count of 0"),
    ],
)
def test_bad_masks_and_places_are_refused_by_name(masks, options, words):
    with pytest.raises(InvalidArgumentError, match=words):
        reticle.adjoint(WEIGHTS, masks, **options)
    with pytest.raises(InvalidArgumentError, match=words):
        reticle.Operator(masks, **options)
