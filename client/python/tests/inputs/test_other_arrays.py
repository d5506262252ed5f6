"""Other libraries' arrays give the numbers that they stand for, or are refused."""

import astropy.units as u
import dask.array as da
import netCDF4
import numpy as np
import pytest
import xarray as xr
from astropy.nddata import CCDData
from astropy.utils.masked import Masked
from PIL import Image, ImageSequence

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, Layer
from support import assert_same_bits, whole_numbers


@pytest.fixture
def frames(rng):
    return whole_numbers(rng, (6, 4, 4))


@pytest.fixture
def masks(rng):
    return whole_numbers(rng, (2, 4, 4))


def sums(frames, masks):
    return np.tensordot(np.float64(frames), np.float64(masks), ((-2, -1), (-2, -1)))


def counted(array, chunks, computed):
    """A Dask array that notes each chunk that is computed."""

    def note(chunk, block_id=None):
        computed.append(block_id)
        return chunk

    return da.from_array(array, chunks).map_blocks(note, meta=array[:0])


class Restarting:
    def __init__(self, data):
        self.data = data

    def __iter__(self):
        self._rest = iter(self.data.reshape(-1, *self.data.shape[-2:])[::-1])
        return self

    def __next__(self):
        return next(self._rest)


class Signal(Restarting):
    """As HyperSpy's: an array with no shape, which also iterates in an order of its own."""

    def __array__(self, dtype=None, copy=None):
        assert isinstance(self.data, np.ndarray), "all of a lazy signal was computed at once"
        return self.data


def test_an_iterator_that_starts_again_gives_each_frame_once(rng):
    frames, mask = whole_numbers(rng, (1100, 64, 64)), np.ones((64, 64))  # Several blocks.
    assert_same_bits(reticle.apply(Restarting(frames), mask), sums(frames, mask)[::-1])


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_what_offers_an_array_is_not_iterated(wrap, frames, masks):
    scan = frames.reshape(2, 3, 4, 4)
    assert_same_bits(reticle.apply(Signal(wrap(scan)), Signal(wrap(masks))), sums(scan, masks))
    with reticle.Client().open((4, 4)) as session:
        rows = list(session.map(Signal(wrap(frames)), session.attach(masks)))
    assert_same_bits(np.array(rows), sums(frames, masks))


@pytest.mark.parametrize("stored", ["u2", "u1"])
def test_a_packed_variable_has_the_type_of_its_values(stored, frames, masks, tmp_path):
    values = np.abs(frames) % 60 / 4
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name, length in zip("tyx", values.shape, strict=True):
            file.createDimension(name, length)
        packed = file.createVariable("packed", stored, ("t", "y", "x"))
        packed.scale_factor = 0.25
        packed[:] = values
        assert_same_bits(reticle.apply(packed, masks), sums(values, masks))
        assert_same_bits(reticle.apply([packed], masks), sums([values], masks))
        assert_same_bits(reticle.apply(frames, packed), sums(frames, values))
        with reticle.Client().open((4, 4), packed.dtype) as session:
            wheel = session.attach(packed)
            np.testing.assert_array_equal(next(wheel.source.blocks()), values)
            with pytest.raises(ArgumentTypeError, match="wider dtype"):
                session.process_stack(packed, wheel)


def test_a_dask_array_keeps_its_mask(frames, masks):
    hidden = np.ma.masked_array(frames, frames > 3)
    lazy, expected = da.from_array(hidden, (2, 4, 2), asarray=False), sums(hidden.filled(0), masks)
    assert hidden.mask.any()
    assert_same_bits(reticle.apply(lazy, masks), expected)
    assert_same_bits(reticle.apply(list(lazy), masks), expected)
    assert_same_bits(reticle.apply(masks, lazy), expected.T)


@pytest.mark.parametrize("chunks", [400, (37, 500, 263, 400)])
def test_each_chunk_under_xarray_is_computed_once(chunks, rng):
    frames, computed = whole_numbers(rng, (1200, 64, 64)), []
    lazy = xr.DataArray(counted(frames, (chunks, 32, 64), computed), dims=("t", "y", "x"))
    for call in lambda: reticle.apply(lazy, frames[0]), lambda: reticle.apply(frames[0], lazy):
        computed.clear()
        assert_same_bits(call(), sums(frames, frames[0]))
        assert len(computed) == len(set(computed)) == lazy.data.npartitions


