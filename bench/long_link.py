"""A long link on loopback, and a plain TCP server to put at its far end, for pool_bench.py.

python3 bench/long_link.py relay ADDRESS SECONDS_EACH_WAY GBITS
python3 bench/long_link.py sink

The relay takes whatever it is sent at once, so the only window that a sender meets is that of its
own protocol. Each connection carries up to GBITS Gbit/s each way, which may be "inf". The sink
reads an 8-byte length and that many bytes, answers with one byte, and repeats.
"""

import contextlib
import queue
import socket
import sys
import threading
import time
from collections.abc import Callable

LIFETIME_SECONDS = 600
PIECE_BYTES = 1 << 20

# Buffers are used again, since the page faults of new ones would bound the relay's rate.
spare: list[memoryview] = []


def in_thread(work: Callable[..., None], *arguments: object) -> None:
    def run() -> None:
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=run, daemon=True).start()


def take_buffer() -> memoryview:
    try:
        return spare.pop()
    except IndexError:
        return memoryview(bytearray(PIECE_BYTES))


def carry(source: socket.socket, far_end: socket.socket, delay: float, gbits: float) -> None:
    """Passes on one direction's bytes, each `delay` seconds after it came."""
    pieces: queue.SimpleQueue[tuple[float, memoryview, int]] = queue.SimpleQueue()

    def deliver() -> None:
        while True:
            due, buffer, size = pieces.get()
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            if size == 0:
                return far_end.shutdown(socket.SHUT_WR)
            far_end.sendall(buffer[:size])
            spare.append(buffer)

    far_end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    in_thread(deliver)
    due, size = 0.0, None
    while size != 0:
        buffer, size = take_buffer(), 0
        with contextlib.suppress(ConnectionError):
            size = source.recv_into(buffer)
        due = max(due, time.monotonic() + delay) + 8e-9 * size / gbits
        pieces.put((due, buffer, size))


def relay(near: socket.socket, address: str, delay: str, gbits: str) -> None:
    host, port = address.split(":")
    far = socket.create_connection((host, int(port)))
    in_thread(carry, far, near, float(delay), float(gbits))
    carry(near, far, float(delay), float(gbits))


def sink(connection: socket.socket) -> None:
    buffer = take_buffer()
    while left := int.from_bytes(connection.recv(8, socket.MSG_WAITALL), "little"):
        while left and (size := connection.recv_into(buffer[:left])):
            left -= size
        connection.sendall(b".")


def accept(listener: socket.socket, role: str, *words: str) -> None:
    while True:
        in_thread(relay if role == "relay" else sink, listener.accept()[0], *words)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        in_thread(accept, listener, *sys.argv[1:])
        print(f"listening on 127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
        time.sleep(LIFETIME_SECONDS)
