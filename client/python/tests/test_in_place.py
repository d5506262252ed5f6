"""The engine as a guest in Python's process: threads, signals, forks and other libraries."""

import gc
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import reticle
from support import assert_same_bits, ctrl_c_while_in, reference, wait_until, whole_numbers

# Hours of work for one call, so a test that gets past it has ended it.
ENDLESS = """
import numpy as np, reticle
client = reticle.Client(backend="cpu", threads=1)
session = client.open((1024, 1024), np.uint8)
wheel = session.attach(reticle.Recipe(np.ones((2048, 2048)), 0, (1024, 1024)))
scene, endless = np.ones((1024, 1024), np.uint8), wheel.at_angles(np.full(65536, 10.0))
"""

SMALL = """
import os, signal, numpy as np, reticle
def total(client):
    with client.open((600, 600)) as session:
        wheel = session.attach(np.ones((8, 600, 600)))
        return session.process(np.ones((600, 600)), wheel.spin()).sum()
"""


def run(program):
    result = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", program], capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


@pytest.fixture
def endless():
    names = {}
    exec(ENDLESS, names)
    with names["client"]:
        yield names["session"], names["wheel"], names["scene"], names["endless"]


def test_it_loads_no_grpc_and_starts_no_process(monkeypatch):
    monkeypatch.setenv("PATH", "")
    program = f"""
import sys
events = set()
sys.addaudithook(lambda event, _: events.add(event))
{SMALL}
print(total(reticle.Client()), "grpc" in sys.modules, "google.protobuf" in sys.modules)
print("subprocess.Popen" in events)
"""
    assert run(program) == ["2880000.0", "False", "False", "False"]


@pytest.mark.parametrize("modules", ["reticle, grpc", "grpc, reticle"])
def test_it_works_beside_grpcio_and_protobuf_in_either_order(server, modules):
    program = f"""
import google.protobuf.empty_pb2 as empty, {modules}
{SMALL}
channel = grpc.insecure_channel("{server.address}", [("grpc.enable_http_proxy", 0)])
check = channel.unary_unary("/grpc.health.v1.Health/Check")
for target in None, "{server.address}":
    print(total(reticle.Client(target)), check(empty.Empty().SerializeToString()).hex())
"""
    assert run(program) == ["2880000.0", "0801"] * 2


def test_the_scene_is_read_where_it_lies(rng):
    scene = whole_numbers(rng, (1000, 1000))
    scene.flags.writeable = False
    with reticle.Client(backend="cpu") as client, client.open(scene.shape, scene.dtype) as session:
        samples = session.attach(np.ones((10, 10))).spin()
        tracemalloc.start()
        radiances = session.process(scene, samples)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert_same_bits(radiances, reference(scene, np.ones((1, 10, 10)), [0]))
        assert peak < scene.nbytes / 100
        assert session.status.frame_bytes == 0
        assert client.survey()["this process"].device_memory.used_bytes < scene.nbytes / 100


def test_ctrl_c_ends_a_long_frame_and_the_session_goes_on(endless):
    session, wheel, scene, samples = endless
    for method in session.process, session.submit:
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("_send"):
            method(scene, samples)
    assert session.uncollected == 0
    assert session.process(scene, wheel.at_angles(0), changed=[]) == [scene.size]


def test_ctrl_c_ends_the_making_of_a_set(endless):
    session, wheel, scene, _ = endless
    recipe = reticle.Recipe(np.ones((2048, 2048)), 60000, (32, 32))
    with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("attach"):
        session.attach(recipe)
    assert session.process(scene, session.attach([[2]]).spin()) == [2]
    assert session.process(scene, wheel.at_angles(0)) == [scene.size]


def test_other_threads_run_during_a_call_but_cannot_use_its_session(endless):
    session, _, scene, samples = endless
    main, nothing = threading.main_thread(), session.attach([[1]]).spin(0, 0)
    entered, refused = threading.Event(), threading.Event()

    def is_refused():
        try:
            session.process(scene, nothing)
        except reticle.StateError as error:
            return "is in use; it is for one thread at a time" in str(error)

    def intrude():
        entered.wait()
        wait_until(is_refused)
        refused.set()
        signal.pthread_kill(main.ident, signal.SIGUSR2)

    def handle(number, frame):
        if refused.is_set():
            raise InterruptedError
        entered.set()  # It runs from inside the call, which is therefore under way.

    previous = signal.signal(signal.SIGUSR2, handle)
    threads = [
        threading.Timer(0.2, signal.pthread_kill, [main.ident, signal.SIGUSR2]),
        threading.Thread(target=intrude),
    ]
    try:
        for thread in threads:
            thread.start()
        with pytest.raises(InterruptedError):
            session.process(scene, samples)
    finally:
        for thread in threads:
            thread.join()
        signal.signal(signal.SIGUSR2, previous)


