"""python beside_the_wheel.py LIBRARY library|wheel RTLD_LOCAL|RTLD_GLOBAL

Loads the C library and the Python package, the named one first, and prints 2 * 3 from each.
"""

import ctypes
import importlib
import sys
from ctypes import byref, c_double, c_float, c_size_t, c_uint32, c_void_p

FLOAT32, ROW_MAJOR = 103, 111

path, first, scope = sys.argv[1:]
if first == "wheel":
    importlib.import_module("reticle")
library = ctypes.CDLL(path, getattr(ctypes, scope))
reticle = importlib.import_module("reticle")


def call(name, *arguments):
    assert getattr(library, f"reticle_{name}")(*arguments) == 0, name


client, session, masks, samples = (c_void_p() for _ in range(4))
scene, mask, wheel, radiance = c_float(2), c_float(3), c_uint32(), c_double()
one, four = c_size_t(1), c_size_t(4)
call("client_create", None, byref(client))
call("session_create", client, 1, 1, FLOAT32, ROW_MAJOR, None, byref(session))
call("set_create", 1, 1, 1, FLOAT32, ROW_MAJOR, c_double(1), byref(mask), four, byref(masks))
call("session_attach", session, masks, byref(wheel))
call("samples_create", byref(samples))
call("samples_set_spin", samples, wheel, 0, 1)
call("session_process", session, byref(scene), four, None, samples, byref(radiance), one)
print(radiance.value, reticle.apply([[2.0]], [[3.0]]))
