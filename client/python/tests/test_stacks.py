"""Many frames in one call: `process_stack` and `apply`."""

import threading
import weakref

import h5py
import numpy as np
import pytest
import zarr

import reticle
from support import (
    assert_same_bits,
    ctrl_c_while_in,
    peak_memory,
    reference,
    serving,
    target_of,
    whole_numbers,
)


class Lazy:
    """Frames that exist only when they are read. Frame f is filled with f mod 251."""

    dtype = np.dtype(np.uint8)

    def __init__(self, frames, side=256, fails_at=None):
        self.shape = frames, side, side
        self.fails_at = fails_at
        self.threads = set()

    def __getitem__(self, index):
        numbers = np.arange(index[0].start, index[0].stop)
        self.threads.add(threading.get_ident())
        if self.fails_at in numbers:
            raise OSError("a bad disc")
        return np.repeat((numbers % 251).astype(np.uint8), self.shape[1] ** 2).reshape(
            -1, *self.shape[1:]
        )


def products(frames, masks):
    """Exact for whole numbers."""
    return np.tensordot(frames, masks.astype(np.float64), ([-2, -1], [-2, -1]))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_each_row_has_the_bits_of_its_frame_alone(client, rng, dtype):
    frames = (rng.random((3, 7, 21, 140)) * 255).astype(dtype)
    with client.open((21, 140), dtype, edge="zero") as session:
        wheel = session.attach(rng.standard_normal((5, 19, 133)))
        turned = session.attach(reticle.Recipe(rng.random((9, 9)), 0, (12, 12)))
        for samples in (
            wheel.spin(3, 9),
            wheel.spin(0, 0),
            wheel.conical([4, 0, 0], dx=[9, -1, -1], dy=2),
            turned.at_angles([10.5, 200]),
        ):
            alone = [[session.process(frame, samples) for frame in row] for row in frames]
            assert_same_bits(session.process_stack(frames, samples), alone)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[1, 2],
        lambda a: a[:0],
        lambda a: a[:, :0],
        lambda a: a[::-2, None, 1:, ::-1],
        lambda a: np.broadcast_to(a[0, 0], (2, 3, 6, 6)),
        lambda a: a.T,
        np.asfortranarray,
        lambda a: a.astype(">u2"),
        lambda a: a.astype(np.int64),
        lambda a: a.astype(np.float16),
        lambda a: a > 50,
        lambda a: a.tolist(),
        lambda a: np.frombuffer(b"x" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    ],
)
def test_any_leading_axes_strides_and_type(client, rng, view):
    frames, masks = (
        view(whole_numbers(rng, (6, 6, 6, 6), np.uint16)),
        whole_numbers(rng, (2, 3, 6, 6)),
    )
    assert_same_bits(client.apply(frames, masks), products(np.asarray(frames), masks))


def test_apply_is_one_line(rng, server, monkeypatch):
    frames, masks = whole_numbers(rng, (4, 9, 10)), whole_numbers(rng, (2, 3, 5, 4))
    flat, dx = masks.reshape(6, 5, 4), [[-1], [7]]
    expected = [reference(f, flat, range(6), np.repeat(dx, 3), 2).reshape(2, 3) for f in frames]
    for target in None, server.address:
        assert_same_bits(
            reticle.apply(frames, masks, dx=dx, dy=2, edge="zero", target=target), expected
        )
    assert_same_bits(reticle.apply(frames[0], masks[0, 0]), reference(frames[0], flat, [0])[0])
    assert_same_bits(
        reticle.apply(frames, reticle.ReticleSet.from_array(flat)), reticle.apply(frames, flat)
    )
    assert reticle.apply(frames, masks[:, :0]).shape == (4, 2, 0)
    monkeypatch.setenv("RETICLE_TARGET", "no such: target")
    with pytest.raises(reticle.InvalidArgumentError, match="no such"):
        reticle.apply(frames, masks)


