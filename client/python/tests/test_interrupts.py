"""Ctrl-C, wherever it lands, leaves the session right and usable."""

import gc
import itertools
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import reticle
import reticle._remote_pool  # Now, so that no test below sees grpcio being imported.
from support import assert_same_bits, ctrl_c_while_in, reference, wait_until, whole_numbers

# The modules with state that an interrupt could tear.
STATEFUL = {
    str(Path(reticle.__file__).with_name(f"_{name}.py"))
    for name in (
        "attachments",
        "blame",
        "direct",
        "edits",
        "failover",
        "journal",
        "link",
        "outage",
        "pipeline",
        "remote",
        "scene_copy",
        "session",
        "stream",
    )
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
    assert line > (8 if session.status.address == "this process" else 40)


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


def test_grpc_never_runs_on_the_thread_that_gets_the_interrupts(start_server):
    """Nor its destructors, which the cycle collector would run on any thread."""
    server = start_server()
    packages, older_threads = set(), set(threading.enumerate())
    gc.collect()
    gc.disable()
    sys.setprofile(lambda frame, *_: packages.add(frame.f_globals.get("__package__")))
    try:
        with reticle.Client(server.address) as client, client.open((1, 1)):
            with client.open((1, 1)) as session:
                session.process([[1]], session.attach([[1]]).spin())
            client.survey()
            server.kill()  # With one session still open, so that calls also end in errors.
            client.survey()
        wait_until(lambda: older_threads.issuperset(threading.enumerate()))
        gc.collect()
    finally:
        sys.setprofile(None)
        gc.enable()
    assert "reticle" in packages
    assert "grpc" not in packages


def test_a_real_signal_ends_a_wait_and_the_frame_can_still_be_collected(start_server):
    server = start_server()
    with reticle.Client(server.address, timeout=1000) as client:
        session = client.open((1, 1))
        samples = session.attach([[2]]).spin()
        server.freeze()
        session.submit([[3]], samples)
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("next_answer"):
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
