"""Plays the failover scenarios, as the C++ client's tests do too. See tests/scenarios/README.md."""

import json
import os
import subprocess
from collections import deque

import numpy as np
import pytest

import reticle
from reticle._remote import RemoteTransport
from reticle._transport import OpenRequest
from scripted import SHAPE, ThrownError, World
from support import BIN, ROOT

SCENARIOS = json.loads((ROOT / "tests/scenarios/failover.json").read_text())
CODES = {
    reticle.AuthenticationError: "UNAUTHENTICATED",
    reticle.FrameLostError: "DATA_LOSS",
    reticle.InvalidArgumentError: "INVALID_ARGUMENT",
    reticle.LimitError: "OUT_OF_RANGE",
    reticle.StateError: "FAILED_PRECONDITION",
    reticle.UnavailableError: "UNAVAILABLE",
    ThrownError: "THROW",
}


class Player:
    """Makes a scenario's calls on the real failover, and checks every radiance that it gets."""

    def __init__(self, world):
        self.world = world
        self.session = None
        self.spins = []
        self.scene = np.zeros(SHAPE, np.uint8)
        self.frames = 0
        self.poisonous = self.layered = False
        self.uncollected = deque()

    def call(self, name):
        """The code and the message of its outcome."""
        self.poisonous = name.endswith("!")
        self.layered = "+" in name
        outcome = "OK", ""
        try:
            getattr(self, name.rstrip("+!"))()
        except tuple(CODES) as error:
            outcome = CODES[type(error)], str(error)
        assert (self.session.uncollected if self.session else 0) == len(self.uncollected)
        return outcome

    def open(self):
        features = tuple(self.world.scenario.get("required_features", ()))
        request = OpenRequest(SHAPE, self.scene.dtype, required_features=features)
        transport = RemoteTransport(self.world.connect, self.world.new_router(), request)
        self.session = reticle.Session(transport, request)

    def attach(self):
        # Each differs from those attached, since equal pixels would give the same set.
        reticles = np.full((2, *SHAPE), len(self.spins), np.float32)
        self.spins.append(self.session.attach(reticles).spin(0, 1))

    def release(self):
        self.session.release(self.spins[-1].set)
        self.spins.pop()

    def send(self, method):
        self.frames += 1
        last = SHAPE[1] - 1
        column = self.frames * 23 % last
        self.scene[0, column] = self.frames
        self.scene[0, last] = self.poisonous
        samples, changed = self.spins[-1], [(0, column, 1, 1), (0, last, 1, 1)]
        layers = [reticle.Layer(samples.set)] * self.layered
        return method(self.scene, samples, changed=changed, layers=layers)

    def process(self):
        assert self.send(self.session.process).tolist() == [self.scene.sum()]

    def stack(self):
        frames = np.zeros((10, *SHAPE), np.uint8)
        frames[:, 0, 200] = range(100, 110)
        frames[4:, 0, -1] = self.poisonous
        rows = self.session.process_stack(frames, self.spins[-1])
        assert rows[:, 0].tolist() == frames.sum((1, 2)).tolist()

    def submit(self):
        self.send(self.session.submit)
        self.uncollected.append(self.scene.sum())

    def collect(self):
        try:
            assert self.session.collect().tolist() == [self.uncollected[0]]
        except reticle.ReticleError:
            self.uncollected.popleft()
            raise
        self.uncollected.popleft()

    def findings(self):
        world, links = self.world, self.world.links
        return {
            "frames": [link.frames for link in links],
            "most_in_flight": [link.most_in_flight for link in links],
            "numerics_asked": [link.numerics_asked for link in links],
            "moves": self.session.status.moves if self.session else 0,
            "retries": world.retries,
            "sets": len(links[-1].sets) if links else 0,
            "seconds": world.seconds,
            "dialled": world.dialled,
            "deaths": world.deaths,
        }


def play(scenario):
    player = Player(World(scenario))
    for index, call in enumerate(scenario["calls"]):
        name, code, text = (call, "OK", "") if isinstance(call, str) else call
        found, message = player.call(name)
        assert found == code, f"call {index}: {message}"
        assert text in message
    findings = player.findings()
    assert {key: findings[key] for key in scenario["expect"]} == scenario["expect"]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_scenario(scenario):
    play(scenario)


@pytest.mark.skipif(not (BIN / "client_test").exists(), reason="the C++ tests are not built")
def test_random_faults_go_just_as_they_do_in_cpp(tmp_path):
    subprocess.run(
        [BIN / "client_test", "--gtest_filter=RandomFaults.*"],
        env={**os.environ, "RETICLE_SCENARIOS_OUT": tmp_path / "scenarios"},
        check=True,
    )
    lines = (tmp_path / "scenarios").read_text().splitlines()
    assert len(lines) >= 2000
    for line in lines:
        try:
            play(json.loads(line))
        except Exception as error:
            raise AssertionError(line) from error


@pytest.mark.parametrize("method", ["open", "collect"])
def test_on_retry_may_raise_the_librarys_own_errors(method):
    def give_up(address, cause):
        raise cause

    world = World({"links": [{"open": "ABORTED"} if method == "open" else {"takes": 0}]})
    world.scenario["every_link"] = {"then": "ABORTED"}
    world.on_retry = give_up
    player = Player(world)
    if method == "collect":
        assert [player.call(name)[0] for name in ("open", "attach", "submit")] == ["OK"] * 3
    with pytest.raises(reticle.NodeError, match="scripted"):
        player.open() if method == "open" else player.session.collect()
    assert player.call(method) == ("OK", "")
