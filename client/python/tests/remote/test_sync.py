"""Only what has changed, and what is read, travels; and the server's scene is right regardless."""

import numpy as np
import pytest

import reticle
from support import assert_same_bits, reference, whole_numbers

CELL_BYTES = 16 * 16 * 4


def scribble(rng, scene):
    """Changes a few rectangles, and lists them."""
    rects = []
    for _ in range(rng.integers(0, 8)):
        top, left = (int(rng.integers(side)) for side in scene.shape)
        height, width = rng.choice([1, 1, 5, 20, 200], 2)
        area = scene[top : top + height, left : left + width]
        area[...] = whole_numbers(rng, area.shape)
        rects.append((top, left, *area.shape))
    return rects


def test_bytes_on_the_wire(remote_client, rng):
    scene = 1 + whole_numbers(rng, (512, 512))
    with remote_client.open(scene.shape, scene.dtype) as session:
        wheel = session.attach(np.ones((256, 256)))

        def cells_sent(samples, **hint):
            before = session.status.frame_bytes
            session.process(scene, samples, **hint)
            cells, overhead = divmod(session.status.frame_bytes - before, CELL_BYTES)
            assert overhead < 64
            return cells

        assert cells_sent(wheel.spin()) == 16 * 16
        assert cells_sent(wheel.spin()) == 0
        scene[200, 200] = scene[300, 300] = scene[256, 120] = 0
        assert cells_sent(wheel.spin(), changed=[]) == 0
        assert cells_sent(wheel.spin()) == 2
        assert cells_sent(wheel.spin(dx=-1), changed=[]) == 16


def test_rectangles_may_be_relative_to_a_scene_that_was_refused(client):
    with client.open((1, 40)) as session:
        samples = session.attach(np.ones((1, 40))).spin()
        session.process(np.zeros((1, 40)), samples)
        with pytest.raises(reticle.InvalidArgumentError):
            session.process(np.ones((1, 40)), samples, changed=[(0, 0, 1, 41)])
        assert session.process(np.ones((1, 40)), samples, changed=[]) == [40]


@pytest.mark.parametrize("flags", [(), ("--max-message-bytes", 4096, "--max-rects-per-frame", 2)])
@pytest.mark.parametrize("shape", [(100, 131), (3, 1500)])
def test_random_edits_and_windows_against_a_server(start_server, rng, flags, shape):
    scene, masks = np.zeros(shape), whole_numbers(rng, (3, 37, 900 if shape[0] == 3 else 45))
    with reticle.Client(start_server(*flags).address) as client:
        session = client.open(shape, edge="zero")
        wheel, expected = session.attach(masks), []
        for _ in range(40):
            rects = scribble(rng, scene)
            count = rng.integers(1, 5)
            samples = (
                rng.integers(3, size=count),
                *(rng.integers(-n, n, count) for n in shape[::-1]),
            )
            session.submit(scene, wheel.conical(*samples), changed=rects if count % 2 else None)
            expected.append(reference(scene, masks, *samples))
        for radiances in expected:
            assert_same_bits(session.collect(), radiances)
        assert session.status.moves == 0


def test_a_scene_larger_than_a_message(client, rng):
    scene, masks = whole_numbers(rng, (1200, 1200), "f8"), whole_numbers(rng, (1, 1200, 1200))
    with client.open(scene.shape) as session:
        assert scene.nbytes > session.status.node.limits.message_bytes
        radiances = session.process(scene, session.attach(masks).spin())
        assert_same_bits(radiances, [np.sum(scene * masks[0])])
