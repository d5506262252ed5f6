"""A row of a stack has the bits of its frame sent alone, with its offset added to each sample's."""

import astropy.units as u
import h5py
import numpy as np
import pytest
import xarray

import reticle
from reticle import InvalidArgumentError
from support import assert_same_bits

SHAPE = 14, 17


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("reticle._stacks._frames_in_a_block", lambda *_: 4)


def alone(session, frames, make_samples, frame_dx, frame_dy):
    rows = [
        session.process(frames[at], make_samples(frame_dx[at], frame_dy[at]))
        for at in np.ndindex(frames.shape[:-2])
    ]
    return np.reshape(rows, (*frames.shape[:-2], -1))


@pytest.mark.parametrize("seed", range(12))
def test_rows_have_the_bits_of_frames_sent_alone(shared_client, seed):
    rng = np.random.default_rng(seed)
    edge, dtype = ("error", "zero")[seed % 2], ("u1", "i2", "f4", "f8")[seed // 3]
    frames = (rng.random((3, 11, *SHAPE)) * 250).astype(dtype)
    reach = 2 if edge == "error" else 9
    (dx, dy), drift = rng.uniform(-reach, reach, (2, 5)), rng.uniform(-reach, reach, (2, 3, 11))
    if seed % 3 > 0:
        drift = drift.round()
    if seed % 3 > 1:
        dx, dy = dx.round(), dy.round()
    with shared_client.open(SHAPE, dtype, edge=edge) as session:
        bits = session.attach(rng.random((5, 6, 7)) < 0.5)
        wheel = session.attach(reticle.Recipe(rng.random((6, 7)), 3))
        for make in (
            lambda x, y: bits.spin(dx=x, dy=y),
            lambda x, y: wheel.conical([0, 2, 2, 1, 0], dx + x, dy + y),
            lambda x, y: wheel.at_angles(33, dx + x, dy + y),
        ):
            rows = session.process_stack(frames, make(0, 0), frame_dx=drift[0], frame_dy=drift[1])
            assert_same_bits(rows, alone(session, frames, make, *drift))


@pytest.fixture
def forms(rng, tmp_path):
    """A stack of 5 x 6 frames, and functions that give it in each form that is cut differently."""
    frames = rng.integers(200, size=(5, 6, *SHAPE)).astype(np.uint8)
    flat = frames.reshape(30, *SHAPE)
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        chunked = file.create_dataset("frames", data=frames, chunks=(2, 2, *SHAPE))
        yield (
            frames,
            [
                (lambda: frames, (5, 6)),
                (lambda: np.asfortranarray(frames), (5, 6)),
                (lambda: chunked, (5, 6)),
                (lambda: list(frames), (5, 6)),
                (lambda: iter(flat), (30,)),
                (lambda: iter([*flat[:9], *flat[9:].astype(np.float32)]), (30,)),
            ],
        )


def test_every_form_of_frames(shared_client, rng, forms, small_blocks):
    (frames, makers), (dx, dy) = forms, rng.uniform(-3, 3, (2, 5, 6))
    dx[1:3] = dy[1:3] = 0
    with shared_client.open(SHAPE) as session:
        wheel = session.attach(rng.random((3, 6, 7)))
        expected = alone(session, frames, lambda x, y: wheel.spin(dx=x, dy=y), dx, dy)
        for make, axes in makers:
            offsets = {"frame_dx": dx.reshape(axes), "frame_dy": dy.reshape(axes).tolist()}
            rows = session.process_stack(make(), wheel, **offsets)
            assert_same_bits(rows, expected.reshape(*axes, 3))
            rows = session.process_stack(make(), wheel, frame_dx=1.5, frame_dy=np.zeros(axes))
            assert_same_bits(rows, session.process_stack(make(), wheel.spin(dx=1.5)))


@pytest.mark.parametrize(("value", "edge"), [(9, "error"), (np.nan, "zero"), (2**21, "zero")])
def test_a_bad_offset_names_its_frame(shared_client, forms, small_blocks, value, edge):
    with shared_client.open(SHAPE, edge=edge) as session:
        wheel = session.attach(np.ones((6, 7)))
        for make, axes in forms[1]:
            dy = np.where(np.arange(30) == 16, value, 1).reshape(axes)
            with pytest.raises(reticle.ReticleError, match=r"^frame 16: "):
                session.process_stack(make(), wheel, frame_dy=dy)
        assert session.process(np.ones(SHAPE), wheel) == [42]


def test_apply_takes_them_with_any_unit_of_pixels(rng):
    frames, mask, dx = rng.random((4, *SHAPE)), rng.random((6, 7)), np.array([0, 1, -2, 0.25])
    expected = [
        reticle.apply(frame, mask, dx=1 + x, dy=-1) for frame, x in zip(frames, dx, strict=True)
    ]
    assert_same_bits(reticle.apply(frames, mask, dx=1, frame_dx=dx * u.pix, frame_dy=-1), expected)
    assert_same_bits(reticle.apply(frames[3], mask, dx=1, dy=-1, frame_dx=0.25), expected[3])


def test_zeros_are_not_sent(remote_client):
    sent = []
    for zeros in 0, np.zeros(50):
        with remote_client.open((2, 2)) as session:
            wheel = session.attach([[1]])
            session.process_stack(np.ones((50, 2, 2)), wheel, frame_dx=zeros)
            session.process_stack(iter(np.ones((50, 2, 2))), wheel, frame_dy=zeros)
            sent.append(session.status.frame_bytes)
    assert sent[0] == sent[1]


@pytest.mark.parametrize(
    ("frames", "offsets", "message"),
    [
        (np.ones((2, 3, 1, 1)), {"frame_dx": [0] * 3}, r"frame_dx has the shape \(3,\).*\(2, 3\)"),
        (np.ones((2, 3, 1, 1)), {"frame_dy": [0] * 6}, r"frame_dy has the shape \(6,\)"),
        (np.ones((0, 1, 1)), {"frame_dy": [1]}, r"frame_dy has the shape \(1,\)"),
        (np.ones((2, 1, 1)), {"frame_dx": [True, False]}, "frame_dx must hold real numbers"),
        (np.ones((2, 1, 1)), {"frame_dx": [1, 2] * u.arcsec}, "frame_dx must be in pixels"),
        (np.ones((2, 1, 1)), {"frame_dy": np.ma.masked_equal([0, 1], 1)}, "a masked value"),
        (3, {"frame_dx": [0] * 2}, "are for 2 frames, but there are more"),
        (3, {"frame_dy": [1] * 4}, "are for 4 frames, but there are only 3"),
        (0, {"frame_dy": [1]}, "are for 1 frames, but there are only 0"),
        (3, {"frame_dx": [0] * 3, "frame_dy": [0] * 4}, r"frame_dy has the shape \(4,\)"),
        (3, {"frame_dx": [[0] * 3]}, "with one axis"),
    ],
)
def test_offsets_of_the_wrong_shape_or_kind(frames, offsets, message):
    """A number of frames stands for an iterator."""
    frames = iter(np.ones((frames, 1, 1))) if isinstance(frames, int) else frames
    with pytest.raises(InvalidArgumentError, match=message):
        reticle.apply(frames, [[1]], edge="zero", **offsets)


def test_offsets_are_matched_by_the_names_of_their_axes(rng):
    frames = xarray.DataArray(rng.random((3, 3, *SHAPE)), dims=("down", "across", "y", "x"))
    masks = xarray.DataArray(rng.random((2, 2, 5, 5)), dims=("ring", "side", "y", "x"))
    drift = xarray.DataArray(rng.uniform(-2, 2, (3, 3)), dims=("down", "across"))
    dy = xarray.DataArray(rng.uniform(-2, 2, (2, 2)), dims=("ring", "side"))
    expected = reticle.apply(frames, masks, dy=dy.values, frame_dx=drift.values)
    assert_same_bits(reticle.apply(frames, masks, dy=dy.T, frame_dx=drift.T), expected)
    with reticle.Client() as client, client.open(SHAPE, float) as session:
        samples = session.attach(masks.values[0]).spin(dy=dy.values[0])
        rows = session.process_stack(frames, samples, frame_dx=drift.T)
    assert_same_bits(rows, expected[:, :, 0])
