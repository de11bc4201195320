"""status, logs, pack and clean on a results folder, with no SLURM."""

import gzip
import json
import os
import shutil
import time
from dataclasses import replace

import pytest
from support import sfgda

from sfgda.benchmark import packing
from sfgda.benchmark.cleaning import clean
from sfgda.benchmark.cluster import ledger, scheduler
from sfgda.benchmark.cluster.control import logs
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.packing import pack
from sfgda.benchmark.plan import plan, with_inputs
from sfgda.benchmark.pool import Failure, record_outcome
from sfgda.benchmark.runner import run
from sfgda.benchmark.standing import status
from sfgda.benchmark.store import Store
from sfgda.tasks.errors import SfgdaError

GRID = Grid(tasks=["digits/edge/G0-*"], methods=["gcn", "gin"], seeds=2, profile="smoke")
WIDER = replace(GRID, seeds=3)
ELSEWHERE = replace(GRID, tasks=["digits/edge/G2-G0"])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    results = tmp_path_factory.mktemp("finished")
    assert len(run(GRID, results, workers=1).records) == 8
    return results


@pytest.fixture
def store(finished, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(packing, "statistics_snapshot", lambda: {"datasets": {"NCI1": 1}})
    return Store(shutil.copytree(finished, tmp_path / "results"))


def counts(grid, store):
    return {state: number for state, number in status(grid, store.root).counts.items() if number}


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def submitted(store, stages, log=None):
    """Job 7, as submit would have entered it."""
    folder = ledger.jobs_folder(store) / "array"
    ledger.enter(folder, time.time(), {"7": stages})
    if log is not None:
        (folder / "7_0_log.out").write_text(log)


def test_status_counts_each_state_and_groups_failures_by_cause(store):
    runs = plan(WIDER).runs
    record = store.read().records[runs[0].key]
    store.write(record | {"code": {"method:graph:gcn": "older"}})
    store.record(runs[1].key).write_text("{")
    model = runs[-1].inputs[0]
    record_outcome(store, model, Failure("memory", "Out of memory.", "Traceback: here"))
    found = status(WIDER, store.root)
    assert found.counts == {"done": 6, "running": 0, "queued": 0, "failed": 2, "stale": 1, "missing": 3}
    [(cause, failed)] = found.causes.items()
    assert {run.key for run in failed} == {run.key for run in runs if model in run.inputs}
    assert cause.text.startswith("Out of memory. Use fewer --workers")
    assert cause.log == f"sfgda logs {model.key} --results {store.root}"
    assert "Traceback: here" in logs(model.key, store.root)
    assert f"{store.record(runs[1].key)} is damaged." in found.notes
    assert sum(row["runs"] for row in found.table().tidy()) == 12


def test_status_as_csv_and_of_no_folder(store):
    grid = ["--tasks", *GRID.tasks, "--methods", "gcn,gin", "--profile", "smoke"]
    lines = sfgda("status", *grid, "--results", store.root, "--format", "csv").stdout.splitlines()
    assert (lines[0], lines[1], lines[-1]) == ("state,runs,cause,log", "done,8,,", "missing,12,,")
    absent = sfgda("status", "--results", store.root / "absent")
    assert absent.returncode and "no results folder" in absent.stderr


@pytest.mark.parametrize(
    ("log", "state", "cause"),
    [
        ("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0.", "failed", "Raise memory_gb"),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.", "failed", "Raise memory_gb"),
        ("*** STEP 7.0 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO TIME LIMIT ***", "failed", "Raise time_minutes"),
        ("*** JOB 7 ON n1 CANCELLED AT 2025-01-01T00:00:00 ***", "missing", "cancelled"),
        (f"CANCELLED AT noon DUE TO PREEMPTION\n{ledger.STARTED}\nBus error", "failed", "ended early"),
        (None, "missing", "left no log"),
    ],
)
def test_status_tells_from_its_log_why_a_job_ended(store, monkeypatch, log, state, cause):
    monkeypatch.setattr(scheduler, "queue", lambda name: {})
    submitted(store, with_inputs(plan(WIDER).runs[8:]), log)
    [(found, runs)] = status(WIDER, store.root).causes.items()
    assert (found.state, len(runs)) == (state, 4)
    assert cause in found.text


def test_without_the_queue_no_job_is_taken_for_dead(store):
    waiting = plan(replace(GRID, set={"adapt.epochs": 1}, methods=["s2plr"])).runs
    submitted(store, waiting, ledger.STARTED)
    shutil.rmtree(store.root / "records")
    assert counts(GRID, store) == {"missing": 8}
    assert "squeue is not on the PATH" in status(GRID, store.root).notes[0]
    needed = {store.tensors(model.file) for run in waiting for model in run.inputs if model.name == "gin"}
    assert clean(ELSEWHERE, store.root).files.keys() == set((store.root / "shared").iterdir()) - needed


def test_pack_in_place_keeps_every_record_and_more_seeds_add_files(store):
    before = store.read().records
    late = [record for record in before.values() if record["seed"] == 1]
    for record in late:
        store.record(record["key"]).unlink()
    pack(store.root)
    first = store.pack("smoke-seed0").read_bytes()
    for record in late:
        store.write(record)
    assert pack(store.root).records == 8
    assert store.pack("smoke-seed0").read_bytes() == first
    assert list((store.root / "records").iterdir()) == []
    assert store.read().records == before
    assert counts(GRID, store) == {"done": 8}


def test_a_redone_run_replaces_its_packed_record_whatever_the_pack_is_called(store):
    pack(store.root)
    store.pack("smoke-seed0").rename(store.pack("theirs"))
    record = next(record for record in store.read().records.values() if record["seed"] == 0)
    store.write(record | {"score": 1.5})
    pack(store.root)
    records = store.read().records
    assert (len(records), records[record["key"]]["score"]) == (8, 1.5)


def test_pack_elsewhere_is_repeatable_stands_alone_and_changes_nothing(store, tmp_path):
    store.statistics.parent.mkdir()
    store.statistics.write_text('{"datasets": {"DD": 2}}')
    before = files(store.root)
    pack(store.root, tmp_path / "a")
    assert files(store.root) == before
    assert json.loads(Store(tmp_path / "a").statistics.read_text()) == {"datasets": {"DD": 2, "NCI1": 1}}
    assert Store(tmp_path / "a").pack("smoke-seed0").read_bytes()[4:8] == bytes(4)  # gzip's time stamp
    pack(tmp_path / "a", tmp_path / "b")
    assert files(tmp_path / "a") == files(tmp_path / "b")
    loose, packed = (sfgda("export", "--results", folder).stdout for folder in (store.root, tmp_path / "a"))
    assert len(loose.splitlines()) == 9
    assert sorted(packed.splitlines()) == sorted(loose.splitlines())


def test_a_pack_holds_no_local_path(store, tmp_path):
    record = next(iter(store.read().records.values()))
    setting = {"mine.weights": f"{tmp_path}/prior.npy"}
    store.write(record | {"settings": record["settings"] | setting, "variant": setting})
    assert (pack(store.root, tmp_path / "out").records, pack(store.root).records) == (8, 7)
    assert store.read().records[record["key"]]["variant"] == setting
    for path in tmp_path.glob("*/packed/*.gz"):
        assert b'"/' not in gzip.decompress(path.read_bytes())


def test_pack_removes_nothing_unless_it_reads_back(store, monkeypatch):
    before = files(store.root / "records")
    write = packing.write_whole
    monkeypatch.setattr(packing, "write_whole", lambda path, content: write(path, content[:-20]))
    for _ in range(2):  # the second time, it must not overwrite the damaged pack either
        with pytest.raises(SfgdaError, match="damaged"):
            pack(store.root)
        monkeypatch.setattr(packing, "write_whole", write)
    assert files(store.root / "records") == before


def test_clean_removes_litter_alone_and_only_when_told(store):
    pack(store.root)
    fresh = store.root / "records" / ".young.json.1234.partial"
    model, unfinished = plan(GRID).runs[0].inputs[0], plan(ELSEWHERE).runs[0].inputs[0]
    store.checkpoint("").parent.mkdir(exist_ok=True)
    for path in (fresh, store.checkpoint(unfinished.file)):
        path.touch()
    kept = files(store.root)
    litter = {
        store.tensors(f"{model.key}-00000000"): "stale model or artefact",
        store.tensors("0123-4567"): "orphaned model or artefact",
        store.checkpoint("0123-4567"): "orphaned checkpoint",
        store.checkpoint(model.file): "checkpoint of a finished model",
        store.root / "shared" / ".old.safetensors.1234.partial": "half-written file",
    }
    for path in litter:
        path.touch()
        os.utime(path, (0, 0))
    assert clean(ELSEWHERE, store.root).files == litter
    assert all(path.exists() for path in litter)
    clean(ELSEWHERE, store.root, confirm=lambda found: True)
    assert files(store.root) == kept


def test_clean_keeps_what_the_records_of_an_absent_plug_in_may_need(store):
    for record in store.read().records.values():
        store.write(record | {"method": "mine"})
    found = clean(ELSEWHERE, store.root)
    assert found.files == {}
    assert "--plugin" in found.notes[0]


def test_the_clean_command_lists_then_asks(store):
    orphan = store.tensors("0123-4567")
    orphan.touch()
    asked = sfgda("clean", "--results", store.root)  # with nothing on standard input
    assert asked.returncode and str(orphan) in asked.stdout and orphan.exists()
    assert not sfgda("clean", "--results", store.root, "--yes").returncode
    assert not orphan.exists()
