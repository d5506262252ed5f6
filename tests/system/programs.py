"""The real programs, run as users run them."""

import json
import re
import subprocess
import urllib.request

from support import BIN, Server, wait_until

FRAMES = 'reticle_frames_total{code="OK"}'
SANITIZED = b"__asan_init" in (BIN / "reticled").read_bytes()


def scrape(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}/metrics", timeout=20) as page:
        lines = page.read().decode().splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


class Node(Server):
    FLAGS = ("--metrics-listen", "127.0.0.1:0")
    THREADS = None

    def metrics(self):
        return scrape(re.search(r"metrics on (\S+)", self.log())[1])

    def metric(self, name):
        return self.metrics()[name]

    def await_empty(self):
        """Waits until it holds nothing but cached sets."""

        # In one scrape, because a killed client's last request may still open a session.
        def is_empty():
            now = self.metrics()
            return (
                now["reticle_sessions"] == now["reticle_set_references"] == 0
                and now['reticle_memory_used_bytes{memory="host"}'] == 0
                and now['reticle_memory_used_bytes{memory="device"}'] == now["reticle_cached_bytes"]
            )

        wait_until(is_empty)


def start(words, program="reticle"):
    command = [BIN / program, *words.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process, code=0):
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == code, errors
    return output, errors


def reticle(words):
    return finish(start(words))[0]


def fails(words, code, cause, program="reticle"):
    errors = finish(start(words, program), code)[1]
    assert cause in errors
    return errors


def load(words):
    return json.loads(reticle(f"load --json --warm-up 0 {words}"))


def radiances(csv):
    return [float(line.split(",")[2]) for line in csv.splitlines()[1:]]
