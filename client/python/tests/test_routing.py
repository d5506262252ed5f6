"""Addresses, and the order and pace at which they are tried, on a fake clock."""

import random
import socket

import pytest

from reticle import InvalidArgumentError, NodeError, UnavailableError
from reticle._address import Endpoint, resolve
from reticle._credentials import Credentials
from reticle._network import Network
from reticle._outage import OutageLog, OutageWatch
from reticle._router import Router


def new_router(budget, seed=0, endpoints=lambda: [Endpoint(name, name) for name in "abc"]):
    """A router, and the list of its pauses, which alone make its time pass."""
    pauses = []
    watch = OutageWatch(OutageLog("pool"))
    network = Network("pool", endpoints, Credentials(), 1, budget, 1, None, watch)
    return Router(network, lambda: sum(pauses), pauses.append, random.Random(seed).random), pauses


def exhaust(router):
    tried = []
    while True:
        try:
            tried.append(router.next().address)
        except UnavailableError as error:
            return tried, str(error)
        router.failed(NodeError("down"))


def test_a_budget_of_zero_tries_each_node_once():
    router, pauses = new_router(0)
    tried, message = exhaust(router)
    assert sorted(tried) == ["a", "b", "c"]
    assert pauses == []
    assert message.endswith(f"{tried[-1]}: down")


def test_pauses_grow_with_jitter_and_progress_renews_the_budget():
    router, pauses = new_router(5)
    exhaust(router)
    assert sum(pauses) == pytest.approx(5)
    for index, pause in enumerate(pauses[:-1]):
        longest = min(0.02 * 2**index, 1)
        assert longest / 2 < pause < longest
    router.renew()
    exhaust(router)
    assert sum(pauses) == pytest.approx(10)


@pytest.mark.parametrize(("orderly", "places"), [(False, {2}), (True, {0, 1, 2})])
def test_nodes_are_shuffled_and_one_that_failed_goes_last(orderly, places):
    firsts, found = set(), set()
    for seed in range(30):
        router, _ = new_router(0, seed)
        first = router.next().address
        router.failed(NodeError("gone", orderly))
        router.renew()
        firsts.add(first)
        found.add(exhaust(router)[0].index(first))
    assert firsts == {"a", "b", "c"}
    assert found == places


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS."""
    table = {b"pool": ["127.0.0.1", "::1", "127.0.0.1"], b"::1": ["::1"]}

    def look_up(host, port, type):
        if host not in table:
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return [(0, type, 0, "", (number, 0)) for number in table[host]]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return table


def test_a_list_of_names_gives_every_address_that_can_be_found(names):
    assert [(e.uri, e.authority) for e in resolve("lost, pool,,[::1]:5,unix:///run/r")] == [
        ("ipv4:127.0.0.1:7420", "pool:7420"),
        ("ipv6:[::1]:7420", "pool:7420"),
        ("ipv6:[::1]:5", "[::1]:5"),
        ("unix:/run/r", "localhost"),
    ]


def test_a_name_is_looked_up_again_until_it_resolves(names):
    router, _ = new_router(1, endpoints=lambda: resolve("late"))
    assert exhaust(router)[1].endswith("cannot resolve late: no such name")
    names[b"late"] = ["127.0.0.1"]
    router.renew()
    assert router.next().address == "127.0.0.1:7420"


@pytest.mark.parametrize("target", ["http://pool", "pool:65536", "::1", "[::1", "unix:", ":5", ","])
def test_what_is_no_address(names, target):
    with pytest.raises(InvalidArgumentError, match="address"):
        resolve(target)
