"""Starts the nodes, sinks and load testers that the benchmarks measure, all on loopback."""

import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Figures = dict[str, Any]
MIB = 1 << 20


class Server:
    """A process that logs "listening on ADDRESS", and is killed on leaving a `with`."""

    def __init__(self, *command: object) -> None:
        self.log = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen([str(word) for word in command], stderr=self.log)
        self.address = self.logged("listening on")

    def logged(self, words: str) -> str:
        while not (found := re.search(words + r" (\S+)\n", Path(self.log.name).read_text())):
            if self.process.poll() is not None:
                sys.exit(Path(self.log.name).read_text())
            time.sleep(0.01)
        return found[1]

    def metric(self, name: str) -> float:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.logged('metrics on')}/metrics") as page:
            lines = page.read().decode().splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(name + " "))

    def await_metric(self, name: str, holds: Callable[[float], bool]) -> None:
        deadline = time.monotonic() + 120
        while not holds(self.metric(name)):
            if time.monotonic() > deadline:
                sys.exit(f"{name} stayed at {self.metric(name)}")
            time.sleep(0.05)

    def resident_mib(self, *, peak: bool = False) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(("VmHWM" if peak else "VmRSS") + r":\s+(\d+) kB", status)[0]) / 1024

    def device_mib(self) -> float:
        return self.metric('reticle_memory_used_bytes{memory="device"}') / MIB

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.log.close()


def start_script(name: str, *words: object) -> Server:
    return Server(sys.executable, Path(__file__).with_name(name), *words)


def finish(process: subprocess.Popen[bytes]) -> Figures:
    """Returns the JSON that a process prints. A load with errors or wrong answers exits here."""
    output, errors = process.communicate()
    if process.returncode != 0:
        sys.exit(f"{process.args!r} failed: {errors.decode()}")
    figures: Figures = json.loads(output)
    return figures


def rate(runs: list[Figures]) -> float:
    return float(statistics.median(run["frames_per_second"] for run in runs))


def latency(runs: list[Figures], quantile: str) -> float:
    return float(statistics.median(run["latency_us"][quantile] for run in runs))


@dataclass(frozen=True)
class Programs:
    """The built programs, with how long and how often each measurement runs them."""

    folder: Path
    seconds: float = 1
    rounds: int = 1
    backend: str = "auto"

    def node(self, flags: str = "", listen: str = "127.0.0.1:0") -> Server:
        words = f"--listen {listen} --metrics-listen 127.0.0.1:0 --backend {self.backend} {flags}"
        return Server(self.folder / "reticled", *words.split())

    def sink(self) -> Server:
        return Server(self.folder / "wire_bench", "sink")

    def start(self, program: str, words: str) -> subprocess.Popen[bytes]:
        command = [str(self.folder / program), *words.split()]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def start_load(self, target: str, flags: str) -> subprocess.Popen[bytes]:
        return self.start("reticle", f"load --json --target {target} {flags}")

    def load(self, node: Server, flags: str = "") -> Callable[[], Figures]:
        return lambda: finish(self.start_load(node.address, f"--duration {self.seconds} {flags}"))

    def drive(self, server: Server, clients: int, message_bytes: int) -> Callable[[], Figures]:
        words = f"drive {server.address} {clients} {message_bytes} {math.ceil(self.seconds)}"
        return lambda: finish(self.start("wire_bench", words))
