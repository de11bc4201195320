"""The committed records, which every later version must open whole."""

from pathlib import Path

import pytest

from sfgda.benchmark import Grid
from sfgda.benchmark.plan import plan
from sfgda.benchmark.store import Store

RESULTS = Path(__file__).parents[1] / "results"


@pytest.mark.parametrize("name", ["laptop", "paper", "matcha"])
def test_committed_records_open_and_name_their_commit(name):
    contents = Store(RESULTS / name).read()
    assert contents.records and not contents.damaged
    assert all(len(record["provenance"]["commit"]) == 12 for record in contents.records.values())


@pytest.mark.parametrize("profile", ["laptop", "paper"])
def test_committed_records_keep_their_identity_so_that_a_grid_can_resume_from_them(profile):
    records = Store(RESULTS / profile).read().records
    methods = sorted({record["method"] for record in records.values()})
    seeds = 1 + max(record["seed"] for record in records.values())
    assert records.keys() <= {run.key for run in plan(Grid(methods=methods, seeds=seeds, profile=profile)).runs}
