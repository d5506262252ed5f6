"""A forked child cannot use its parent's sessions or harm them, and can use its clients."""

import subprocess
import sys

import pytest

PRELUDE = """
import gc, multiprocessing, os, signal, sys, reticle
signal.alarm(60)
client = reticle.Client(*sys.argv[1:], timeout=1000, threads=1)

def in_child(work):
    sys.stdout.flush()
    if os.fork() == 0:
        signal.alarm(30)
        work()
        sys.exit()
    print("status", os.wait()[1])

def refusal(call):
    try:
        call()
    except reticle.ReticleError as error:
        return f"{type(error).__name__}: {error}"
"""


def run(program, *target):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + program, *target]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()


@pytest.fixture(params=["remote", "no target"])
def target(request, server):
    return [server.address] if request.param == "remote" else []


def test_an_inherited_session_refuses_every_call_and_its_end_does_not_touch_the_parents(target):
    program = """
session = client.open((1, 1))
wheel = session.attach([[2]])
session.submit([[4]], wheel)
loop = session.map([[[1]], [[5]]], wheel)
next(loop)

def use():
    print(*{refusal(call) for call in (
        lambda: session.process([[1]], wheel), lambda: session.submit([[1]], wheel),
        lambda: session.process_stack([[1]], wheel), lambda: session.map([], wheel),
        lambda: session.compose(None), lambda: session.attach([[2]]), lambda: next(loop),
        lambda: session.release(wheel), lambda: session.status, lambda: session.uncollected,
        session.collect, session.__enter__,
    )}, sep="\\n")
    print(session)

def drop():
    global client, session, wheel, loop
    del client, session, wheel, loop
    gc.collect()

for work in use, session.close, client.close:
    in_child(work)
del work
in_child(drop)
print(session.collect(), next(loop), session.process([[3]], wheel), session.status.moves)
"""
    refusal, shown, *rest = run(program, *target)
    assert refusal.startswith("StateError: the session was opened before a fork")
    assert shown.endswith("inherited through a fork>")
    assert rest == ["status 0"] * 4 + ["[8.] [10.] [6.] 0"]


def test_a_pool_of_forked_workers_uses_the_client_and_apply_after_the_parent_has(target):
    program = """
os.register_at_fork(after_in_child=lambda: signal.alarm(30))

def work(level):
    by_module = reticle.apply([[level]], [[3]], target=(sys.argv[1:] or [None])[0])
    return float(client.apply([[level]], [[2]]) + by_module)

def where():
    with client.open((1, 1)) as session:
        return session.status.node.instance

before = where()
for _ in range(2):
    print(work(1))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map(work, range(4)))
print(where() == before)
"""
    assert run(program, *target) == ["5.0", "[0.0, 5.0, 10.0, 15.0]"] * 2 + ["True"]


def test_a_child_uses_the_pool_while_the_parent_has_frames_in_flight(server):
    program = """
import numpy as np, threading
sessions = [client.open((300, 300)) for _ in range(3)]
stop, totals = threading.Event(), set()

def keep_busy(session):
    wheel = session.attach(np.ones((300, 300)))
    while not stop.is_set():
        totals.update(session.process(np.full((300, 300), k), wheel)[0] / k for k in (1, 2))

threads = [threading.Thread(target=keep_busy, args=[session]) for session in sessions[1:]]
for thread in threads:
    thread.start()
for _ in range(5):
    in_child(lambda: print(client.apply([[2]], [[3]]), len(client.survey())))
stop.set()
for thread in threads:
    thread.join()
print(*totals, sessions[0].process(None, sessions[0].attach([[1]])))
print(sum(session.status.moves for session in sessions))
"""
    assert run(program, server.address) == ["6.0 1", "status 0"] * 5 + ["90000.0 [0.]", "0"]


@pytest.mark.parametrize("ca", [None, "system"])
def test_a_child_finds_no_lock_of_openssl_held(server, ca):
    program = f"""
import threading

def hash_and_dial():
    reticle.ReticleSet.from_array([[2]])
    refusal(reticle.Client(sys.argv[1], ca={ca!r}, retry_budget=0).survey)
    return client.apply([[2]], [[3]])

def keep_busy():
    while not stop.is_set():
        hash_and_dial()

stop = threading.Event()
threads = [threading.Thread(target=keep_busy) for _ in range(2)]
for thread in threads:
    thread.start()
for _ in range(10):
    in_child(lambda: print(hash_and_dial()))
stop.set()
"""
    assert run(program, server.address) == ["6.0", "status 0"] * 10


def test_a_child_keeps_its_idle_session_and_not_the_parents(start_server):
    """The node drops a client that does not answer its pings."""
    program = """
import time
session = client.open((1, 1), label="parent")
if os.fork():
    os._exit(0)  # With no goodbye, so only the closing of its socket tells the node.
signal.alarm(30)
own = client.open((1, 1), label="child")
wheel = own.attach([[2]])
while len(labels := [s.label for s in client.survey()[sys.argv[1]].sessions]) > 1:
    time.sleep(0.01)
time.sleep(4)
print(labels, own.process([[3]], wheel), own.status.moves)
"""
    assert run(program, start_server("--keepalive", 1.5).address) == ["['child'] [6.] 0"]


def test_a_child_can_attach_a_set_that_another_thread_was_hashing(target):
    program = """
import numpy as np, threading
inside, done = threading.Event(), threading.Event()

def load(index):
    if threading.current_thread().name == "hasher":
        inside.set()
        done.wait()
    return np.full((1, 1), 2, np.uint8)

shared = reticle.ReticleSet((1, 1), 1, load)
hasher = threading.Thread(target=lambda: shared.digest, name="hasher")
hasher.start()
inside.wait()
in_child(lambda: print(client.apply([[3]], shared), client.apply([[3]], [[1]]), len(shared.digest)))
done.set()
"""
    assert run(program, *target) == ["[6.] 3.0 32", "status 0"]


def test_a_child_that_cannot_have_cuda_is_told_to_use_spawn():
    program = """
def use():
    print("spawn" in refusal(lambda: reticle.Client(backend="cuda", device=1000).open((1, 1))))
use()
in_child(use)
"""
    assert run(program) == ["False", "True", "status 0"]


def test_an_operator_opens_its_own_session_even_if_another_thread_was_using_it(target):
    program = """
import numpy, threading
operator = reticle.Operator([[[1, 2]]], client=client)
reading, forked = threading.Event(), threading.Event()

class Slow:
    shape = (1,)
    def __array__(self, *arguments, **options):
        reading.set()
        forked.wait()
        return numpy.ones(1)

def use():
    print(operator.rmatvec([3]), operator.matvec([1, 1]))
    operator.close()

thread = threading.Thread(target=operator.adjoint, args=[Slow()])
thread.start()
reading.wait()
in_child(use)
forked.set()
thread.join()
use()
"""
    assert run(program, *target) == ["[3. 6.] [3.]", "status 0", "[3. 6.] [3.]"]
