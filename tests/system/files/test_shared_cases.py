"""The files in ../shared/cases, where that folder exists."""

import csv

import numpy as np
import pytest

from pixels import refused, through_basis
from support import SHARED


def shared_cases():
    for table in SHARED / "cases/files/expected.tsv", SHARED / "cases/defaults/expected.tsv":
        if table.is_file():
            for case in csv.DictReader(table.read_text().splitlines(), delimiter="\t"):
                yield pytest.param(table.parent, case, id=case["argument"])


@pytest.mark.parametrize(("folder", "case"), list(shared_cases()))
def test_shared_case(folder, case):
    argument, says = f"{folder}/{case['argument']}", case["says"].lower()
    name = f"{folder}/{case['argument'].split(':')[0]}"
    if case["outcome"] == "refused":
        assert says in refused(argument, "", case["role"]).replace(name, "").lower()
        return
    shape = int(case["height"]), int(case["width"])
    radiances, warnings = through_basis(f"{argument} --missing skip", case["role"], shape)
    frames = (radiances if case["role"] == "scene" else radiances.T).reshape(-1, *shape)
    assert len(frames) == int(case["frames"])
    assert frames.sum() == float(case["sum"])
    weights = np.outer(1 + np.arange(shape[0]), 1 + 2 * np.arange(shape[1]))
    assert (frames[0] * weights).sum() == float(case["weighted_sum_first_frame"])
    assert frames.sum((1, 2)) @ (1 + np.arange(len(frames))) == float(case["sum_by_position"])
    assert len(warnings) == bool(says)
    assert says in "".join(warnings).replace(name, "").lower()
