"""A forked child cannot use its parent's sessions or harm them, and can use its clients."""

import subprocess
import sys

import pytest

from support import WHEEL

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


def test_a_fork_with_grpc_in_use_is_refused_where_grpc_would_not_survive(server):
    program = """
import grpc, logging
from reticle._grpc_threads import check_grpc_is_usable
logging.basicConfig(stream=sys.stdout, format="%(levelname)s: %(message)s")
session = client.open((1, 1))

def use():
    print(*{refusal(call) for call in (lambda: client.open((1, 1)), client.survey)})

grpc.__version__ = "1.80.1"
in_child(use)
grpc.__version__ = "1.82.0"
in_child(lambda: [check_grpc_is_usable() for _ in range(3)])
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "false"
in_child(use)
print(session.process([[3]], session.attach([[2]])), session.status.moves)
"""
    lines = run(program, server.address)
    assert lines[1::2] == ["status 0"] * 3
    assert [line.partition(":")[0] for line in lines[:-1:2]] == [
        "StateError",
        "WARNING",
        "StateError",
    ]
    assert all('get_context("spawn")' in line for line in lines[:-1:2])
    assert lines[-1] == "[6.] 0"


@pytest.mark.skipif(not WHEEL, reason="a reticled of the child's own is not forked")
def test_a_child_that_cannot_have_cuda_is_told_to_use_spawn():
    program = """
def use():
    print("spawn" in refusal(lambda: reticle.Client(backend="cuda", device=1000).open((1, 1))))
use()
in_child(use)
"""
    assert run(program) == ["False", "True", "status 0"]
