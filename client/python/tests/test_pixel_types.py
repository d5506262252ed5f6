"""Detectors' own types, in either byte order: read where they lie, and sent at their own width."""

import numpy as np
import pytest

import reticle
from support import assert_same_bits, peak_memory

CODES = "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"
TYPES = sorted({np.dtype(order + code).str for order in "<>" for code in CODES})


def extreme_frames(rng, dtype, *shape):
    """Random frames, which begin with the ends of the type's range."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        frames, ends = rng.standard_normal(shape), (limits.smallest_subnormal, -65504)
    else:
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
        frames = rng.integers(*ends, shape)
    frames[..., 0, :2] = ends
    return frames.astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_each_type_has_the_bits_of_its_values(shared_client, rng, dtype):
    frames = extreme_frames(rng, dtype, 7, 20, 140)
    wide = frames.astype(np.float64)
    signs = rng.choice(np.array([-1, 1], np.int8), (5, 20, 140))
    for masks in rng.random((3, 20, 140)), signs, signs > 0, signs * 100.0:
        expected = shared_client.apply(wide, masks)
        assert_same_bits(shared_client.apply(frames, masks), expected)
        assert_same_bits(shared_client.apply(np.asfortranarray(frames), masks), expected)
        assert_same_bits(shared_client.apply(iter(frames), masks), expected)
        with shared_client.open(frames.shape[1:], dtype) as session:
            assert_same_bits(session.process(frames[0], session.attach(masks)), expected[0])


@pytest.mark.parametrize("dtype", TYPES)
def test_each_type_crosses_the_wire_at_its_own_width(remote_client, rng, dtype):
    frames = extreme_frames(rng, dtype, 9, 64, 64)
    with remote_client.open((64, 64)) as session:
        wheel = session.attach(np.ones((64, 64)))
        for send, sent in (
            (session.process, frames[0]),
            (session.process_stack, frames),
            (lambda stack, samples: session.process_stack(list(stack), samples), frames),
            (lambda stack, samples: session.process_stack(iter(stack), samples), frames),
        ):
            before = session.status.frame_bytes
            send(sent, wheel)
            assert 0 < session.status.frame_bytes - before - sent.nbytes < 100


def test_scenes_of_alternating_types_are_not_sent_again(remote_client):
    scenes = [np.ones((64, 64), dtype) for dtype in ("u2", "f4")]
    with remote_client.open((64, 64), np.float32) as session:
        wheel = session.attach(np.ones((64, 64)))
        sent = []
        for scene in scenes * 3:
            assert session.process(scene, wheel) == [4096]
            sent.append(session.status.frame_bytes)
    assert sent[-1] - sent[1] < 200


@pytest.mark.parametrize("dtype", ["i2", ">u4", "f2"])
def test_a_stack_is_read_where_it_lies(dtype):
    frames = np.ones((64, 256, 256), dtype)
    with peak_memory(frames[0].nbytes):
        assert reticle.apply(frames, np.ones((2, 2))).tolist() == [4] * 64


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("dy", [-40, -31, 0, 29, 33])
def test_only_the_rows_under_the_masks_count(rng, count, dy):
    frames, masks = rng.integers(-99, 99, (count, 64, 50), "i1"), rng.random((2, 5, 7))
    offsets = {"dy": [dy, dy + 2], "edge": "zero"}
    expected = reticle.apply(frames.astype("f4"), masks, **offsets)
    assert_same_bits(reticle.apply(frames, masks, **offsets), expected)
    assert_same_bits(
        reticle.apply(frames.astype(">f4"), masks, missing="skip", **offsets), expected
    )


def test_a_session_of_int16_takes_what_float32_holds(shared_client):
    scenes = [np.full((4, 4), 3, dtype) for dtype in ("i2", "f4", ">u2", "?", "i2")]
    with shared_client.open((4, 4), np.int16) as session:
        wheel = session.attach(np.ones((4, 4)))
        expected = [[48], [48], [48], [16], [48]]
        assert [row.tolist() for row in session.map(scenes, wheel)] == expected
        calls = []
        rows = session.process_stack(iter(scenes), wheel, progress=lambda *done: calls.append(done))
        assert (rows.tolist(), calls) == (expected, [(1, 0), (5, 0), (5, 5)])
        with pytest.raises(reticle.ArgumentTypeError, match="of int32, but the session was opened"):
            session.process(scenes[0].astype(np.int32), wheel)


def test_a_scene_keeps_its_type_through_a_move(start_server, rng):
    first, second = start_server(), start_server()
    scenes = [extreme_frames(rng, dtype, 40, 40) for dtype in (">i2", "u4", "u4")]
    masks = rng.random((2, 40, 40))
    target = f"{first.address},{second.address}"
    with reticle.Client(target) as client, client.open((40, 40)) as session:
        wheel = session.attach(masks)
        for scene in scenes:
            session.submit(scene, wheel)
        (first if session.status.address == first.address else second).kill()
        rows = [session.collect() for _ in scenes]
        rows.append(session.process(scenes[2], wheel, changed=[]))
    assert_same_bits(rows, reticle.apply([*scenes, scenes[2]], masks))
