"""Each exception names its cause, and leaves the session usable."""

import numpy as np
import pytest

import reticle
from reticle import InvalidArgumentError, LimitError, StateError

SCENE = np.ones((20, 30), np.float32)


def spoiled(value):
    masks = np.ones((3, 4, 5))
    masks[2, 1, 3] = value
    return masks


BAD_CALLS = [
    (lambda s, w: s.process(SCENE.T, w.spin()), r"\(30, 20\) of float32, but .* \(20, 30\)"),
    (lambda s, w: s.process(SCENE.astype("f8"), w.spin()), "of float64, but .* of float32"),
    (lambda s, w: s.process(SCENE * 1j, w.spin()), "real numbers, not complex"),
    (lambda s, w: s.process(SCENE, w.spin(), changed=[(0, 29, 1, 2)]), r"\(0, 29, 1, 2\)"),
    (lambda s, w: s.process(SCENE, w.spin(), changed=(0, 0, 1, 1)), "a list of"),
    (lambda s, w: s.process(SCENE, w.conical([0, 2])), "sample 1: there is no reticle 2"),
    (lambda s, w: s.process(SCENE, w.conical([0, 0], [0, 99])), "sample 1: at dx = 99"),
    (lambda s, w: w.conical([0, 0], [0, np.nan]), "sample 1: dx is nan"),
    (lambda s, w: w.spin(dy=-np.inf), "sample 0: dy is -inf"),
    (lambda s, w: w.spin(dx=[True, False]), "dx must hold real numbers, not bool"),
    (lambda s, w: s.process(SCENE, w.conical([0], dy=[2**32])), "at dx = 0, dy = 4294967296 the"),
    (lambda s, w: w.conical([0, 0.5]), "indices: value 1, 0.5, is not"),
    (lambda s, w: w.conical([0, 0], [1, 2, 3]), r"dx has the shape \(3,\) for 2 samples"),
    (lambda s, w: w.conical([True, False]), "integers, not bool"),
    (lambda s, w: w.conical([[0], [1]]), "one dimension"),
    (lambda s, w: w.spin(0.5), "first must be an integer"),
    (lambda s, w: w.spin(0, -1), "count must be 0 to"),
    (lambda s, w: w.at_angles([10]), "attached by a Recipe"),
    (lambda s, w: s.attach(spoiled(np.nan)), "reticle 2, row 1, column 3 is nan"),
    (lambda s, w: s.attach(spoiled(1e300)), "reticle 2, row 1, column 3 is inf"),
    (lambda s, w: s.attach(np.ones(4)), r"not \(4,\)"),
    (lambda s, w: s.attach(np.ones((0, 4, 4))), "count of reticles must be 1 to"),
    (lambda s, w: reticle.ReticleSet((2, 2), 1, lambda k: [1, 2]), r"reticle 0 is \(2,\)"),
    (lambda s, w: reticle.Recipe(SCENE, interpolation="cubic"), "or 'area', not 'cubic'"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS, ids=[m for _, m in BAD_CALLS])
def test_bad_input(client, call, message):
    with client.open(SCENE.shape, SCENE.dtype) as session:
        wheel = session.attach(np.ones((2, 4, 5)))
        with pytest.raises(InvalidArgumentError, match=message):
            call(session, wheel)
        assert session.process(SCENE, wheel.spin(), changed=[]).tolist() == [20, 20]
        assert session.status.moves == 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"shape": (0, 4)}, InvalidArgumentError, "no pixels"),
        ({"shape": 4}, InvalidArgumentError, "height, width"),
        ({"dtype": complex}, InvalidArgumentError, "cannot be complex128"),
        ({"edge": "wrap"}, InvalidArgumentError, "not 'wrap'"),
        ({"missing": "drop"}, InvalidArgumentError, "not 'drop'"),
        ({"shape": (1, 65537)}, LimitError, "65536 a side"),
        ({"shape": (65536, 65536)}, LimitError, "pixels in a scene exceed the limit of 268435456"),
        ({"label": "x" * 257}, LimitError, "label"),
    ],
)
def test_bad_sessions(client, arguments, error, message):
    with pytest.raises(error, match=message):
        client.open(**{"shape": (4, 4), **arguments})


def test_samples_past_a_limit_are_not_sent(start_server):
    server = start_server("--max-message-bytes", 4096, "--max-samples-per-frame", 5000)
    with reticle.Client(server.address) as client, client.open((1, 1)) as session:
        wheel = session.attach([[1]])
        with pytest.raises(LimitError, match="--max-samples-per-frame"):
            session.submit([[1]], wheel.spin(0, 5001))
        with pytest.raises(LimitError, match="--max-message-bytes"):
            session.submit([[1]], wheel.conical([0] * 5000))
        assert session.uncollected == session.status.frame_bytes == 0


def test_a_bad_frame_in_a_pipeline_fails_alone_and_its_edits_count(client):
    with client.open((1, 1)) as session:
        wheel = session.attach([[1]])
        session.submit([[7]], wheel.conical([1]))
        session.submit([[7]], wheel.spin())
        with pytest.raises(InvalidArgumentError, match="no reticle 1"):
            session.collect()
        assert session.collect() == [7]


def test_a_loader_that_fails_or_changes_its_mind(client, rng):
    masks = {0: rng.random((2, 3))}
    reticles = reticle.ReticleSet((2, 3), 1, masks.__getitem__)
    with client.open((2, 3)) as session:
        masks.clear()
        with pytest.raises(reticle.LoaderError, match="reticle 0: KeyError") as caught:
            session.attach(reticles)
        assert isinstance(caught.value.__cause__, KeyError)
        masks[0] = np.ones((2, 3))
        with pytest.raises(InvalidArgumentError, match="digest"):
            session.attach(reticles)
        assert session.process(masks[0], session.attach(masks[0]).spin()) == [6]


def test_calls_out_of_order(client):
    session, other = client.open((1, 1)), client.open((1, 1))
    wheel = session.attach([[1]])
    other.attach([[2]])
    with pytest.raises(StateError, match="no frame"):
        session.collect()
    with pytest.raises(InvalidArgumentError, match="not attached"):
        other.process([[1]], wheel.spin())
    client.close()
    with pytest.raises(StateError, match="session is closed"):
        session.process([[1]], wheel.spin())
    with pytest.raises(StateError, match="client is closed"):
        client.open((1, 1))