def test_axes_meet_by_name(frames, masks):
    labels = {"y": np.arange(4), "x": np.arange(4)}
    named = xr.DataArray(frames, labels, ("t", "y", "x"))
    turned = xr.DataArray(masks, labels, ("k", "y", "x")).transpose("x", "k", "y")
    expected = sums(frames, masks)
    for given in named, named.transpose("y", "x", "t"), named.chunk(), list(named), iter(named):
        assert_same_bits(reticle.apply(given, turned), expected)
    assert_same_bits(reticle.apply(named, list(turned.transpose("k", ...))), expected)
    assert_same_bits(reticle.apply(named, turned.isel(y=slice(None, None, -1))), expected)
    assert_same_bits(reticle.apply(xr.DataArray(frames), xr.DataArray(masks[0])), expected[:, 0])
    with pytest.raises(ArgumentTypeError, match="reindex_like"):
        reticle.apply(named, turned.isel(x=slice(2)))
    with reticle.Client().open((4, 4)) as session:
        wheel = session.attach(turned.transpose("k", ...))
        for call in (
            lambda: session.process(named[0], wheel),
            lambda: session.process_stack(named, wheel),
            lambda: next(session.map(named, wheel)),
            lambda: reticle.apply(named, wheel.source),
        ):
            with pytest.raises(ArgumentTypeError, match="transpose them"):
                call()


def test_units_are_converted_or_refused(frames, masks):
    expected = sums(frames, masks)
    percent = np.float32(masks) * 100 * u.percent
    assert_same_bits(reticle.apply(frames * u.Jy, percent), expected)
    assert_same_bits(reticle.apply(frames, list(percent), dx=0 * u.pix), expected)
    halves = u.Quantity(np.full((4, 4), 50), u.percent, np.uint8)
    assert_same_bits(reticle.apply(halves, halves), np.array(4.0))
    bad = frames[0] > 3
    for kind in Masked(frames[0] * u.adu, bad), CCDData(frames[0], None, bad, unit="adu"):
        assert_same_bits(reticle.apply(kind, masks), sums(frames[0] * ~bad, masks))
    with reticle.Client().open((4, 4)) as session:
        wheel = session.attach(reticle.Recipe(masks[0], 1))
        turns = [wheel.at_angles(each) for each in (90, np.pi / 2 * u.rad, [5400 * u.arcmin])]
        assert len({session.process(frames[0], each)[0] for each in turns}) == 1
        plain = Layer(wheel, angle=90, gain=0.5)
        with_units = Layer(wheel, angle=np.pi / 2 * u.rad, gain=50 * u.percent)
        assert_same_bits(session.compose(None, with_units), session.compose(None, plain))
        for call, cause in [
            (lambda: wheel.at_angles(1 * u.m), "in degrees"),
            (lambda: wheel.spin(dx=1 * u.arcsec), "in pixels"),
            (lambda: session.attach(masks * u.dB), "logarithmic"),
            (lambda: session.process(frames[0] * u.ABmag, wheel), "logarithmic"),
            (lambda: reticle.apply([frames[0] * u.Jy, frames[1] * u.mJy], masks), "mix the units"),
            (lambda: reticle.apply(iter([masks[0] * u.m, masks[1] * u.s]), masks), "mix the units"),
        ]:
            with pytest.raises(ArgumentTypeError, match=cause):
                call()


def test_flattened_frames_and_masks_are_refused(frames, masks):
    rows, flat = frames.reshape(6, 16), masks.reshape(2, 16)
    with pytest.raises(ArgumentTypeError, match="look flattened"):
        reticle.apply(rows, flat)
    assert reticle.apply(rows, flat, dy=0) == reticle.apply([rows], flat) == sums(rows[2:4], flat)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_integers_that_float64_would_round_are_refused(dtype):
    assert reticle.apply(np.array([[2**53, 2**62 + 2**10]], dtype), [[0, 1]]) == 2**62 + 2**10
    for value in 2**53 + 1, 2**54 - 1, np.iinfo(dtype).max:
        frame = np.array([[1, value]], dtype)
        for frames in frame, iter([frame]), [frame, np.zeros((1, 2))]:
            with pytest.raises(InvalidArgumentError, match=f"cannot hold {value}"):
                reticle.apply(frames, [[0, 1]])


def test_a_pillow_image_is_all_its_pages(frames, masks, tmp_path):
    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    with Image.open(tmp_path / "a.tif") as image:
        image.seek(2)
        assert_same_bits(reticle.apply(image, masks), sums(frames, masks))
        assert_same_bits(reticle.apply(masks, image), sums(masks, frames))
        assert image.tell() == 2
        assert_same_bits(reticle.apply(ImageSequence.Iterator(image), masks), sums(frames, masks))
        with pytest.raises(ArgumentTypeError, match="several pages"):
            reticle.apply(list(ImageSequence.Iterator(image)), masks)
