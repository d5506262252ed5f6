"""A client that misbehaves until it is killed, for service_bench.py.

python3 bench/rude_client.py never-reads|stalls-in-upload ADDRESS    with grpcio-tools installed
"""

import hashlib
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import grpc

# The short path keeps the generated module out of the wheel's package, which is also `reticle`.
sys.path.insert(0, str(Path(__file__).parents[1] / "proto/reticle/v1"))
Request = grpc.protos("reticle.proto").ProcessSceneRequest

SHAPE = {"height": 512, "width": 512}
IMAGE = bytes(4 * 512 * 512)
LIFETIME_SECONDS = 600


def requests(stall: bool) -> Iterator[bytes]:
    count = 100 if stall else 1
    digest = hashlib.sha256(struct.pack("<3I", count, 512, 512) + IMAGE).digest()
    frame = {"frame": {"samples": {"range": {"count": 4096}}}, "pixels": IMAGE}
    script: list[dict[str, object]] = [
        {"open": {"scene_shape": SHAPE, "pixel_type": "PIXEL_TYPE_FLOAT32"}},
        {"attach": {"reticles": {"count": count, "shape": SHAPE, "digest": digest}}},
        {"chunk": {}, "pixels": IMAGE},
    ]
    for fields in script:
        yield Request(**fields).SerializeToString()
    print("listening on nothing", file=sys.stderr, flush=True)
    for _ in range(0 if stall else 100_000):
        yield Request(**frame).SerializeToString()
    time.sleep(LIFETIME_SECONDS)


def main() -> None:
    manner, address = sys.argv[1:]
    with grpc.insecure_channel(address) as channel:
        method: grpc.StreamStreamMultiCallable[bytes, bytes]
        method = channel.stream_stream("/reticle.v1.ReticleService/ProcessScene")
        call = method(requests(manner == "stalls-in-upload"))
        time.sleep(LIFETIME_SECONDS)
        call.cancel()


if __name__ == "__main__":
    main()
