"""Layers, offsets between pixels and skipped NaNs keep their bits as nodes die or lack features."""

import numpy as np
import pytest

import reticle
from reticle import Layer
from support import SERVER_IS_RELEASED, assert_same_bits, serving, target_of

needs_new_features = pytest.mark.skipif(SERVER_IS_RELEASED, reason="it has none of the features")


def simulate(client, *, layered, disturb=lambda frame, session: None):
    """Keeps three frames in flight. Returns every number, and the session's last status."""
    rng = np.random.default_rng(7)
    scene = rng.random((60, 70), np.float32)
    scene[rng.random(scene.shape) < 0.1] = np.nan
    with client, client.open(scene.shape, scene.dtype, missing="skip") as session:
        wheel, spots = session.attach(rng.random((4, 40, 50))), session.attach(rng.random((5, 5)))
        results = []
        for frame in range(18):
            disturb(frame, session)
            scene[frame, frame : frame + 2] = np.nan, frame
            samples = wheel.spin(frame % 4, 3, *rng.uniform(-9, 9, (2, 3)))
            stars = Layer(spots, dx=rng.uniform(-30, 30, 9), angle=frame)
            layers = [stars] if layered else []
            session.submit(scene, samples, changed=[(frame, frame, 1, 2)], layers=layers)
            if session.uncollected > 3:
                results.append(session.collect())
        results.append(session.process_stack([scene, scene[::-1]], samples).ravel())
        results += [session.collect() for _ in range(session.uncollected)]
        if layered:
            results.append(session.compose(scene, layers).ravel())
        return np.concatenate(results), session.status


def kill_at(frames, nodes):
    return lambda frame, session: frame in frames and serving(session, nodes).kill()


@needs_new_features
def test_layers_outlive_nodes_and_pass_over_one_that_lacks_them(start_server, start_older_node):
    expected, _ = simulate(reticle.Client(), layered=True)
    servers = [start_server() for _ in range(3)]
    client = reticle.Client(target_of([*servers, start_older_node()]))
    results, status = simulate(client, layered=True, disturb=kill_at((6, 12), servers))
    assert np.isfinite(expected).all()
    assert_same_bits(results, expected)
    assert "layers" in status.node.features


@pytest.mark.parametrize("older_first", [True, False])
def test_the_fallbacks_start_and_stop_with_a_move(start_server, start_older_node, older_first):
    expected, _ = simulate(reticle.Client(), layered=False)
    plain, behind = start_server(), start_server()
    older = start_older_node(behind)
    first, second = (behind, plain) if older_first else (plain, behind)
    second.kill()

    def swap(frame, session):
        if frame == 9:
            first.kill()
            second.start()

    client = reticle.Client(target_of([plain, older]))
    results, status = simulate(client, layered=False, disturb=swap)
    assert np.isfinite(expected).all()
    assert_same_bits(results, expected)
    assert status.address == (plain if older_first else older).address


def test_a_pool_that_draws_no_layers_says_so_and_serves_other_frames(server, start_older_node):
    node = server if SERVER_IS_RELEASED else start_older_node()
    with reticle.Client(node.address, retry_budget=0) as client, client.open((1, 1)) as session:
        dot, limits = session.attach([[1]]), session.status.node.limits
        assert limits.layers_per_frame == limits.layer_scale == 0
        with pytest.raises(reticle.UnavailableError, match='lacks the feature "layers"'):
            session.process([[2]], dot.spin(), layers=Layer(dot))
        with pytest.raises(reticle.UnavailableError, match='lacks the feature "layers"'):
            session.compose([[2]])
        with pytest.raises(reticle.InvalidArgumentError, match="layer 0: dx is nan"):
            session.process([[2]], dot.spin(), layers=Layer(dot, dx=np.nan))
        assert session.process([[2]], dot.spin(), layers=[]) == [2]
        assert session.process(None, dot.spin()) == [0]


@pytest.mark.parametrize(
    ("flag", "limit", "most"),
    [("--max-samples-per-frame", 41, 10), ("--max-message-bytes", 4096, 70)],
)
def test_a_node_too_small_for_the_neighbours_is_passed_over(
    start_server, start_older_node, flag, limit, most
):
    client = reticle.Client(start_older_node(start_server(flag, limit)).address, retry_budget=0)
    with client, client.open((3, 3)) as session:
        wheel, scene = session.attach(reticle.Recipe([[1]], 0)), np.ones((3, 3))
        with pytest.raises(reticle.UnavailableError, match='lacks the feature "subpixel-offsets"'):
            session.process(scene, wheel.at_angles([0] * (most + 1), 0.5, 0.5))
        assert session.process(scene, wheel.at_angles([0] * most, 0.5, 0.5)).tolist() == [1] * most
        assert session.process(scene, wheel.at_angles([0] * (most + 1), 1.0)).sum() == most + 1


@needs_new_features
def test_layers_and_offsets_between_pixels_together_need_both_features(start_older_node):
    node = start_older_node(lacked=["subpixel-offsets"])
    with reticle.Client(node.address, retry_budget=0) as client, client.open((1, 3)) as session:
        dot = session.attach([[1]])
        assert session.process(None, dot.spin(), layers=Layer(dot, dx=0.25)) == [0.75]
        with pytest.raises(reticle.UnavailableError, match='lacks the feature "subpixel-offsets"'):
            session.process(None, dot.spin(dx=0.25), layers=Layer(dot))
