"""The service beside its yardsticks, on loopback. docs/performance.md explains each part.

python3 bench/service_bench.py BIN_DIR [PART...] [--seconds N] [--repeats N]
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

Figures = dict[str, Any]
MIB = 1 << 20
AnyServer = TypeVar("AnyServer", bound="Server")


class Server:
    """A process that logs "listening on ADDRESS", stopped on leaving a `with`."""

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

    def resident_mib(self) -> float:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * 4096 / MIB

    def __enter__(self: AnyServer) -> AnyServer:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.log.close()


def finish(process: "subprocess.Popen[bytes]") -> Figures:
    output, errors = process.communicate()
    if process.returncode != 0:
        sys.exit(f"{process.args!r} failed: {errors.decode()}")
    figures: Figures = json.loads(output)
    return figures


def rate(runs: list[Figures]) -> float:
    return float(statistics.median(run["frames_per_second"] for run in runs))


def latency(runs: list[Figures], quantile: str) -> float:
    return float(statistics.median(run["latency_us"][quantile] for run in runs))


def row(
    name: str,
    ours: float,
    peer_name: str,
    peer: float,
    *,
    least: float | None = None,
    most: float | None = None,
) -> None:
    """`least` or `most` is the ratio's target."""
    ratio, verdict = ours / peer, ""
    if least is not None:
        verdict = f"   {least} or more: {'met' if ratio >= least else 'MISSED'}"
    elif most is not None:
        verdict = f"   {most} or less: {'met' if ratio <= most else 'MISSED'}"
    print(
        f"{name:46}{ours:10.1f}   {peer_name:22}{peer:10.1f}   x {ratio:.2f}{verdict}", flush=True
    )


