"""Every method on every data set and shift, at the smoke profile."""

import os
import subprocess
import sys

import pytest

from sfgda.benchmark import Grid, run
from sfgda.benchmark.catalog import load_catalog
from sfgda.tasks.registry import select_tasks


@pytest.mark.full
def test_every_method_runs_on_every_data_set_and_shift(shared, tmp_path, monkeypatch):
    mirror = os.environ.get("SFGDA_TEST_MIRROR")
    if not mirror:
        mirror = str(tmp_path / "mirror")
        subprocess.run([sys.executable, shared / "data" / "make-mirror", mirror], check=True)
    monkeypatch.setenv("SFGDA_MIRROR", mirror)
    # One task for each size partition, and both directions of each feature pair.
    tasks = {task.id if task.shift == "feature" else (task.dataset, task.shift): task.id for task in select_tasks([])}
    methods = [name for name in load_catalog().methods("graph") if name.split("+")[0] in (name, "erm", "t3a", "tent")]
    result = run(Grid(list(tasks.values()), methods, seeds=1, profile="smoke"), tmp_path / "results")
    assert not result.failures
    assert len(result.records) == 18 * len(methods) and all(0 <= record["score"] <= 100 for record in result.records)
