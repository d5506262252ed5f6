"""Layers, offsets between pixels and skipped NaNs keep their bits as nodes die."""

import numpy as np

import reticle
from reticle import Layer
from support import assert_same_bits, serving, target_of


def simulate(client, disturb=lambda frame, session: None):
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
            layers = [stars]
            session.submit(scene, samples, changed=[(frame, frame, 1, 2)], layers=layers)
            if session.uncollected > 3:
                results.append(session.collect())
        results.append(session.process_stack([scene, scene[::-1]], samples).ravel())
        results += [session.collect() for _ in range(session.uncollected)]
        results.append(session.compose(scene, layers).ravel())
        return np.concatenate(results), session.status


def test_they_outlive_nodes(start_server):
    expected, _ = simulate(reticle.Client())
    servers = [start_server() for _ in range(3)]

    def kill(frame, session):
        if frame in (6, 12):
            serving(session, servers).kill()

    results, status = simulate(reticle.Client(target_of(servers)), kill)
    assert np.isfinite(expected).all()
    assert_same_bits(results, expected)
    assert status.moves >= 2