def test_missing_and_masked_pixels(client):
    frames = np.array([[[1, np.nan]], [[2, 4]], [[np.inf, np.nan]]], np.float32)
    masks = np.array([[[1, 0]], [[1, 1]]])
    assert_same_bits(client.apply(frames, masks), [[1, np.nan], [2, 6], [np.inf, np.nan]])
    assert_same_bits(client.apply(frames, masks, missing="skip"), [[1, 1], [2, 6], [np.inf] * 2])
    assert np.isnan(frames[0, 0, 1])
    assert_same_bits(client.apply(np.ma.masked_invalid(frames), masks), [[1, 1], [2, 6], [0, 0]])
    assert_same_bits(client.apply(frames[1], np.ma.masked_array(masks, [[[1, 0]]] * 2)), [0, 4])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"frames": np.ones(4)}, r"frames are \(..., height, width\), not \(4,\)"),
        ({"masks": 1}, r"masks are \(..., height, width\)"),
        ({"frames": np.ones((2, 2), complex)}, "real numbers"),
        ({"frames": "scan.npy"}, "real numbers"),
        ({"frames": [[1, 2], [3]]}, "must be an array"),
        ({"frames": np.ones((3, 0, 2))}, "has no pixels"),
        ({"masks": np.ones((3, 3))}, "does not fit at any offset"),
        ({"masks": [[[0, 0]], [[0, np.inf]]]}, "reticle 1, row 0, column 1 is inf"),
        ({"dx": [1, 2, 3]}, r"dx has the shape \(3,\)"),
        ({"dy": np.nan}, "sample 0: dy is nan"),
        ({"missing": "drop"}, "'nan' or 'skip'"),
        ({"edge": "wrap"}, "'error' or 'zero'"),
    ],
)
def test_bad_arguments_are_named(client, arguments, cause):
    with pytest.raises(reticle.InvalidArgumentError, match=cause):
        client.apply(**{"frames": np.ones((3, 2, 2)), "masks": np.ones((2, 2, 2)), **arguments})


def test_a_stack_leaves_the_scene_and_uncollected_frames_as_they_were(client, rng):
    # The larger frames are too large to cross a network in a stack.
    for shape in (40, 130), (1100, 1000):
        scene, frames = whole_numbers(rng, shape, float), whole_numbers(rng, (2, *shape), float)
        masks = whole_numbers(rng, (9, 40, 130))
        with client.open(shape) as session:
            samples = session.attach(masks).spin()
            before = session.process(scene, samples)
            session.submit(scene, samples, changed=[])
            expected = [reference(frame, masks, range(9)) for frame in frames]
            assert_same_bits(session.process_stack(frames, samples), expected)
            with pytest.raises(reticle.InvalidArgumentError, match="session was opened for"):
                session.process_stack(frames[:, 1:], samples)
            assert_same_bits(session.process(scene, samples, changed=[]), before)
            assert_same_bits(session.collect(), before)
            kept = weakref.ref(frames)
            del frames
            assert kept() is None


@pytest.mark.parametrize("kind", ["memmap", "h5py", "zarr"])
def test_files_are_read_in_blocks(client, rng, tmp_path, kind):
    frames, masks = (
        whole_numbers(rng, (5, 70, 128, 128), np.uint16),
        whole_numbers(rng, (3, 128, 128)),
    )
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        if kind == "memmap":
            np.save(tmp_path / "scan.npy", frames)
            stored = np.load(tmp_path / "scan.npy", mmap_mode="r")
        elif kind == "h5py":
            stored = file.create_dataset("scan", data=frames, chunks=(4, 16, 64, 64))
        else:
            stored = zarr.open_array(
                tmp_path / "scan",
                mode="w",
                shape=frames.shape,
                dtype="u2",
                chunks=(4, 16, 128, 128),
            )
            stored[...] = frames
        reports = []
        radiances = client.apply(stored, masks, progress=lambda *report: reports.append(report))
    assert_same_bits(radiances, products(frames, masks))
    # In a file with chunks, each block is whole ones, and so each chunk is read once.
    done = [128, 256, 350] if kind == "memmap" else [128, 256, 280, 312, 344, 350]
    assert reports == [(count, 350) for count in done]


def test_memory_does_not_grow_with_the_stack_and_reading_is_on_another_thread(client, request):
    # On a busy host, even a stack for one near node may be dealt, and so keep 256 MiB of parts.
    kept_parts = 256 << 20 if request.node.callspec.id == "remote" else 0
    frames = Lazy(16000)  # 1,000 MiB.
    with peak_memory(kept_parts + (60 << 20)):
        radiances = client.apply(frames, np.ones((1, 2)))
    assert_same_bits(radiances, np.arange(16000) % 251 * 2)
    assert threading.get_ident() not in frames.threads


