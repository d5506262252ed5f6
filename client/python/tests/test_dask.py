"""The Dask example has the bits of a plain run, though a worker is killed in each of its jobs."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

import reticle
from support import ROOT, assert_same_bits

EXAMPLE = ROOT / "examples/dask_study.py"
FRAMES = 1400


def test_a_study_and_a_stack_survive_a_killed_worker_in_place_and_on_a_pool(start_server, tmp_path):
    server = start_server()
    driver = Path(__file__).with_name("lossy_cluster.py")
    command = [sys.executable, driver, EXAMPLE, tmp_path, str(FRAMES), server.address]
    printed = subprocess.check_output(command, text=True, timeout=110).splitlines()
    assert (len(printed), printed[-1].partition(";")[0]) == (13, "10 frames")

    example = runpy.run_path(EXAMPLE)
    with reticle.Client() as client:
        runs = [example["simulate"](speed, client, example["WHEEL"]) for speed in example["SPEEDS"]]
        frames = example["recording"](FRAMES).compute(scheduler="synchronous")
        plain = {"study": np.array(runs), "stack": client.apply(frames, example["DETECTORS"])}
    for job, expected in plain.items():
        assert len(np.unique(expected)) > 1000
        for mode in "in place", "pool":
            assert_same_bits(np.load(tmp_path / f"{job} {mode}.npy"), expected)

    killed = {record.read_text() for record in tmp_path.glob("*.killed")}
    assert len(killed) == 4
    assert not any(Path("/proc", pid).exists() for pid in killed)
    assert server.log().count("opened") >= len(runs) + FRAMES // example["BLOCK_FRAMES"]
