"""The C library's functions for a GPU's memory, called through ctypes with CuPy's pointers."""

import ctypes
from ctypes import byref, c_double, c_int64, c_size_t, c_uint32, c_void_p

import cupy
import numpy as np
import pytest

import reticle
from support import BIN, assert_same_bits

INT16, FLOAT32 = 106, 103
ORDERS = {"C": 111, "F": 112}
library = ctypes.CDLL(str(BIN.parent / "lib/libreticle.so.1"))
library.reticle_error_message.restype = ctypes.c_char_p


def call(name, *arguments):
    assert getattr(library, f"reticle_{name}")(*arguments) == 0, library.reticle_error_message()


def create(name, *arguments):
    handle = c_void_p()
    call(name, *arguments, byref(handle))
    return handle


def memory(array, count="nbytes"):
    return c_void_p(array.data.ptr), c_size_t(getattr(array, count))


@pytest.mark.parametrize("order", ORDERS)
def test_pixels_and_radiances_stay_on_the_card(order, monkeypatch):
    monkeypatch.delenv("RETICLE_TARGET", raising=False)
    rng = np.random.default_rng(1)
    frames, masks = rng.integers(-999, 999, (20, 9, 40), "i2"), rng.random((3, 7, 33), "f4")
    with reticle.Client(backend="cpu") as cpu:
        expected = cpu.apply(frames, masks)
    axes = (0, 1, 2) if order == "C" else (0, 2, 1)

    with cupy.cuda.Stream(non_blocking=True) as side:
        stream = c_void_p(side.ptr)
        on_card, lent = (cupy.asarray(each).transpose(axes).copy() for each in (frames, masks))
        client = create("client_create", None)
        session = create("session_create", client, 9, 40, INT16, ORDERS[order], None)
        described = 3, 7, 33, FLOAT32, ORDERS[order], c_double(1), *memory(lent), stream
        made, samples, wheel = create("set_create_from_gpu", *described), c_void_p(), c_uint32()
        call("session_attach", session, made, byref(wheel))
        call("samples_create", byref(samples))
        call("samples_set_spin", samples, wheel, 0, 3)

        def radiances(name, shape, *pixels):
            result = cupy.full(shape, np.nan)
            call(
                f"session_{name}_on_gpu", session, *pixels, samples, *memory(result, "size"), stream
            )
            return result.get()

        assert_same_bits(radiances("process", 3, *memory(on_card[5]), None), expected[5])
        whole = radiances("process_stack", (20, 3), c_int64(20), *memory(on_card))
        assert_same_bits(whole, expected)

        odd = on_card.transpose(axes)[::-2]
        lists = ((c_int64 * 3)(*each) for each in (odd.shape, odd.strides))
        start = c_int64(odd.data.ptr - on_card.data.ptr)
        stack = create("stack_create_strided", *memory(on_card), start, *lists, c_size_t(3))
        assert_same_bits(radiances("process_strided", (10, 3), stack), expected[::-2])

        on_host = c_void_p(frames.ctypes.data), c_size_t(frames.nbytes)
        with pytest.raises(AssertionError, match="is that the host's pointer"):
            radiances("process_stack", (20, 3), c_int64(20), *on_host)

    handles = {
        "stack": stack,
        "samples": samples,
        "set": made,
        "session": session,
        "client": client,
    }
    for name, handle in handles.items():
        getattr(library, f"reticle_{name}_destroy")(handle)
