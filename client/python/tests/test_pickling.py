"""What can go to another process, and what it carries there."""

import copy
import functools
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import reticle
from reticle import Client, Recipe, ReticleSet
from support import assert_same_bits

TOKEN = "a-token-for-these-tests"


def by_pickle(value, module=pickle):
    return pickle.loads(module.dumps(value))


COPIERS = [by_pickle, functools.partial(by_pickle, module=cloudpickle), copy.copy, copy.deepcopy]


def radiances(client, source):
    with client.open((4, 40)) as session:
        return session.process(np.arange(160).reshape(4, 40) / 7, session.attach(source))


def tenant(client):
    with client.open((1, 1)) as session:
        return client.survey()[session.status.address].tenant


def test_copies_of_a_client_and_of_sets_give_the_same_bits(client, rng):
    masks = rng.random((3, 4, 40))
    sources = [
        ReticleSet.from_array(masks),
        ReticleSet.from_array(masks < 0.5),
        ReticleSet((4, 40), 3, functools.partial(np.take, masks, axis=0)),
        Recipe(masks[0], 5, interpolation="bicubic"),
    ]
    with client.open((1, 1)) as session:
        for copier, source in zip(COPIERS, sources, strict=True):
            expected = radiances(client, source)
            with copier(client) as other:
                assert repr(other) == repr(client)
                for each in COPIERS:
                    assert_same_bits(radiances(other, each(source)), expected)
        assert session.process([[2]], session.attach([[3]])) == [6]


RAMP = np.arange(24).reshape(2, 3, 4)
RELEASED = {
    "bits": lambda: ReticleSet.from_array(RAMP % 3 == 0),
    "bytes": lambda: ReticleSet.from_array(RAMP.astype("u1")),
    "floats": lambda: ReticleSet.from_array(RAMP / 8),
    "recipe": lambda: Recipe(RAMP[1] / 8, count=4, interpolation="bilinear"),
    # These had been attached, so their pickles hold digests too.
    "two-levels": lambda: ReticleSet.from_array((RAMP % 2 * 6 - 5).astype("i1")),
    "broadcast": lambda: ReticleSet.from_array(np.broadcast_to(RAMP[:1, :1] - 2, (9**5, 5, 4))),
    "loader": lambda: ReticleSet((3, 4), 2, functools.partial(np.take, -RAMP.astype("i1"), axis=0)),
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_releases_pickles_open(shared_client, rng, name):
    """Each file's name begins with the commit that wrote it."""
    stored = pickle.loads((Path(__file__).parent / f"pickles/b8671f5-{name}.pickle").read_bytes())
    fresh = RELEASED[name]()
    scene = rng.random(fresh.shape)
    assert repr(stored) == repr(fresh)
    for source in stored, by_pickle(stored):
        assert_same_bits(shared_client.apply(scene, source), shared_client.apply(scene, fresh))


def test_a_loader_is_not_run_again_where_its_node_has_the_set(remote_client):
    masks = {0: [[2]], 1: [[3]]}
    loaded = ReticleSet((1, 1), 2, masks.__getitem__)
    remote_client.apply([[1]], loaded)
    masks.clear()
    assert remote_client.apply([[2]], by_pickle(loaded)).tolist() == [4, 6]


def test_a_pickle_holds_no_more_pixels_than_the_set_does(rng):
    mask = rng.random((64, 64))
    repeated = ReticleSet.from_array(np.broadcast_to(mask, (1000, 64, 64)))
    loaded = ReticleSet((64, 64), 1000, lambda index: mask)
    for source in repeated, loaded:
        data = cloudpickle.dumps(source)
        assert len(data) < 2 * mask.nbytes
        assert list(map(len, pickle.loads(data).blocks())) == list(map(len, source.blocks()))
    assert by_pickle(repeated).digest == loaded.digest


@pytest.mark.parametrize("origin", ["RETICLE_TOKEN", "RETICLE_TOKEN_FILE", "token_file", "token"])
def test_only_a_token_that_was_passed_is_pickled(start_server, tmp_path, monkeypatch, origin):
    (tmp_path / "tokens").write_text(f"here {TOKEN}\nthere another-token-for-these-tests\n")
    server, file = start_server("--token-file", tmp_path / "tokens"), tmp_path / "token"

    def provide(token):
        file.write_text(token)
        value = str(file) if "file" in origin.lower() else token
        if origin.isupper():
            monkeypatch.setenv(origin, value)
        return {} if origin.isupper() else {origin: value}

    client = Client(server.address, **provide(TOKEN))
    assert tenant(client) == "here"
    pickles = [module.dumps(client.apply) for module in (pickle, cloudpickle)]
    provide("another-token-for-these-tests")
    for data in pickles:
        assert (TOKEN.encode() in data) == (origin == "token")
        assert tenant(pickle.loads(data).__self__) == ("here" if origin == "token" else "there")


def test_the_other_sides_environment_changes_neither_the_target_nor_the_use_of_tls(
    server, monkeypatch
):
    in_place = pickle.dumps(Client())
    with monkeypatch.context() as here:
        here.setenv("RETICLE_TARGET", server.address)
        here.setenv("RETICLE_CA", "here.pem")
        remote = pickle.dumps(Client())
    monkeypatch.setenv("RETICLE_TARGET", "unix:/elsewhere")
    with pickle.loads(in_place) as client:
        assert client.apply([[2]], [[3]]) == 6
    assert server.address in repr(pickle.loads(remote))
    with pytest.raises(reticle.InvalidArgumentError, match=r"cannot read here\.pem"):
        pickle.loads(remote).open((1, 1))
    for there, used in ("", "here"), ("there.pem", "there"):
        monkeypatch.setenv("RETICLE_CA", there)
        with pytest.raises(reticle.InvalidArgumentError, match=rf"cannot read {used}\.pem"):
            pickle.loads(remote).open((1, 1))


def test_every_error_keeps_its_type_and_its_words():
    kinds = [kind for kind in map(vars(reticle).get, reticle.__all__) if isinstance(kind, type)]
    errors = [kind("why") for kind in kinds if issubclass(kind, Exception)]
    for error in *errors, reticle.NodeError("why", orderly=True):
        copied = by_pickle(error)
        assert (type(copied), str(copied), vars(copied)) == (type(error), "why", vars(error))


def test_what_belongs_to_a_session_says_what_to_send_instead(shared_client):
    with shared_client.open((1, 1)) as session:
        wheel = session.attach([[2]])
        for module in pickle, cloudpickle:
            with pytest.raises(TypeError, match=r"send the Client .* open a session there"):
                module.dumps(session)
            for value in wheel, wheel.spin(), reticle.Layer(wheel):
                with pytest.raises(TypeError, match=r"send the ReticleSet .* attach it there"):
                    module.dumps(value)
        assert session.process([[3]], copy.deepcopy(wheel.spin())) == [6]
        assert copy.deepcopy(reticle.Layer(wheel)).set is copy.copy(wheel) is wheel
        assert by_pickle(session.status) == session.status


def test_a_spawned_worker_takes_them_and_gives_back_results_and_errors(remote_client, rng):
    frames, recipe = rng.random((2, 8, 8)), Recipe(rng.random((8, 8)), 3)
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker,
        Client(threads=1) as in_place,
    ):
        expected = in_place.apply(frames, recipe)
        for client in in_place, remote_client:
            assert_same_bits(worker.submit(client.apply, frames, recipe).result(), expected)
            with pytest.raises(reticle.InvalidArgumentError, match="sample 0: at dx = 9"):
                worker.submit(client.apply, frames, recipe, dx=9).result()
