"""A TCP proxy on loopback that is slow, or that stops."""

import contextlib
import math
import queue
import socket
import threading
import time


@contextlib.contextmanager
def relay(address, *, rate=math.inf, buffers=False, stops_after=math.inf, delay=0):
    """Yields its address. All its connections share `rate` bytes a second each way.

    With `buffers` it takes all that it is sent at once, so the sender's kernel sees a quick link.
    Its first connection stops carrying, and stays open, after `stops_after` of the client's bytes.
    The node's bytes are held for `delay` seconds.
    """
    host, port = address.split(":")
    sockets = [socket.create_server(("127.0.0.1", 0))]
    turns = threading.Lock(), threading.Lock()

    def in_thread(work, *arguments):
        def run():
            with contextlib.suppress(OSError):
                work(*arguments)

        threading.Thread(target=run, daemon=True).start()

    def hoard(source, pieces):
        while piece := source.recv(1 << 12):
            pieces.put(piece)
        pieces.put(b"")

    def carry(source, sink, turn, left, held=0):
        pieces = queue.SimpleQueue()
        if buffers:
            in_thread(hoard, source, pieces)
        size = 1 << (16 if rate == math.inf else 12)
        while left > 0:
            if not (piece := pieces.get() if buffers else source.recv(min(left, size))):
                return sink.shutdown(socket.SHUT_WR)
            with turn:
                time.sleep(len(piece) / rate)
            time.sleep(held)
            sink.sendall(piece)
            left -= len(piece)

    def serve():
        for limit in stops_after, *[math.inf] * 99:
            near, far = sockets[0].accept()[0], socket.create_connection((host, port))
            sockets.extend([near, far])
            in_thread(carry, near, far, turns[0], limit)
            in_thread(carry, far, near, turns[1], math.inf, delay)

    in_thread(serve)
    try:
        yield f"127.0.0.1:{sockets[0].getsockname()[1]}"
    finally:
        for each in sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