def test_the_program_can_end_while_a_daemon_thread_is_in_a_call():
    program = f"""{ENDLESS}
import threading, time
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # Keeps the interpreter finalizing while the thread next asks for the GIL.
slow = Slow()
threading.Thread(target=session.process, args=(scene, endless), daemon=True).start()
time.sleep(0.2)
print("done")
"""
    assert run(program) == ["done"]


def test_a_forked_child_computes_and_ends_and_its_parent_goes_on():
    program = f"""{SMALL}
client = reticle.Client(backend="cpu", threads=3)
session = client.open((1, 1))
samples = session.attach([[2]]).spin()
total(client)
if os.fork() == 0:
    print(total(reticle.Client(backend="cpu", threads=3)), total(client))
    try:
        session.process([[1]], samples)
    except reticle.StateError as error:
        print("fork" in str(error))
    client.close()
else:
    print(os.wait()[1], session.process([[3]], samples)[0])
"""
    assert run(program) == ["2880000.0", "2880000.0", "True", "0", "6.0"]


def test_closing_or_dropping_a_client_ends_its_threads():
    def threads():
        return len(os.listdir("/proc/self/task"))

    gc.collect()
    before = threads()
    closed, dropped = (reticle.Client(backend="cpu", threads=200) for _ in range(2))
    sessions = [closed.open((1, 1)), dropped.open((1, 1))]
    assert threads() > before + 300
    closed.close()
    del dropped, sessions[1]
    wait_until(lambda: threads() < before + 100)


def test_a_survey_says_what_a_server_would(remote_client):
    with reticle.Client(backend="cpu", threads=1) as client:
        session = client.open((3, 4), np.uint16, label="caf\u00e9")
        session.process(np.ones((3, 4), np.uint8), session.attach([[1]]).spin())
        info = client.survey()[session.status.address]
    (remote,) = remote_client.survey().values()
    assert info.node == session.status.node
    assert info.node.instance not in (0, remote.node.instance)
    assert info.node.session_device_bytes == info.device_memory.budget_bytes
    assert replace(info.node, instance=remote.node.instance) == remote.node
    assert info.numerics_versions == remote.numerics_versions
    assert [(s.label, s.shape, s.dtype, s.sets, s.frames) for s in info.sessions] == [
        ("caf\u00e9", (3, 4), "uint16", 1, 1)
    ]


def test_unused_sets_are_not_kept_past_256_mib():
    def used():
        (info,) = client.survey().values()
        return info.device_memory.used_bytes / 2**20

    with reticle.Client(backend="cpu") as client:
        template = np.ones((512, 512))
        for count in [*range(60, 66), 300]:  # Of 1 MiB each.
            client.apply(template, reticle.Recipe(template, count, interpolation="nearest"))
            assert 60 <= used() <= 256


@pytest.mark.parametrize(("variable", "threads"), [("1", 1), ("1,4", 1), ("many", None)])
def test_threads_default_to_omp_num_threads(variable, threads, monkeypatch):
    def device(**options):
        with reticle.Client(backend="cpu", **options).open((1, 1)) as session:
            return session.status.node.device

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    expected, three = device(threads=threads or 0), device(threads=3)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert (device(), device(threads=3)) == (expected, three)


def test_apply_starts_only_the_threads_that_it_is_given():
    run("""
import os, numpy as np, reticle
os.environ["CUDA_VISIBLE_DEVICES"] = ""
def started(threads):
    before = len(os.listdir("/proc/self/task"))
    reticle.apply(np.ones((60, 256, 256)), np.ones((9, 256, 256)), threads=threads)
    return len(os.listdir("/proc/self/task")) - before
assert (started(1), started(3), started(3)) == (0, 2, 0)
""")
