"""Makes a process ten times slower, by stopping it for 45 ms of every 50, for pool_bench.py.

python3 bench/throttle.py PROCESS_ID
"""

import contextlib
import os
import signal
import sys
import time

LIFETIME_SECONDS = 600
RUNNING_SECONDS, STOPPED_SECONDS = 0.005, 0.045


def main() -> None:
    process = int(sys.argv[1])
    deadline = time.monotonic() + LIFETIME_SECONDS
    print("listening on nothing", file=sys.stderr, flush=True)
    with contextlib.suppress(ProcessLookupError):
        while time.monotonic() < deadline:
            os.kill(process, signal.SIGSTOP)
            time.sleep(STOPPED_SECONDS)
            os.kill(process, signal.SIGCONT)
            time.sleep(RUNNING_SECONDS)


if __name__ == "__main__":
    main()
