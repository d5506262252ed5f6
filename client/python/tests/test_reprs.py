"""What the objects say of themselves."""

from importlib import metadata

import numpy as np

import reticle
from reticle import Layer, Recipe, ReticleSet


def test_the_version_is_the_distributions():
    assert reticle.__version__ == metadata.version("reticle-client")


def test_a_client_says_where_it_computes_and_shows_no_secret(monkeypatch):
    monkeypatch.setenv("RETICLE_TOKEN", "secret")
    assert repr(reticle.Client(backend="cpu")) == "<reticle.Client on this host, backend='cpu'>"
    with reticle.Client("a:1", token="secret") as client:
        assert repr(client) == "<reticle.Client for 'a:1'>"
        assert "secret" not in repr(vars(client))
    assert repr(client) == "<reticle.Client for 'a:1', closed>"


def test_sets_say_their_size_and_form():
    masks = np.ones((3, 4, 5), bool)
    assert [
        (len(source), repr(source))
        for source in (
            ReticleSet.from_array(masks),
            ReticleSet((4, 5), 1, lambda index: masks[index] * 0.5),
            Recipe(masks[0], 7, (2, 2)),
        )
    ] == [
        (3, "<reticle.ReticleSet: 3 reticles of 4 x 5, as bits>"),
        (1, "<reticle.ReticleSet: 1 reticle of 4 x 5, as float32, from a loader>"),
        (7, "<reticle.Recipe: 7 reticles of 2 x 2, from a template of 4 x 5 by area>"),
    ]


def test_a_session_and_what_it_makes(shared_client):
    with shared_client.open((4, 5), np.uint16, label="job") as session:
        wheel = session.attach(Recipe(np.ones((4, 5)), 3))
        session.submit(None, wheel)
        name = "<reticle.Session 'job': 4 x 5 of uint16"
        assert repr(session) == f"{name}, on {session.status.address}, 1 set, 1 uncollected>"
    assert repr(session) == f"{name}, closed>"
    assert repr(wheel).startswith(
        f"<reticle.AttachedSet {wheel.id}: 3 reticles of 4 x 5, from a template"
    )
    assert (len(wheel), wheel.count, wheel.shape) == (3, 3, (4, 5))
    made = wheel.spin(2, 40), wheel.conical([0, 1], dy=0.5), wheel.at_angles(10)
    assert [(len(samples), repr(samples)) for samples in made] == [
        (40, f"<reticle.Samples: 40 of set {wheel.id}, in a row from 2>"),
        (2, f"<reticle.Samples: 2 of set {wheel.id}, by index, with offsets>"),
        (1, f"<reticle.Samples: 1 of set {wheel.id}, at angles>"),
    ]
    layer = Layer(wheel, dx=np.zeros(5000), mode="occlude")
    assert repr(layer) == f"Layer({wheel!r}, dx=<array of (5000,)>, mode='occlude')"


def test_a_length_of_zero_does_not_make_them_false(shared_client):
    with shared_client.open((1, 1)) as session:
        wheel = session.attach(Recipe([[1]], 0))
        for empty in wheel, wheel.source, wheel.at_angles([]):
            assert (len(empty), bool(empty)) == (0, True)
