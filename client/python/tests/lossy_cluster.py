"""Runs examples/dask_study.py on a LocalCluster that loses workers. test_dask.py starts this.

lossy_cluster.py EXAMPLE FOLDER FRAMES POOL
"""

import logging
import os
import runpy
import signal
import sys
from pathlib import Path

import distributed
import numpy as np

import reticle


class KillOnce(distributed.WorkerPlugin):
    """The first worker to start its second task dies, with that task and the first's result."""

    def __init__(self, record):
        self._record = record
        self._started = 0

    def transition(self, key, start, finish, **details):
        self._started += finish == "executing"
        if self._started != 2:
            return
        try:
            with self._record.open("x") as file:
                file.write(str(os.getpid()))
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)


def main(example_path, folder, frames, pool):
    example = runpy.run_path(example_path)
    jobs = {"study": (), "stack": (example["recording"](int(frames)),)}
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=folder, **options
        ) as workers,
        distributed.Client(workers) as cluster,
    ):
        for mode, target in ("in place", None), ("pool", pool):
            client = reticle.Client(target, threads=1)
            for job, arguments in jobs.items():
                name = f"{job} {mode}"
                cluster.register_plugin(KillOnce(Path(folder, f"{name}.killed")), name="kill")
                np.save(Path(folder, name), example[f"run_{job}"](cluster, client, *arguments))
        sys.argv[1:] = "--scheduler", workers.scheduler_address, "--target", pool, "--frames", "10"
        example["main"]()


if __name__ == "__main__":
    main(*sys.argv[1:])
