"""Formats that the command does not read. Each refusal names one, and the way through Python."""

from pathlib import Path

import pytest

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


def test_zarr_is_named():
    Path("a.zarr").mkdir()
    Path("a.zarr/.zarray").write_text("{}")
    refused("a.zarr", "Zarr")
