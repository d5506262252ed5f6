"""What is past a limit is refused before it is read, and only if no node could take it."""

import numpy as np
import numpy.ma  # Now, and not while memory is being measured.
import pytest
from scipy.sparse import eye_array

import reticle
from reticle import InvalidArgumentError, LimitError
from support import (
    Server,
    assert_same_bits,
    naming,
    peak_memory,
    target_of,
    whole_numbers,
)

LITTLE = 4 << 20
SIDES = (512, 512)
MANY = 30_000_000


class Watched:
    """An array in a file, which counts the images read from it."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.read = array, array.shape, array.dtype, 0

    def __getitem__(self, index):
        part = self.array[index]
        self.read += part.size // part.shape[-1] // part.shape[-2]
        assert self.read < 1000, "it is being read whole"
        return part


def ones(*shape, dtype=np.float64):
    return np.broadcast_to(np.ones((), dtype), shape)


@pytest.fixture
def client(shared_client):
    return shared_client


@pytest.fixture(scope="module")
def small_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("small") / "log", "--device-memory", "8MiB")
    yield server
    server.kill()


@pytest.fixture
def small(small_server):
    with reticle.Client(small_server.address) as client:
        yield client


def loaded(count, shape=SIDES, dtype=np.float64):
    file = Watched(ones(count, *shape, dtype=dtype))
    return reticle.ReticleSet(shape, count, file.__getitem__)


@pytest.mark.parametrize(
    ("make", "flag"),
    [
        (lambda: np.broadcast_to(1, (65537, *SIDES)), "--max-reticles-per-set"),
        (lambda: [ones(*SIDES)] * 65537, "--max-reticles-per-set"),
        (lambda: [[[1] * 512] * 512] * 65537, "--max-reticles-per-set"),
        (lambda: ones(2**32, 1, 1), None),
        (lambda: reticle.ReticleSet.from_array(ones(65537, *SIDES)), "--max-reticles-per-set"),
        (lambda: loaded(65537, (1, 1)), "--max-reticles-per-set"),
        (lambda: loaded(2**25, (1, 1)), None),
        (lambda: ones(60000, 60000), "--max-reticle-pixels"),
        (lambda: loaded(1, (60000, 60000)), "--max-reticle-pixels"),
        (lambda: [range(60000)] * 60000, "--max-reticle-pixels"),
        (lambda: ones(70000, 70000), None),
        (lambda: ones(65536, 4096, 4096), "--device-memory"),
        (lambda: Watched(ones(65536, 4096, 4096)), "--device-memory"),
        (lambda: loaded(65536, (4096, 4096)), "--device-memory"),
    ],
)
def test_a_set_past_a_limit_is_not_read(client, make, flag):
    with client.open((1, 1)) as session:
        for call in session.attach, lambda masks: client.apply([[1]], masks, dx=1):
            with peak_memory(LITTLE), pytest.raises(LimitError, match=naming(flag, session)):
                call(make())
        assert session.process([[2]], session.attach([[3]]).spin()) == [6]
        assert session.status.moves == 0


@pytest.mark.parametrize(
    ("make", "flag"),
    [
        (lambda: reticle.Recipe(ones(60000, 60000), 1, (1000, 1000)), "--max-reticle-pixels"),
        (lambda: reticle.Recipe(eye_array(60000), 1, (1000, 1000)), "--max-reticle-pixels"),
        (lambda: reticle.Recipe(Watched(ones(70000, 70000))), None),
        (lambda: reticle.Recipe(ones(4096, 4096), 1, (5000, 5000)), "--max-reticle-pixels"),
        (lambda: reticle.Recipe(ones(4096, 4096), 65537), "--max-reticles-per-set"),
        (lambda: reticle.Recipe(ones(4096, 4096), 65536), "--device-memory"),
    ],
)
def test_nor_is_a_template(client, make, flag):
    with client.open((1, 1)) as session, peak_memory(LITTLE):
        with pytest.raises(LimitError, match=naming(flag, session)):
            session.attach(make())
        assert session.status.upload_bytes == 0


def test_a_file_larger_than_the_node(small, tmp_path):
    masks = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(65536, *SIDES))
    (tmp_path / "sparse").unlink()
    refusal = r"at least 64\.0 GiB .* can have is 8\.0 MiB .*--device-memory"
    with small.open(SIDES) as session:
        for call in session.attach, lambda masks: small.apply(ones(*SIDES), masks):
            with peak_memory(LITTLE), pytest.raises(LimitError, match=refusal):
                call(masks)


def test_a_set_too_large_to_copy():
    with pytest.raises(LimitError, match=r"a copy of the reticles needs 1\.0 PiB"):
        reticle.ReticleSet.from_array(Watched(ones(2**24, 4096, 4096)))


def test_the_scene_and_the_number_of_sets_count(small):
    masks = Watched(ones(7, *SIDES))
    with small.open(SIDES) as session, pytest.raises(LimitError, match="--device-memory"):
        session.attach(masks)
    with small.open((1, 1)) as session:
        for value in range(64):
            session.attach([[value]])
        with pytest.raises(LimitError, match="--max-sets-per-session"):
            session.attach(masks)
    assert masks.read == 0


def test_a_compact_set_is_refused_only_once_it_is_known_not_to_fit(small):
    masks = np.zeros((64, *SIDES), np.uint8)  # 2 MiB as bits, and 16 as bytes.
    masks[:, 255, 255] = 7
    assert small.apply([[1]], masks, edge="zero").shape == (64,)
    assert small.apply([[1]], loaded(64, dtype=bool), edge="zero").shape == (64,)
    masks[5, 0, 0] = 8
    with small.open((1, 1)) as session:
        with pytest.raises(LimitError, match=r"at least 16\.0 MiB"):
            session.attach(file := Watched(masks))
        assert 5 < file.read < 16
        with pytest.raises(LimitError, match=r"at least 32\.0 MiB"):
            session.attach(file := Watched(ones(1024, *SIDES, dtype=np.uint8)))
        assert file.read == 0


def test_a_large_loader_is_read_when_attached_until_it_proves_too_wide(small, monkeypatch):
    monkeypatch.setattr("reticle._sets._MOST_PIXELS_READ_AT_ONCE", 0)
    calls = []

    def load(index):
        calls.append(index)
        return ones(*SIDES, dtype=bool if index < 3 else float)

    with small.open((1, 1), edge="zero") as session:
        with pytest.raises(LimitError, match=r"at least 64\.0 MiB"):
            session.attach(reticle.ReticleSet(SIDES, 64, load))
        assert max(calls) == 3
        fitting = reticle.ReticleSet(SIDES, 5, load)
        assert session.process([[2]], session.attach(fitting).spin()).tolist() == [2] * 5
    expected = reticle.ReticleSet.from_array(np.ones((5, *SIDES))).digest
    assert reticle.ReticleSet(SIDES, 5, load).digest == fitting.digest == expected


def test_a_tenants_share_counts(start_server):
    masks = Watched(ones(9, *SIDES))
    with (
        reticle.Client(start_server("--max-tenant-memory", "8MiB").address) as client,
        pytest.raises(LimitError, match="--max-tenant-memory"),
    ):
        client.apply([[1]], masks)
    assert masks.read == 0


def test_a_pool_refuses_only_what_no_node_could_take(small_server, start_server):
    large = start_server("--device-memory", "32MiB")
    large.kill()
    with reticle.Client(target_of([small_server, large]), retry_budget=0) as client:
        session = client.open((1, 1), edge="zero")
        with pytest.raises(reticle.ReticleError):
            session.attach(masks := Watched(ones(9, *SIDES)))
        assert masks.read >= 9  # The node that is down might have taken it.

        session = client.open((1, 1), edge="zero")
        large.start()
        with pytest.raises(LimitError, match=r"can have is 32\.0 MiB"):
            session.attach(masks := Watched(ones(40, *SIDES)))
        assert masks.read == 0
        assert session.process([[2]], session.attach(ones(9, *SIDES)).spin()).tolist() == [2] * 9
        assert session.status.address == large.address


def test_an_address_that_cannot_be_resolved_may_be_a_large_node(small_server, tmp_path):
    absent = f"unix:{tmp_path}/{'x' * 120}"
    with (
        reticle.Client(f"{small_server.address},{absent}", retry_budget=0) as client,
        pytest.raises(reticle.ReticleError),
    ):
        client.apply([[1]], masks := Watched(ones(9, *SIDES)))
    assert masks.read >= 9


@pytest.mark.parametrize("count", [MANY, 16_000_000])
@pytest.mark.parametrize(
    "make",
    [
        lambda wheel, count: wheel.conical(ones(count, dtype=int)),
        lambda wheel, count: wheel.conical(range(count), range(count)),
        lambda wheel, count: wheel.at_angles(range(count), dy=1),
        lambda wheel, count: wheel.spin(0, count, ones(count)),
    ],
)
def test_too_many_samples_are_not_read(client, make, count):
    with client.open((1, 1)) as session:
        wheel = session.attach(reticle.Recipe([[1]], 2))
        flag = naming("--max-samples-per-frame" if count < MANY else None, session)
        for call, scene in (session.submit, [[1]]), (session.process_stack, ones(10**6, 1, 1)):
            with peak_memory(LITTLE), pytest.raises(LimitError, match=flag):
                call(scene, make(wheel, count))
        assert session.uncollected == 0


def test_a_node_may_allow_more_samples_or_fewer(start_server):
    with reticle.Client(start_server("--max-samples-per-frame", 70000).address) as client:
        session = client.open((1, 1))
        assert session.process([[1]], session.attach([[2]]).conical([0] * 70000)).sum() == 140000
    with reticle.Client(start_server("--max-samples-per-frame", 8).address) as client:
        with pytest.raises(LimitError, match="--max-samples-per-frame"):
            client.apply([[1]], masks := Watched(ones(9, *SIDES)))
        assert masks.read == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c, s, w: w.conical([0, 0], range(MANY)), "dx has the shape"),
        (lambda c, s, w: w.conical([0, 0], range(10**30)), "dx has the shape"),
        (lambda c, s, w: w.spin(dy=ones(MANY)), "dy has the shape"),
        (lambda c, s, w: w.conical([range(MANY)]), "one dimension"),
        (lambda c, s, w: c.apply([[1]], [[[1]]] * 2, dx=range(MANY)), "does not broadcast"),
        (lambda c, s, w: s.process([[1]], w.spin(), changed=range(MANY)), "a list of"),
        (lambda c, s, w: s.process([range(6000)] * 6000, w.spin()), "opened for"),
        (lambda c, s, w: s.process(Watched(ones(MANY, 9, 9)), w.spin()), "opened for"),
        (
            lambda c, s, w: s.process(
                np.ma.array(ones(MANY, 9), mask=ones(MANY, 9, dtype=bool)), w.spin()
            ),
            "opened for",
        ),
        (lambda c, s, w: s.process_stack([ones(*SIDES)] * 9999, w.spin()), "opened for"),
        (lambda c, s, w: s.attach(range(MANY)), "reticles are"),
        (lambda c, s, w: reticle.Recipe([ones(*SIDES)] * 9999), "height, width"),
        (lambda c, s, w: reticle.ReticleSet((1, 1), 1, lambda _: range(MANY)), "reticle 0 is"),
        (lambda c, s, w: c.open(range(MANY)), "height, width"),
    ],
)
def test_what_has_the_wrong_shape_is_not_converted(client, call, message):
    with client.open((1, 1)) as session:
        wheel = session.attach([[1]])
        with peak_memory(LITTLE), pytest.raises(InvalidArgumentError, match=message):
            call(client, session, wheel)


@pytest.mark.parametrize("dtype", [np.float64, np.uint8])
def test_apply_converts_large_masks_a_block_at_a_time(client, rng, monkeypatch, dtype):
    monkeypatch.setattr("reticle._set_pixels._BLOCK_PIXELS", 64 << 10)
    scene, two = whole_numbers(rng, (256, 256)), whole_numbers(rng, (2, 1, 256, 256), dtype)
    copies = 80 if dtype is np.uint8 else 20  # 10 MiB, as they travel.
    masks = np.ma.masked_array(np.broadcast_to(two, (2, copies, 256, 256)))
    with peak_memory(8 << 20):
        radiances = client.apply(scene, masks)
    assert_same_bits(radiances, client.apply(scene, two).repeat(copies, 1))


def test_a_copy_of_a_broadcast_array_is_small_and_still_a_copy(rng):
    rows = rng.random((6, 1, 512))
    expected = reticle.ReticleSet.from_array(rows.repeat(512, 1)).digest
    with peak_memory(1 << 20):
        reticles = reticle.ReticleSet.from_array(np.broadcast_to(rows, (6, *SIDES)))
    rows[4, 0, 3] = np.inf
    assert reticles.digest == expected
    with pytest.raises(InvalidArgumentError, match="reticle 4, row 0, column 3 is inf"):
        reticle.ReticleSet.from_array(np.broadcast_to(rows, (6, *SIDES)))


def test_masks_that_the_cpu_reads_where_they_lie_need_no_room():
    def note_memory(done, total):
        used.append(client.survey()["this process"].device_memory.used_bytes)

    masks, used = np.ones((5, *SIDES), np.float32), []
    with reticle.Client(backend="cpu") as client:
        for given in masks, masks[::-1]:
            assert client.apply([[2]], given, edge="zero", progress=note_memory).tolist() == [2] * 5
    assert used[0] < masks.nbytes / 100 < masks.nbytes <= used[1]
