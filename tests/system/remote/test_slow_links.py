"""A slow link is not a dead node, and one that stops is."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reticle
from relay import relay
from support import assert_same_bits, whole_numbers

RATE = 300_000
TIMEOUT = 2
# Each of these takes twice the timeout to pass, as one message.
SHAPE = 400, 375
OPEN = np.ones(SHAPE, bool)  # Under a smaller mask, only a part of each frame would be sent.

both_kinds = pytest.mark.parametrize("buffers", [False, True], ids=["plain", "buffering"])


def refuse_to_retry(address, cause):
    raise AssertionError(cause)


def connect(address):
    return reticle.Client(address, timeout=TIMEOUT, on_retry=refuse_to_retry)


@both_kinds
def test_a_stack_goes_up(node, rng, buffers):
    frames = whole_numbers(rng, (2, *SHAPE))
    with relay(node().address, rate=RATE, buffers=buffers) as address, connect(address) as client:
        assert_same_bits(client.apply(frames, OPEN), frames.sum((1, 2), float))


def test_a_set_goes_up(node, rng):
    masks = whole_numbers(rng, (2, *SHAPE))
    with relay(node().address, rate=RATE, buffers=True) as address, connect(address) as client:
        assert_same_bits(client.apply([[2]], masks, edge="zero"), masks[:, 200, 187] * 2)


def test_an_answer_comes_down(node):
    with (
        relay(node().address, rate=RATE, buffers=True) as address,
        connect(address) as client,
        client.open(SHAPE) as session,
    ):
        assert session.compose(None, reticle.Layer(session.attach([[3]]))).sum() == 3


def test_clients_that_share_a_link_all_finish(node, rng):
    frames = whole_numbers(rng, (2, *SHAPE))
    with (
        relay(node().address, rate=6 * RATE, buffers=True) as address,
        connect(address) as client,
        ThreadPoolExecutor(6) as threads,
    ):
        masks = [np.full(SHAPE, gain, np.uint8) for gain in range(1, 7)]
        rows = list(threads.map(lambda mask: client.apply(frames, mask), masks))
    assert_same_bits(rows, np.outer(range(1, 7), frames.sum((1, 2), float)))


@both_kinds
def test_a_link_that_stops_in_mid_message_is_left(node, rng, buffers):
    frames, causes = whole_numbers(rng, (2, *SHAPE)), []
    with (
        relay(node().address, buffers=buffers, stops_after=frames.nbytes // 2) as address,
        reticle.Client(
            address, timeout=TIMEOUT, on_retry=lambda *told: causes.append(told)
        ) as pool,
    ):
        assert_same_bits(pool.apply(frames, OPEN), frames.sum((1, 2), float))
    assert [str(cause) for _, cause in causes] == [f"silent for {TIMEOUT} s"]
