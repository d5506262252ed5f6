"""A bad layer fails its frame alone, in a node's words, and is named by its place."""

import numpy as np
import pytest

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, Layer, LimitError
from support import peak_memory

PAST = "is past the limit of 1/64 to 64 (reticled --max-layer-scale)"
# Each follows three good layers.
BAD_FIELDS = [
    ({"index": 2}, "layer 3: there is no image 2; the set has 0 to 1"),
    ({"index": [0, -1]}, "layer 4: there is no image -1; the set has 0 to 1"),
    ({"index": 2**32}, "layer 3: there is no image 4294967296; the set has 0 to 1"),
    ({"dx": np.nan}, "layer 3: dx is nan"),
    ({"dx": [[0, 0], [0, np.nan]], "dy": [[0], [np.inf]]}, "layer 5: dy is inf"),
    ({"angle": -np.inf}, "layer 3: the angle is -inf"),
    ({"scale": np.inf}, "layer 3: the scale is inf"),
    ({"gain": [1, np.nan]}, "layer 4: the gain is nan"),
    ({"scale": 0}, "layer 3: the scale is 0; it must be more than 0"),
    ({"scale": -1.5}, "layer 3: the scale is -1.5; it must be more than 0"),
    ({"scale": [64, 64.001]}, f"layer 4: a scale of 64.001 {PAST}"),
    ({"scale": [1 / 64, 0.0156]}, f"layer 4: a scale of 0.0156 {PAST}"),
    ({"mode": "oclude"}, "layer 3: the mode must be add or occlude"),
    ({"mode": ["add", "Add"]}, "layer 4: the mode must be add or occlude"),
    ({"dx": np.ma.masked}, "layer 3: dx has a masked value, but only pixels may be masked"),
    (
        {"dx": [1, 2], "gain": range(10**30)},
        f"layer 3: fields of the shapes (2,), ({10**30},) do not broadcast together",
    ),
]
PASS = "pass an array, or a list, of bool, integers or floats"
WRONG_KINDS = [
    ({"index": 0.5}, "layer 3: there is no image 0.5; the set has 0 to 1"),
    ({"index": True}, "layer 3: the index must hold integers, not bool"),
    ({"mode": 1}, 'layer 3: the mode must be "add" or "occlude", not int'),
    ({"dx": None}, f"layer 3: dx must hold real numbers, not None; {PASS}"),
    ({"dx": 10**400}, f"layer 3: dx must hold real numbers, not object; {PASS}"),
    ({"dy": "1"}, f"layer 3: dy must hold real numbers, not str; {PASS}"),
    ({"gain": 1j}, f"layer 3: the gain must hold real numbers, not complex; {PASS}"),
]
BAD_FIELDS += WRONG_KINDS


@pytest.fixture
def session(shared_client):
    with shared_client.open((1, 1)) as session:
        yield session


def as_worded_for(session, message):
    """An error in place names no server's flag."""
    return (
        message.partition(" (reticled")[0] if session.status.address == "this process" else message
    )


def refusal(session, dots, layers):
    """The error, which every call must give alike and then leave the session usable."""
    errors = []
    for call in session.process, session.submit, lambda *_, layers: session.compose([[2]], layers):
        assert session.process([[1]], dots.spin(0, 1)) == [1]
        with pytest.raises(reticle.ReticleError) as caught:
            call([[2]], dots.spin(), layers=layers)
        errors.append((caught.type, str(caught.value)))
        assert session.process([[2]], dots.spin(0, 1), changed=[], layers=Layer(dots)) == [3]
    assert session.uncollected == session.status.moves == 0
    assert errors == [errors[0]] * 3
    return errors[0]


@pytest.mark.parametrize(("fields", "message"), BAD_FIELDS, ids=[m for _, m in BAD_FIELDS])
def test_bad_fields(session, fields, message):
    dots = session.attach(np.ones((2, 1, 1)))
    layers = [Layer(dots), Layer(dots, [0, 1]), Layer(dots, **fields), Layer(dots, 9)]
    kind = LimitError if "limit" in message else InvalidArgumentError
    if any(fields is wrong for wrong, _ in WRONG_KINDS):
        kind = ArgumentTypeError
    assert refusal(session, dots, layers) == (kind, as_worded_for(session, message))


def test_bad_sets_and_lists(shared_client, session):
    dots, released = session.attach([[1]]), session.attach([[2]])
    session.release(released)
    angles_only = session.attach(reticle.Recipe([[1]], 0))
    with shared_client.open((1, 1)) as other:
        foreign = other.attach([[1]])
    for layers, message in [
        ([Layer(dots), Layer(released)], f"layer 1: set {released.id} is not attached"),
        (Layer(foreign, dx=[0, 1]), f"layer 0: set {foreign.id} is not attached"),
        (Layer(np.ones((1, 1))), "layer 0: the set must come from Session.attach; it is ndarray"),
        ([Layer(dots, [0, 0]), dots], "layer 2: it must be a Layer, not AttachedSet"),
        (dots, "layers must be a Layer or a list of them, not AttachedSet"),
    ]:
        assert refusal(session, dots, layers) == (ArgumentTypeError, message)
    no_image = "layer 0: there is no image 0; the set has none"
    assert refusal(session, dots, Layer(angles_only)) == (InvalidArgumentError, no_image)
    kind, message = refusal(session, dots, Layer(dots, dx=[[1], [2, 3]]))
    assert kind is InvalidArgumentError
    assert message.startswith("layer 0: dx must be an array")


def test_too_many_are_refused_before_any_is_copied(session):
    dots = session.attach([[1]])
    for layers, count in [
        ([Layer(dots)] * 4097, 4097),
        ([Layer(dots, dx=np.zeros(4096)), Layer(dots)], 4097),
        (Layer(dots, dx=np.zeros((4000, 1)), dy=np.zeros(4000)), 4000**2),
        (Layer(dots, gain=range(10**30)), 10**30),
    ]:
        limit = "exceed the limit of 4096"
        if count == 4097:  # The other counts are past what the flag allows.
            limit += " (reticled --max-layers-per-frame)"
        with peak_memory(200_000):
            found = refusal(session, dots, layers)
        assert found == (LimitError, as_worded_for(session, f"{count} layers in a frame {limit}"))


def test_the_limits_are_the_nodes(start_server):
    flags = "--max-layers-per-frame", 600, "--max-layer-scale", 2, "--max-message-bytes", 4096
    with reticle.Client(start_server(*flags).address) as client, client.open((1, 1)) as session:
        dots = session.attach([[1]])
        for fields, message in [
            ({"index": [0] * 601}, "601 layers in a frame exceed the limit of 600"),
            ({"scale": 3}, "layer 0: a scale of 3 is past the limit of 1/2 to 2"),
            ({"dx": range(600)}, "bytes of samples and layers in a message exceed the limit"),
        ]:
            with pytest.raises(LimitError, match=message):
                session.submit([[1]], dots.spin(), layers=Layer(dots, **fields))
        assert session.uncollected == session.status.frame_bytes == 0
