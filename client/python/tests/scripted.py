"""Nodes that fail on cue, with no socket: tests/scenarios/README.md has the script's form."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

import reticle
from reticle._address import Endpoint
from reticle._edits import apply
from reticle._link import Answer
from reticle._network import Network
from reticle._outage import OutageLog, OutageWatch
from reticle._router import Router
from reticle._status import BreakError, SilenceError, node_error

SHAPE = (1, 256)
"""Of every scene, in uint8. One is poisonous if its last pixel is not 0."""
TICKS_PER_SECOND = 64
TIMEOUT_SECONDS = 10


class ThrownError(MemoryError):
    """What a scenario's THROW raises."""


@dataclass
class Process:
    instance: int
    up_at: float


class World:
    """All that a scenario changes, and what it has seen."""

    def __init__(self, scenario):
        self.scenario = scenario
        count, behind = scenario.get("nodes", 3), scenario.get("behind_each", 1)
        up_at = scenario.get("down_until", []) + [0] * count
        # The processes behind each address, the next to serve first.
        self.addresses = [
            [Process(1 + address * behind + i, up_at[address]) for i in range(behind)]
            for address in range(count)
        ]
        self.seconds = self.lookups = self.tokens_renewed = self.retries = self.deaths = 0
        self.dialled, self.links = "", []

    def new_router(self):
        """Its pauses, in whole ticks, move `seconds`. It draws the numbers that C++'s does."""
        state = self.scenario.get("seed", 1)

        def uniform():
            nonlocal state
            state = (state * 75 + 74) % 65537
            return state / 65537

        def sleep(pause):
            self.seconds += math.ceil(pause * TICKS_PER_SECOND) / TICKS_PER_SECOND

        budget = self.scenario.get("retry_budget", 30)
        watch = OutageWatch(OutageLog("pool", lambda: self.seconds))
        network = Network(
            "pool", self.endpoints, self, TIMEOUT_SECONDS, budget, 1, self.on_retry, watch
        )
        return Router(network, lambda: self.seconds, sleep, uniform)

    def metadata(self):
        """As Credentials has it."""
        return (("authorization", str(self.tokens_renewed)),)

    def on_retry(self, address, cause):
        assert isinstance(cause, reticle.NodeError)
        self.retries += 1
        if self.retries in self.scenario.get("retries_that_throw", ()):
            raise ThrownError

    def endpoints(self):
        self.lookups += 1
        if self.lookups <= self.scenario.get("failed_lookups", 0):
            raise reticle.NodeError("no name")
        return [Endpoint(str(address), "") for address in range(len(self.addresses))]

    def connect(self, endpoint, request, traffic):
        self.dialled += endpoint.address
        processes = self.addresses[int(endpoint.address)]
        process = next((p for p in processes if p.up_at <= self.seconds), None)
        if not process:
            raise BreakError("connection refused")
        processes.remove(process)
        processes.append(process)

        unused = self.scenario.get("links", [])[len(self.links) :]
        script = self.scenario.get("every_link", {}) | (
            unused[0] if unused else self.scenario.get("later_links", {})
        )
        if int(endpoint.address) < self.scenario.get("small_nodes", 0):
            script["refuse_set"] = "OUT_OF_RANGE"
        self.links.append(ScriptedLink(self, process, script))
        return self.links[-1].open(request)


class ScriptedLink:
    def __init__(self, world, process, script):
        self.world, self.process, self.script = world, process, script
        self.part_bytes = script.get("part_bytes", 0)
        self.scene = np.zeros(SHAPE, np.uint8)
        self.sets, self.answers = set(), deque()
        self.frames = self.answered = self.most_in_flight = 0
        self.poisoned = False

    def fault(self, key):
        if not (code := self.script.get(key)):
            return None
        if code == "THROW":
            raise ThrownError
        self.world.seconds += self.script.get("holds", 0)
        if code != "SILENCE":
            return node_error(code, "scripted")
        self.world.seconds += TIMEOUT_SECONDS
        return SilenceError("scripted")

    def open(self, request):
        self.numerics_asked = request.numerics_version
        self.world.tokens_renewed += self.script.get("renews_token", False)
        if error := self.fault("open"):
            raise error
        newest = self.script.get("numerics", 1)
        if request.numerics_version > newest:
            raise BreakError("no such numerics")
        self.numerics_version = request.numerics_version or newest
        limits = dict.fromkeys(reticle.Limits.__annotations__, 1 << 20)
        limits["frames_in_flight"] = 64
        limits |= {key: value for key, value in self.script.items() if key in limits}
        features = tuple(self.script.get("features", ()))
        instance = 0 if self.world.scenario.get("released") else self.process.instance
        self.node = reticle.Node("", "", "", "", reticle.Limits(**limits), features, instance)
        return self

    def attach(self, attached):
        if error := self.fault("attach"):
            raise error
        if "refuse_set" not in self.script:
            self.sets.add(attached.id)
        return self.fault("refuse_set")

    def release(self, attached):
        self.sets.remove(attached.id)
        if error := self.fault("release"):
            raise error

    @property
    def has_ended(self):
        return self.frames == self.script.get("takes")

    def send_frame(self, frame_id, patches, work, products):
        if self.has_ended:
            return False
        apply(patches, self.scene)
        return work is None or self.take(frame_id, self.scene, work)

    def send_stack(self, stack_id, scenes, work, products):
        assert "stacks" in self.node.features
        assert scenes.nbytes <= self.node.limits.message_bytes
        return not self.has_ended and self.take(stack_id, scenes[:, 0], work)

    def take(self, frame_id, rows, work):
        if self.frames == self.script.get("throws_at"):
            raise ThrownError
        assert work.wanted.set.id in self.sets
        assert "layers" in self.node.features or not work.needs_layers
        self.poisoned |= rows[:, -1].any()
        garble = self.script.get("garble")
        outcome = rows.sum(1, float)
        if garble == "count":
            outcome = np.append(outcome, 0)
        refusal = self.fault("refuse_frame") if self.frames == 0 else None
        self.answers.append(
            Answer(frame_id + (garble == "id"), refusal or outcome, reticle.Timings())
        )
        self.frames += 1
        self.most_in_flight = max(self.most_in_flight, len(self.answers))
        return True

    def next_answer(self, products):
        if self.poisoned:
            self.die()
            raise BreakError("poisoned")
        if self.answered == self.script.get("answers") or (self.has_ended and not self.answers):
            if self.script.get("dies"):
                self.die()
            raise self.fault("then")
        self.answered += 1
        return self.answers.popleft()

    def die(self):
        world = self.world
        world.deaths += 1
        self.process.instance = 1000 + world.deaths
        self.process.up_at = world.seconds + world.scenario.get("restart_seconds", 0)

    def cancel(self):
        pass

    close = cancel
