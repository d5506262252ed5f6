"""One stack on several real nodes. Every bit is that of a plain run."""

import itertools
import os
import threading
import time

import numpy as np
import pytest

import reticle
from support import assert_same_bits, ctrl_c_while_in, peak_memory, serving, target_of

HERE = "this process"


class Job:
    """Blocks of frames under masks, each heavy enough to be dealt."""

    def __init__(self):
        rng = np.random.default_rng(1)
        self.frames = rng.integers(0, 4096, (512, 64, 64), np.uint16)
        self.masks = rng.random((384, 64, 64), np.float32)
        self.expected = reticle.Client(backend="cpu").apply(self.frames, self.masks)

    def open(self, client):
        session = client.open((64, 64), np.uint16)
        return session, session.attach(self.masks)

    def frames_until(self, condition):
        """Repeats the frames until the condition holds."""
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            yield from self.frames

    def check(self, radiances):
        assert len(radiances) >= len(self.frames)
        assert_same_bits(radiances, np.tile(self.expected, (len(radiances) // len(self.frames), 1)))


@pytest.fixture(scope="module")
def job():
    return Job()


def test_every_member_gets_a_share(start_server, job):
    servers = [start_server() for _ in range(3)]
    with reticle.Client(f"{target_of(servers)},local:", backend="cpu", threads=1) as client:
        session, wheel = job.open(client)
        frames = job.frames_until(lambda: len(session.status.frames_on) == 4)
        radiances = session.process_stack(frames, wheel)
        assert set(session.status.frames_on) == {HERE, *(server.address for server in servers)}
        assert sum(session.status.frames_on.values()) == len(radiances)
        assert session.status.frame_bytes > job.frames[0].nbytes
    job.check(radiances)


def test_nodes_die_drain_and_join_in_mid_stack(start_server, job):
    servers = [start_server() for _ in range(3)]
    with reticle.Client(target_of(servers)) as client:
        session, wheel = job.open(client)

        def has_answered_more(server):
            before = session.status.frames_on.get(server.address, 0)
            return lambda: session.status.frames_on.get(server.address, 0) > before + 2048

        def frames():
            for server, stop in zip(servers, ["kill", "drain", "kill"], strict=True):
                getattr(server, stop)()
                server.start()
                yield from job.frames_until(has_answered_more(server))

        job.check(session.process_stack(itertools.chain(job.frames, frames()), wheel))
        sent = session.status.frame_bytes
        assert_same_bits(session.process(job.frames[0], wheel), job.expected[0])
        assert session.status.frame_bytes > sent


def test_a_stack_waits_for_a_pool_that_has_all_gone(start_server, job):
    servers = [start_server() for _ in range(2)]

    def frames():
        yield from itertools.chain(job.frames, job.frames)
        for server in servers:
            server.kill()
        yield from job.frames

    def restart(address, cause):
        if "refused" in str(cause) and servers[0].process.poll() is not None:
            servers[0].start()

    with reticle.Client(target_of(servers), on_retry=restart) as client:
        session, wheel = job.open(client)
        job.check(session.process_stack(frames(), wheel))


def test_a_frozen_node_does_not_hold_up_the_end(start_server, job):
    servers = [start_server() for _ in range(2)]
    with reticle.Client(target_of(servers), timeout=1000) as client:
        session, wheel = job.open(client)
        home = serving(session, servers)
        home.freeze()
        job.check(session.process_stack(np.tile(job.frames, (4, 1, 1)), wheel))
        assert home.address not in session.status.frames_on
        assert_same_bits(session.process(job.frames[0], wheel), job.expected[0])


def test_a_small_stack_stays_on_one_node(start_server, job):
    servers = [start_server() for _ in range(2)]
    with reticle.Client(target_of(servers)) as client:
        session, wheel = job.open(client)
        assert_same_bits(session.process_stack(job.frames[:16], wheel), job.expected[:16])
        (other,) = set(servers) - {serving(session, servers)}
    assert "opened" not in other.log()


def test_the_callers_functions_run_on_its_own_thread(start_server, job):
    threads = set()

    def load(index):
        threads.add(threading.get_ident())
        return job.masks[index]

    servers = [start_server() for _ in range(2)]
    with reticle.Client(target_of(servers)) as client, client.open((64, 64), np.uint16) as session:
        wheel = session.attach(reticle.ReticleSet((64, 64), len(job.masks), load))
        frames = job.frames_until(lambda: len(session.status.frames_on) == 2)
        job.check(session.process_stack(frames, wheel))
        assert session.status.upload_bytes >= 2 * job.masks.nbytes
    assert threads == {threading.get_ident()}


def test_frames_too_large_for_a_part_are_dealt_too(start_server, job):
    servers = [start_server("--max-message-bytes", "6KiB") for _ in range(2)]
    with reticle.Client(target_of(servers)) as client:
        session, wheel = job.open(client)
        scene = job.frames[7]
        session.process(scene, wheel)
        frames = job.frames_until(lambda: len(session.status.frames_on) == 2)
        job.check(session.process_stack(frames, wheel))
        assert_same_bits(session.process(scene, wheel, changed=[]), job.expected[7])


def test_ctrl_c_ends_a_dealt_stack_and_the_session_goes_on(start_server, job):
    servers = [start_server() for _ in range(2)]
    with reticle.Client(target_of(servers), timeout=1000) as client:
        session, wheel = job.open(client)
        for server in servers:
            server.freeze()
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("compute", after=0.3):
            session.process_stack(np.tile(job.frames, (4, 1, 1)), wheel)
        for server in servers:
            server.thaw()
        job.check(session.process_stack(job.frames, wheel))


def test_memory_stays_flat(start_server):
    servers = [start_server() for _ in range(2)]
    frame = np.ones((256, 256), np.float32)
    with reticle.Client(target_of(servers)) as client, peak_memory(330 << 20):
        radiances = client.apply(itertools.repeat(frame, 4000), np.ones((4, 256, 256), np.float32))
    assert (radiances == frame.size).all()


def test_parts_are_cut_again_for_a_node_that_takes_smaller_ones(start_server, job):
    roomy, small = start_server(threads=2), start_server("--max-message-bytes", "100KiB")
    with reticle.Client(target_of([roomy, small])) as client:
        session, wheel = job.open(client)
        frames = job.frames_until(lambda: len(session.status.frames_on) == 2)
        job.check(session.process_stack(frames, wheel))


def test_a_helper_gives_its_place_to_a_newcomer(start_server, job):
    home, other = start_server(threads=4), start_server("--max-sessions", 2)
    with reticle.Client(target_of([home, other])) as client, reticle.Client(other.address) as crowd:
        session, wheel = job.open(client)

        def frames():
            yield from job.frames_until(lambda: other.address in session.status.frames_on)
            newcomer = crowd.open((1, 1))
            yield from job.frames_until(lambda: crowd.survey()[other.address].session_count == 1)
            newcomer.close()

        job.check(session.process_stack(frames(), wheel))


def test_large_frames_that_hardly_change_are_not_sent_whole(start_server, job):
    servers = [start_server("--max-message-bytes", "6KiB") for _ in range(2)]
    with reticle.Client(target_of(servers)) as client:
        session, wheel = job.open(client)
        radiances = session.process_stack(np.repeat(job.frames[:1], 1024, axis=0), wheel)
        assert session.status.frame_bytes < 100 * job.frames[0].nbytes
    assert_same_bits(radiances, np.repeat(job.expected[:1], 1024, axis=0))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_in_mid_stack_finishes_it_too(start_server, job):
    children = []

    def fork_once(done, total):
        if not children:
            children.append(os.fork())

    with reticle.Client(target_of([start_server() for _ in range(2)])) as client:
        session, wheel = job.open(client)
        is_right = False
        try:
            frames = itertools.chain(*[job.frames] * 8)
            job.check(session.process_stack(frames, wheel, progress=fork_once))
            is_right = True
        finally:
            if children == [0]:
                os._exit(0 if is_right else 1)
        assert os.waitpid(children[0], 0)[1] == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64, bool])
def test_applys_masks_reach_a_node_from_the_local_member(start_server, job, dtype):
    server, masks = start_server(), (job.masks > 0.5).astype(dtype)
    expected = reticle.Client(backend="cpu").apply(job.frames, masks)
    with reticle.Client(f"{server.address},local:", backend="cpu", threads=1) as client:
        frames = job.frames_until(
            lambda: any(s.frames for s in client.survey()[server.address].sessions)
        )
        radiances = client.apply(frames, masks)
        assert_same_bits(radiances, np.tile(expected, (len(radiances) // len(expected), 1)))
        with pytest.raises(reticle.InvalidArgumentError, match="finite"):
            client.apply(np.tile(job.frames, (4, 1, 1)), np.full(masks.shape, np.nan, np.float32))
