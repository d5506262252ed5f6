"""Ctrl-C, wherever it lands, leaves the session right and usable."""

import itertools
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

import reticle
from support import assert_same_bits, ctrl_c_while_in, reference, whole_numbers

# The modules with state that an interrupt could tear.
STATEFUL = {
    str(Path(reticle.__file__).with_name(f"_{name}.py"))
    for name in ("attachments", "outage", "pipeline", "session")
}


def interrupted_at(line_count, call):
    """Raises KeyboardInterrupt at the library's n-th distinct line. False if it ran fewer."""
    seen = set()

    def trace(frame, event, argument):
        if frame.f_code.co_filename not in STATEFUL:
            return None
        seen.add((frame.f_code, frame.f_lineno))
        # Raised between the lines of a handler, it would corrupt sys.exc_info, as no signal can.
        if len(seen) > line_count and event == "line" and sys.exc_info()[0] is None:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.parametrize("kind", ["Limits", "Timings", "MemoryUse", "SessionInfo"])
def test_an_interrupt_while_a_report_is_made_stays_an_interrupt(client, monkeypatch, kind):
    def interrupt(*fields):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"reticle._node.{kind}", interrupt)
    with client.open((1, 1)) as session, pytest.raises(KeyboardInterrupt):
        _ = session.status, client.survey()


@pytest.mark.parametrize("method", ["process", "submit", "collect"])
def test_an_interrupt_at_every_line(client, rng, method):
    masks = whole_numbers(rng, (2, 20, 40))
    session = client.open((20, 40), np.float32)
    samples = session.attach(masks).spin()
    for line in itertools.count():
        first, second = whole_numbers(rng, (2, 20, 40))
        session.submit(first, samples)
        arguments = () if method == "collect" else (second, samples)
        if not interrupted_at(line, lambda: getattr(session, method)(*arguments)):  # noqa: B023
            break
        # Half of it is what a copy that ran ahead of the server would take for sent, and half
        # what one that fell behind would.
        third = np.hstack([first[:, :16], second[:, 16:]])
        assert_same_bits(session.process(third, samples), reference(third, masks, [0, 1]))
        # An interrupt on the way out may come after the call has had its effect.
        assert session.uncollected in {"process": [1], "submit": [1, 2], "collect": [1, 0]}[method]
        for scene in (first, second)[: session.uncollected]:
            assert_same_bits(session.collect(), reference(scene, masks, [0, 1]))
    assert line > 3


def test_an_interrupt_at_every_line_of_a_map_leaves_no_frame_behind(client, rng):
    masks = whole_numbers(rng, (2, 20, 40))
    session = client.open((20, 40), np.float32)
    wheel = session.attach(masks)
    for line in itertools.count():
        scenes = whole_numbers(rng, (3, 20, 40))
        session.submit(scenes[0], wheel)
        loop = session.map(scenes[1:], wheel)
        if not interrupted_at(line, lambda: list(loop)):  # noqa: B023
            break
        mixed = np.hstack([scenes[0, :, :16], scenes[1, :, 16:32], scenes[2, :, 32:]])
        assert_same_bits(list(session.map([mixed], wheel)), [reference(mixed, masks, [0, 1])])
        assert session.uncollected == 1
        assert_same_bits(session.collect(), reference(scenes[0], masks, [0, 1]))
    assert line > 40


@pytest.mark.parametrize("waits_for", ["a silent node", "the next attempt", "a survey"])
def test_a_real_signal_ends_any_wait(waits_for):
    with socket.socket() as node:
        node.bind(("127.0.0.1", 0))
        if waits_for != "the next attempt":
            node.listen()
        address = f"127.0.0.1:{node.getsockname()[1]}"
        client = reticle.Client(address, timeout=1000, retry_budget=1000)
        name, arguments = ("survey", ()) if waits_for == "a survey" else ("open", [(1, 1)])
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in(name):
            getattr(client, name)(*arguments)


def test_a_real_signal_ends_a_write_that_is_stuck(start_server):
    server, scene = start_server(), np.ones((2048, 2048))
    with reticle.Client(server.address, timeout=1000) as client:
        session = client.open(scene.shape)
        wheel = session.attach(scene.astype(bool))
        server.freeze()
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("process", after=0.5):
            session.process(scene, wheel)
        server.thaw()
        assert session.process(scene * 2, wheel, changed=[]) == [2 * scene.size]


def test_a_real_signal_ends_a_wait_and_the_frame_can_still_be_collected(start_server):
    server = start_server()
    with reticle.Client(server.address, timeout=1000) as client:
        session = client.open((1, 1))
        samples = session.attach([[2]]).spin()
        server.freeze()
        session.submit([[3]], samples)
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("process"):
            session.process([[4]], samples)
        server.thaw()
        assert session.uncollected == 1
        assert session.collect() == [6]
        assert session.process([[4]], samples, changed=[]) == [8]


def test_an_interrupted_upload_can_be_done_again(client):
    interrupts = []

    def load(index):
        if index == 2 and interrupts:
            raise interrupts.pop()
        return np.full((512, 513), index)

    reticles = reticle.ReticleSet((512, 513), 3, load)
    interrupts.append(KeyboardInterrupt)
    with client.open((1, 1), edge="zero") as session:
        with pytest.raises(KeyboardInterrupt):
            session.attach(reticles)
        assert_same_bits(session.process([[2]], session.attach(reticles).spin()), [0, 2, 4])
