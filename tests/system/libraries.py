"""One job through the command, and what a make-believe node needs to serve it."""

import numpy as np

from programs import radiances, start
from stock import serving


def run(target, masks, scenes, flags="--retry-for 0"):
    """A stack's radiances, or its error's message; and whether it met a failure."""
    np.save("masks.npy", masks)
    np.save("scenes.npy", scenes)
    words = f"run --scene scenes.npy --reticles masks.npy --output - --target {target} {flags}"
    process = start(words)
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    retried = "trying again" in errors
    return errors.splitlines()[-1] if process.returncode else radiances(output), retried


def serve(service):
    # With a small, fixed window, the client's writes block whenever the node is not reading.
    return serving(service, [("grpc.http2.bdp_probe", 0)])
