"""Formats that the command does not read. Each refusal names one, and the way through Python."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from pixels import refused


@pytest.mark.parametrize(
    ("name", "start", "says"),
    [
        ("a.dm3", b"\0\0\0\3\0\0\1\0\0\0\0\1", "DigitalMicrograph"),
        ("a.DM4", b"\0\0\0\4", "DigitalMicrograph"),
        ("a.mib", b"MQ1,000001,00384,01,0256,0256,U16,", "MIB"),
        ("a.ser", b"II\x97\1\x20\2", "TIA SER"),
        ("a.ser", b"LUCAM-RECORDER", "SER video"),
        ("a.blo", b"IMGBLO", "BLO"),
        ("a.spe", bytes(42), "SPE"),
        ("a.edf", b"{\nByteOrder = LowByteFirst ;\n" + b" " * 500, "EDF"),
        ("frame", b"###CBF: VERSION 1.5\r\n" + b"# Detector\r\n" * 99, "CBF"),
        ("a.nc", b"CDF\1", "netCDF-3"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, start, says, rng):
    Path(name).write_bytes(start + rng.bytes(4200))
    assert "reticle.apply" in refused(name, says)


def test_zarr_and_sparse_archives_are_named(rng):
    image = rng.integers(0, 4096, (5, 7), np.uint16)
    Path("a.zarr").mkdir()
    Path("a.zarr/.zarray").write_text("{}")
    refused("a.zarr", "Zarr")
    for kind in "csr", "coo", "dia", "bsr":
        scipy.sparse.save_npz("a.npz", scipy.sparse.coo_array(image).asformat(kind))
        assert "reticle.apply" in refused("a.npz", "scipy.sparse")
    np.savez("a.npz", data=np.ones(4), shape=[5, 7], coords=np.ones((2, 4), int), fill_value=0)
    refused("a.npz", "with sparse.load_npz")
