"""python c_on_gpu.py LIBRARY C|F: calls the C library's GPU functions with CuPy's pointers."""

import ctypes
import sys
from ctypes import byref, c_double, c_int64, c_size_t, c_uint32, c_void_p

import cupy
import numpy as np
import pytest
from numpy.testing import assert_array_equal

INT16, FLOAT32, EDGE_ZERO = 106, 103, 122
ORDER, AXES = {"C": (111, (0, 1, 2)), "F": (112, (0, 2, 1))}[sys.argv[2]]
library = ctypes.CDLL(sys.argv[1])
library.reticle_error_message.restype = ctypes.c_char_p


def call(name, *arguments):
    assert getattr(library, f"reticle_{name}")(*arguments) == 0, library.reticle_error_message()


def create(name, *arguments):
    handle = c_void_p()
    call(name, *arguments, byref(handle))
    return handle


def memory(array, count="nbytes"):
    return c_void_p(array.data.ptr), c_size_t(getattr(array, count))


def radiances(name, shape, *pixels):
    result = cupy.full(shape, np.nan)
    call(f"session_{name}_on_gpu", session, *pixels, samples, *memory(result, "size"), stream)
    return result.get()


def adjoint(weights):
    """The images of rows of weights, which are made on the card by work that is still queued."""
    on_card = cupy.asarray(weights / 2) * 2
    images = cupy.full([(len(weights), 9, 40)[axis] for axis in AXES], np.nan)
    given = c_int64(len(weights)), *memory(on_card, "size"), samples, *memory(images, "size")
    call("session_adjoint_on_gpu", session, *given, stream)
    return images.get().transpose(AXES)


rng = np.random.default_rng(1)
frames = rng.integers(-999, 999, (20, 9, 40), "i2")
masks = rng.integers(0, 256, (3, 9, 40)).astype("f4") / 256
expected = np.tensordot(frames.astype("f8"), masks, ((1, 2), (1, 2)))  # Nothing is rounded.

# Each frame's offset is whole rows upwards, and whole or half columns to the right.
dx, dy = rng.integers(-4, 5, 20) / 2, rng.integers(-2, 3, 20)
padded = np.pad(frames.astype("f8"), ((0, 0), (2, 2), (2, 2)))
moved = [
    [frame[2 - y :, 2 + int(side(x)) :][:9, :40] for side in (np.floor, np.ceil)]
    for frame, x, y in zip(padded, dx, dy, strict=True)
]
drifted = np.tensordot(np.mean(moved, axis=1), masks, ((1, 2), (1, 2)))

with cupy.cuda.Stream(non_blocking=True) as side:
    stream = c_void_p(side.ptr)
    on_card, lent = (cupy.asarray(each.transpose(AXES).copy()) for each in (frames, masks))
    client, options = create("client_create", None), create("session_options_create")
    call("session_options_set_edge", options, EDGE_ZERO)
    session = create("session_create", client, 9, 40, INT16, ORDER, options)
    samples, wheel = create("samples_create"), c_uint32()
    described = 3, 9, 40, FLOAT32, ORDER, c_double(1), *memory(lent), stream
    call("session_attach", session, create("set_create_from_gpu", *described), byref(wheel))
    call("samples_set_spin", samples, wheel, 0, 3)

    assert_array_equal(radiances("process", 3, *memory(on_card[5]), None), expected[5])
    assert_array_equal(radiances("process_stack", (20, 3), c_int64(20), *memory(on_card)), expected)

    odd = on_card.transpose(AXES)[::-2]
    lists = ((c_int64 * 3)(*each) for each in (odd.shape, odd.strides))
    start = c_int64(odd.data.ptr - on_card.data.ptr)
    stack = create("stack_create_strided", *memory(on_card), start, *lists, c_size_t(3))
    assert_array_equal(radiances("process_strided", (10, 3), stack), expected[::-2])

    on_host = c_void_p(frames.ctypes.data), c_size_t(frames.nbytes)
    with pytest.raises(AssertionError, match="is that the host's pointer"):
        radiances("process_stack", (20, 3), c_int64(20), *on_host)

    # So many column-major images are put in order in more than one block.
    weights = rng.integers(-999, 999, (3000, 3)).astype("f8")
    for rows in weights[:1], weights:
        assert_array_equal(adjoint(rows), np.tensordot(rows, masks.astype("f8"), 1))
    weights[7, 2] = np.inf
    with pytest.raises(AssertionError, match="finite"):
        adjoint(weights)

    offsets = ((c_double * 20)(*each) for each in (dx, dy))
    call("samples_set_frame_offsets", samples, *offsets, c_size_t(20))
    assert_array_equal(radiances("process_stack", (20, 3), c_int64(20), *memory(on_card)), drifted)
