"""An argument of the wrong kind gets a TypeError that says what to pass."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import reticle
from reticle import Client, Layer, Recipe, ReticleSet

SCENE = np.ones((2, 3))
SET = ReticleSet.from_array(SCENE)
SAMPLES = "samples must be an attached set"

# Each call is given a client, a session, and a set that is attached to it.
CALLS = [
    (lambda c, s, w: Client(["a", "b"]), "target must be a str or None, not list; .* commas"),
    (lambda c, s, w: Client(7420), "target must be a str"),
    (lambda c, s, w: Client("a", token=Path("t")), "token must be a str, .* token_file"),
    (lambda c, s, w: Client("a", token=b"secret"), "token must be a str, not bytes;"),
    (lambda c, s, w: Client("a", ca=True), "ca must be a file's path, not bool"),
    (lambda c, s, w: Client("a", timeout="10"), "timeout must be a number of seconds, not str"),
    (lambda c, s, w: Client("a", retry_budget=None), "retry_budget must be a number"),
    (lambda c, s, w: Client("a", on_retry="warn"), "on_retry must be a function"),
    (lambda c, s, w: Client(backend=None), "backend must be 'auto', 'cuda' or 'cpu', not None"),
    (lambda c, s, w: Client(device="cuda:0"), "device must be an integer, not str"),
    (lambda c, s, w: Client(threads=2.0), "threads must be an integer, not 2.0"),
    (lambda c, s, w: c.open((2, 3), "real"), "dtype must be a NumPy type, .* not 'real'"),
    (lambda c, s, w: c.open(2, 3), r"is \(height, width\), not 2"),
    (lambda c, s, w: c.open(np.float32, (2, 3)), r"is \(height, width\)"),
    (lambda c, s, w: c.open(SCENE), "pass its .shape"),
    (lambda c, s, w: c.open((2.0, 3.0)), "must be an integer, not 2.0"),
    (lambda c, s, w: c.open((2, 3), edge=True), "edge must be 'error' or 'zero', not bool"),
    (lambda c, s, w: c.open((2, 3), label=7), "label must be a str, not int"),
    (lambda c, s, w: c.open((2, 3), required_features=None), "a list of names, not None"),
    (lambda c, s, w: c.open((2, 3), required_features=[1]), "each a str, not int"),
    (lambda c, s, w: s.attach(None), "real numbers, not None; pass an array"),
    (lambda c, s, w: s.attach("masks.npy"), "real numbers, not str; pass an array"),
    (lambda c, s, w: s.attach(w), "not AttachedSet; .* .source"),
    (lambda c, s, w: s.attach(3), r"reticles are \(count, height, width\)"),
    (lambda c, s, w: s.release(SCENE), "what Session.attach returned, not ndarray"),
    (lambda c, s, w: s.release(w.spin()), "what Session.attach returned, not Samples"),
    (lambda c, s, w: s.process(SCENE, SCENE), f"{SAMPLES}.* not ndarray; .*session.attach"),
    (lambda c, s, w: s.process(w.spin(), SCENE), "pass the scene and then"),
    (lambda c, s, w: s.process(SCENE, None), f"{SAMPLES}.* not None"),
    (lambda c, s, w: s.process(SCENE, Recipe(SCENE)), f"{SAMPLES}.* not Recipe"),
    (lambda c, s, w: s.submit(SCENE, [0]), f"{SAMPLES}.* not list"),
    (lambda c, s, w: s.process(w.spin(), w), "samples go after the scene"),
    (lambda c, s, w: s.process([SCENE] * 2, w), "one scene at a time, or all .* to process_stack"),
    (lambda c, s, w: s.process(SCENE.ravel(), w), r"pass an array of \(height, width\)"),
    (lambda c, s, w: s.process(SCENE, w, changed=True), r"a list of \(top, left"),
    (lambda c, s, w: s.process(SCENE, w, layers=SCENE), "a Layer or a list of them"),
    (lambda c, s, w: s.compose(SCENE, Layer(SET)), "must come from Session.attach"),
    (lambda c, s, w: s.compose(Layer(w)), "the scene must hold real numbers, not Layer"),
    (lambda c, s, w: s.process_stack(None, w), "the frames must hold real numbers, not None"),
    (lambda c, s, w: s.process_stack([SCENE], w, progress="bar"), "True, False or a function"),
    (lambda c, s, w: s.map(None, w), "scenes must be an iterable of scenes, not None"),
    (lambda c, s, w: s.map(w, [SCENE]), "scenes must be an iterable of scenes, not AttachedSet"),
    (lambda c, s, w: s.map(SCENE, w), r"for one scene, pass \[scene\]"),
    (lambda c, s, w: s.map([SCENE], SCENE), "masks go to session.attach first"),
    (lambda c, s, w: s.map([SCENE], w, layers=w), "layers must be a Layer"),
    (lambda c, s, w: w.spin(1.0), "first must be an integer, not 1.0"),
    (lambda c, s, w: w.spin(dx="left"), "dx must hold real numbers, not str"),
    (lambda c, s, w: w.conical(None), "indices must hold real numbers, not None"),
    (lambda c, s, w: w.conical(k for k in [0]), "not generator; pass an array, or a list"),
    (lambda c, s, w: w.conical([0.5]), "0.5, is not a 32-bit integer"),
    (lambda c, s, w: w.at_angles([0]), "attached by a Recipe"),
    (lambda c, s, w: ReticleSet((2, 3), 1, [SCENE]), "function .* call ReticleSet.from_array"),
    (lambda c, s, w: ReticleSet(1, (2, 3), print), r"is \(height, width\), not 1"),
    (lambda c, s, w: Recipe(SET), "the template must hold real numbers, not ReticleSet"),
    (lambda c, s, w: Recipe(SCENE, (2, 3)), "count of reticles must be an integer, not tuple"),
    (lambda c, s, w: Recipe(SCENE, interpolation=1), "interpolation must be 'nearest', "),
    (lambda c, s, w: c.apply(SCENE, w), "not AttachedSet; .* .source"),
    (lambda c, s, w: c.apply(SET, SCENE), "the frames must hold real numbers, not ReticleSet"),
    (lambda c, s, w: reticle.apply(SCENE, SCENE, target=c), "target must be a str"),
]


@pytest.fixture
def session(shared_client):
    with shared_client.open(SCENE.shape) as session:
        yield session


@pytest.mark.parametrize(("call", "message"), CALLS, ids=[message for _, message in CALLS])
def test_the_message_says_what_to_pass(shared_client, session, call, message):
    wheel = session.attach(SET)
    with pytest.raises(TypeError, match=message) as caught:
        call(shared_client, session, wheel)
    assert isinstance(caught.value, reticle.InvalidArgumentError)
    assert session.process(SCENE, wheel) == [6]


@pytest.fixture(params=["remote", "no target"])
def impatient_client(request, server):
    """It does not wait for a node to gain a feature, or a version of the numerics."""
    with Client(server.address if request.param == "remote" else None, retry_budget=0) as client:
        yield client


def test_no_argument_of_any_kind_gets_an_error_from_deep_inside(impatient_client):
    client, session = impatient_client, impatient_client.open(SCENE.shape)
    wheel = session.attach(Recipe(SCENE, 1))
    frame = {"scene": SCENE, "samples": wheel, "changed": None, "layers": None}
    rules = {"edge": "zero", "missing": "nan"}
    offsets, drift = {"dx": 0, "dy": 0}, {"frame_dx": 0, "frame_dy": 0}
    good_arguments = {
        client.open: {"shape": (2, 3), "dtype": float, "label": "", "numerics_version": 0}
        | {"required_features": (), **rules},
        client.apply: {"frames": SCENE, "masks": SCENE, "progress": False, **offsets, **rules}
        | drift,
        session.attach: {"reticles": SCENE},
        session.process: frame,
        session.submit: frame,
        session.process_stack: {"frames": SCENE, "samples": wheel, "progress": False, **drift},
        lambda **given: list(session.map(**given)): {"scenes": [SCENE], "samples": wheel}
        | {"layers": None},
        lambda **given: session.process(SCENE, wheel, layers=Layer(**given)): {"set": wheel}
        | {"index": 0, "angle": 0, "scale": 1, "gain": 1, "mode": "add", **offsets},
        wheel.spin: {"first": 0, "count": 1, **offsets},
        wheel.conical: {"indices": [0], **offsets},
        wheel.at_angles: {"degrees": [0], **offsets},
        ReticleSet: {"shape": (2, 3), "count": 1, "loader": lambda index: SCENE},
        ReticleSet.from_array: {"reticles": SCENE, "shape": None},
        ReticleSet.from_patches: {"patches": SCENE, "top": 0, "left": 0, "shape": (2, 3)},
        Recipe: {"template": SCENE, "count": 1, "shape": None, "interpolation": "area"},
        Client: dict.fromkeys(["target", "token", "token_file", "ca", "certificate", "key"])
        | {"on_retry": None, "timeout": 1, "retry_budget": 1, "keepalive": 1}
        | {"backend": "cpu", "device": 0, "threads": 0},
    }
    # Nothing takes one of these, whatever its value.
    never = [object(), {"a": 1}, 1j, client, session, ["a", None], np.array([1j, 2j]), [object()]]
    sometimes = [None, "name", b"name", 1.5, True, [1, 2], SCENE, np.array(2), float, SET, wheel]
    sometimes += [wheel.spin(), Layer(wheel), Path("a"), {1, 2}, np.float32, np.ndarray]
    sometimes += [np.array(["a", "b"])]
    for call, good in good_arguments.items():
        for name in good:
            for value in never + sometimes:
                if name == "progress" and callable(value):
                    continue  # What the caller's own function raises is passed on.
                try:
                    call(**good | {name: value})
                    error = None
                except reticle.ReticleError as raised:
                    error = raised
                is_iterable_wanted = name in ("required_features", "scenes", "samples", "layers")
                is_broadcast = name in (*offsets, *drift, "top", "left")
                if any(value is each for each in never[: 5 if is_broadcast else None]):
                    is_refused = isinstance(error, TypeError)
                    assert is_refused or (is_iterable_wanted and np.iterable(value)), (name, value)


def test_scenes_too_wide_for_the_session_are_to_be_converted(shared_client):
    with shared_client.open(SCENE.shape, np.float32) as session:
        wheel = session.attach(SET)
        for call in session.process, session.process_stack:
            with pytest.raises(TypeError, match=r"pass \.astype\(np\.float32\), or open .* wider"):
                call(SCENE, wheel)


def test_a_set_of_another_session_is_named_as_such(shared_client, session):
    with shared_client.open(SCENE.shape) as other:
        foreign = other.attach(SET)
        session.attach(SET)
        for call in session.release, lambda wheel: session.process(SCENE, wheel.spin()):
            with pytest.raises(reticle.ArgumentTypeError, match="this session, but to another"):
                call(foreign)


def test_a_loader_that_is_no_function_is_still_a_loader_error():
    with pytest.raises(reticle.LoaderError):
        ReticleSet((2, 3), 1, None)


def test_a_dtype_of_none_is_float64_as_in_numpy(shared_client):
    with shared_client.open((1, 1), None) as session:
        assert session.process([[0.1]], session.attach([[1]])) == [0.1]


def test_unusual_arguments_that_have_a_plain_meaning(server):
    options = {"timeout": np.float32(5), "keepalive": Fraction(30), "retry_budget": np.array(1)}
    with Client(server.address, ca=False, token="", on_retry=None, **options) as client:
        for dtype, label in (np.ones(1, "f4"), None), (np.float32(1), b"job"), ("<f4", "job"):
            with client.open(np.array([2, 3]), dtype, label=label) as session:
                assert "float32" in repr(session)
                assert ("'job'" in repr(session)) == bool(label)