def test_a_list_of_frames_has_the_type_that_holds_them_all(client):
    frames = [np.full((2, 2), 3, np.uint8), [[0.5] * 2] * 2, np.eye(2, dtype=bool)]
    assert client.apply(frames, np.ones((2, 2))).tolist() == [12, 2, 2]
    with pytest.raises(reticle.InvalidArgumentError, match=r"item 3 is \(1, 2\), not \(2, 2\)"):
        client.apply([*frames, np.ones((1, 2))], np.ones((2, 2)))


def test_an_iterator_of_frames_may_reuse_its_buffer(client):
    def film(length):
        frame = np.zeros((256, 256), np.uint8)
        for number in range(length):
            frame[127, 127] = number
            yield frame

    reports = []
    radiances = client.apply(film(200), [[2]], progress=lambda *report: reports.append(report))
    assert_same_bits(radiances, np.arange(200) * 2)
    assert reports == [(96, 0), (192, 0), (200, 0), (200, 200)]
    assert client.apply(film(0), np.ones((3, 1, 1))).shape == (0, 3)
    assert client.apply(film(2), np.ones((0, 1, 1))).shape == (2, 0)
    with client.open((256, 256), np.uint8) as session:
        samples = session.attach([[1]]).spin(0, 3)
        assert session.process_stack(film(0), samples).shape == (0, 3)
        with pytest.raises(reticle.InvalidArgumentError, match=r"frame 100 is \(1, 1\)"):
            session.process_stack(iter([*film(100), [[1]]]), samples)


def test_the_session_outlasts_an_error_or_an_interrupt_in_mid_stack(client):
    def stop(done, total):
        raise reticle.StateError("enough")

    with client.open((256, 256), np.uint8) as session:
        samples = session.attach(np.ones((1, 2))).spin()
        with pytest.raises(OSError, match="a bad disc"):
            session.process_stack(Lazy(500, fails_at=300), samples)
        with pytest.raises(reticle.StateError, match="enough"):
            session.process_stack(Lazy(500), samples, progress=stop)
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("process_stack"):
            session.process_stack(Lazy(10_000_000), samples)
        assert_same_bits(session.process_stack(Lazy(200), samples)[:, 0], np.arange(200) * 2)
        assert session.uncollected == 0
    assert not [thread for thread in threading.enumerate() if "reticle-reader" in thread.name]


def test_a_long_call_shows_its_progress_and_a_quick_one_does_not(client, capsys, monkeypatch):
    client.apply(np.ones((2, 2)), np.ones((2, 2)), progress=True)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("reticle._stacks._SECONDS_BETWEEN_REPORTS", 0)
    client.apply(Lazy(192), np.ones((1, 1)), progress=True)
    lines = capsys.readouterr().err.split("\r")
    assert [line.partition(",")[0] for line in lines] == [
        "",
        "96 of 192 frames (50%)",
        "192 of 192 frames (100%)",
    ]
    assert lines[-1].endswith("\n")


def test_a_stack_survives_its_nodes(start_server):
    servers = [start_server(), start_server("--max-message-bytes", "300KiB"), start_server()]
    alive = servers.copy()

    def kill_a_node(done, total):
        if len(alive) > 1 and done >= 300 * (4 - len(alive)):
            first = serving(session, servers)
            alive.remove(node := first if first in alive else alive[-1])
            node.kill()

    with reticle.Client(target_of(servers)) as client, client.open((256, 256), np.uint8) as session:
        samples = session.attach(np.eye(2, dtype=bool)).spin()
        radiances = session.process_stack(Lazy(1500), samples, progress=kill_a_node)
        session.process(np.zeros((256, 256), np.uint8), samples)
        assert session.status.address == alive[0].address
        assert sum(session.status.frames_on.values()) == 1501
    assert_same_bits(radiances[:, 0], np.arange(1500) % 251 * 2)


def test_small_frames_share_messages(remote_client):
    with remote_client.open((1, 1), np.uint8) as session:
        frames = np.arange(1000).astype(np.uint8).reshape(-1, 1, 1)
        session.process_stack(frames, session.attach([[1]]).spin())
        assert session.status.frame_bytes < 1100