class Bench:
    def __init__(self, programs: Path, seconds: int, repeats: int) -> None:
        self.programs, self.seconds, self.repeats = programs, seconds, repeats

    def reticled(self, *flags: str, listen: str = "127.0.0.1:0") -> Server:
        metrics = "--metrics-listen", "127.0.0.1:0"
        return Server(self.programs / "reticled", "--listen", listen, *metrics, *flags)

    def start(self, program: str, words: str) -> "subprocess.Popen[bytes]":
        command = [str(self.programs / program), *words.split()]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def start_load(self, target: str, flags: str, seconds: float) -> "subprocess.Popen[bytes]":
        return self.start("reticle", f"load --json --target {target} --duration {seconds} {flags}")

    def load(self, server: Server, flags: str) -> Callable[[], Figures]:
        return lambda: finish(self.start_load(server.address, flags, self.seconds))

    def drive(self, server: Server, clients: int, size: int) -> Callable[[], Figures]:
        words = f"drive {server.address} {clients} {size} {self.seconds}"
        return lambda: finish(self.start("wire_bench", words))

    def in_turn(self, *contenders: Callable[[], Figures]) -> list[list[Figures]]:
        rounds = [[run() for run in contenders] for _ in range(self.repeats)]
        return [list(runs) for runs in zip(*rounds, strict=True)]

    def changing(self, parts: list[str]) -> None:
        """32 clients whose every pixel changes, in turn with each chosen part's peer for that."""
        with ExitStack() as stack:
            service = stack.enter_context(self.reticled())
            contenders = {"ours": self.load(service, "--clients 32")}
            if "wire" in parts:
                sink = stack.enter_context(Server(self.programs / "wire_bench", "sink"))
                contenders["sink"] = self.drive(sink, 32, MIB)
            if "torch" in parts:
                script = Path(__file__).with_name("torch_service.py")
                torch = stack.enter_context(Server(sys.executable, script))
                contenders["PyTorch"] = self.drive(torch, 32, MIB)
            if "crowd" in parts:
                contenders["crowd"] = self.load(service, "--clients 512")
            runs = dict(zip(contenders, self.in_turn(*contenders.values()), strict=True))
        ours, many = rate(runs.pop("ours")), runs.pop("crowd", None)
        for name, peer in runs.items():
            least = 0.82 if name == "sink" else None
            row("32 clients, changing, frames/s", ours, name, rate(peer), least=least)
        if many:
            row("512 clients, changing, frames/s", rate(many), "32 clients", ours)
            slowest = min(run["slowest_client_frames_per_second"] for run in many)
            row("512 clients, the slowest's frames/s", slowest, "the mean", rate(many) / 512)

    def wire(self) -> None:
        with self.reticled() as service, Server(self.programs / "wire_bench", "sink") as sink:
            point = "--clients 32 --update point"
            told, found, peer = self.in_turn(
                self.load(service, point + " --rectangles"),
                self.load(service, point),
                self.drive(sink, 32, 256),
            )
            row(
                "32 clients, point, rectangles, frames/s",
                rate(told),
                "sink, 256 B",
                rate(peer),
                least=0.75,
            )
            row("32 clients, point, compared, frames/s", rate(found), "sink, 256 B", rate(peer))
            ours, peer = self.in_turn(self.load(service, "--clients 1"), self.drive(sink, 1, MIB))
            row("1 client, changing, p50 us", latency(ours, "p50"), "sink", latency(peer, "p50"))

    def layers(self) -> None:
        with self.reticled() as service, Server(self.programs / "wire_bench", "sink") as sink:
            spin, peer, conical, changing = self.in_turn(
                self.load(service, "--clients 32 --update layers"),
                self.drive(sink, 32, 256),
                self.load(service, "--clients 32 --update layers --scan conical"),
                self.load(service, "--clients 32 --update changing --scan conical"),
            )
            row(
                "32 clients, layers, spin, frames/s",
                rate(spin),
                "sink, 256 B",
                rate(peer),
                least=0.65,
            )
            row("32 clients, layers, conical, frames/s", rate(conical), "changing", rate(changing))
            for name, runs in ("spin", spin), ("conical", conical):
                sent = runs[0]["sent_bytes_per_frame"]
                row(f"layers, {name}, bytes a frame", sent, "1 KiB", 1024)
            found = self.load(service, "--capacity --update layers --clients 512")()
            print("real-time clients, layers, spin:", found["capacity"], flush=True)

    def memory(self) -> None:
        with self.reticled() as service:
            before = service.resident_mib()
            load = self.start_load(service.address, "--clients 512 --think 3 --warm-up 0", 4)
            while service.metric('reticle_frames_total{code="OK"}') < 1024 and load.poll() is None:
                time.sleep(0.05)
            each = (service.resident_mib() - before) / 512
            device = service.metric('reticle_memory_used_bytes{memory="device"}') / MIB
            finish(load)
            row("512 idle sessions, host MiB each", each, "a scene", 1)
            row("512 idle sessions, device MiB", device, "a set and 512 scenes", 612)

    def idle(self) -> None:
        with self.reticled() as service:
            words = f"load --json --target {service.address} --frames 1 --warm-up 0 --think 10"
            rested = finish(self.start("reticle", words))["latency_us"]["max"]
            busy = latency([self.load(service, "")()], "p50")
            row("first frame after 10 idle seconds, us", rested, "p50 when busy", busy)

    def neighbours(self) -> None:
        others = {
            "an ordinary client": "",
            "frames of 65,536 samples": "--samples 65536 --verify 1",
            "a pipeline of 64": "--pipeline 64",
        }
        with self.reticled() as service:
            p99 = {}
            for name, flags in others.items():
                other = self.start_load(service.address, flags, 600)
                frames = service.metric("reticle_samples_total")
                while service.metric("reticle_samples_total") == frames:
                    time.sleep(0.05)
                p99[name] = latency(self.in_turn(self.load(service, ""))[0], "p99")
                other.kill()
                other.communicate()
            for name in "never-reads", "stalls-in-upload":
                script = Path(__file__).with_name("rude_client.py")
                with Server(sys.executable, script, name, service.address):
                    p99[f"a client that {name}"] = latency(
                        self.in_turn(self.load(service, ""))[0], "p99"
                    )
            usual = p99.pop("an ordinary client")
            for name, value in p99.items():
                row(f"p99 us beside {name}", value, "an ordinary one", usual)

    def kills(self) -> None:
        """Two servers and 64 clients for two minutes, with one server killed every 10 s in turn."""
        with ExitStack() as stack:
            servers = [stack.enter_context(self.reticled()) for _ in range(2)]
            target = ",".join(server.address for server in servers)
            load = self.start_load(target, "--clients 64 --verify 8192", 120)
            for turn in range(11):
                time.sleep(10 if turn == 0 else 7)
                resident = [round(server.resident_mib()) for server in servers]
                device = [
                    round(server.metric('reticle_memory_used_bytes{memory="device"}') / MIB)
                    for server in servers
                ]
                print(f"before kill {turn + 1}: host MiB {resident}, device MiB {device}")
                began = time.monotonic()
                servers[turn % 2].process.kill()
                servers[turn % 2].process.wait()
                servers[turn % 2] = stack.enter_context(
                    self.reticled(listen=servers[turn % 2].address)
                )
                time.sleep(max(0, began + 3 - time.monotonic()))
            figures = finish(load)
            for name in "frames", "moves", "errors", "verified", "mismatches", "latency_us":
                print(name, figures[name])


def main() -> None:
    parts = ["wire", "torch", "crowd", "layers", "memory", "idle", "neighbours", "kills"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--seconds", type=int, default=3, help="of each measurement")
    parser.add_argument("--repeats", type=int, default=3, help="of which the median counts")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    bench = Bench(options.programs, options.seconds, options.repeats)
    chosen = options.parts or parts
    if {"wire", "torch", "crowd"} & set(chosen):
        bench.changing(chosen)
    for part in chosen:
        if part not in ("torch", "crowd"):  # Those are only peers in `changing`.
            getattr(bench, part)()


if __name__ == "__main__":
    main()
