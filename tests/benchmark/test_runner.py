"""`sfgda run` as users meet it: repeated, killed, doubled, edited and starved."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import SFGDA, sfgda

from sfgda.benchmark import Grid, run
from sfgda.benchmark.store import Store

GRID = ["--tasks=digits/edge/G0-*", "--methods=gcn,s2plr", "--seeds=2", "--profile=smoke", "--device=cpu"]
PLUGIN = """
import os, signal
from sfgda.methods import Method, method
from helper import SHARPNESS

@method("sharp", uses=())
class Sharp(Method):
    committee: str = "gcn"
    fault: str = "none"

    def adapt(self, run):
        print("chatter on standard output")
        if self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        yield (run.source_predictions[0].probabilities * SHARPNESS).softmax(1 // (self.fault == "none"))
"""


def outcomes(folder):
    contents = Store(folder).read()
    assert not contents.damaged
    return {key: (r["trajectory"], r["confusion"], r["masks"], r["source"]) for key, r in contents.records.items()}


def times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    finished = sfgda("run", *GRID, "--results", folder, "--workers=1")
    assert finished.returncode == 0, finished.stderr
    assert len(outcomes(folder)) == 8
    return folder


@pytest.fixture
def copy(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "results")


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "helper.py").write_text("SHARPNESS = 2\n")
    (tmp_path / "sharp.py").write_text(PLUGIN)
    return tmp_path / "sharp.py"


def test_a_record_is_consistent_with_its_source_models(unbroken):
    records = Store(unbroken).read().records.values()
    for record in records:
        right = sum(row[label] for label, row in enumerate(record["confusion"]))
        assert record["score"] == pytest.approx(100 * right / 96) == record["trajectory"][-1][1]
        assert record["method"] == "s2plr" or (record["changed"], record["source"]["target"]) == (0, record["score"])
    assert len({record["source"]["hash"] for record in records}) == 4  # two encoders and two seeds, whatever the target


@pytest.mark.parametrize("command", [["run", *GRID], ["list"], ["--help"], ["table", "III"], ["status", *GRID[:-1]]])
def test_commands_that_train_nothing_import_no_torch_and_write_nothing(copy, command):
    before, place = times(copy), [] if command[0] in ("list", "--help") else ["--results", copy]
    finished = sfgda(*command, *place, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert finished.returncode == 0 and "typer" in imported and "torch" not in imported
    assert times(copy) == before


def test_killed_at_several_points_it_resumes_to_the_same_records(unbroken, tmp_path):
    for files in (1, 7, 13):
        process = subprocess.Popen([*SFGDA, "run", *GRID, "--results", tmp_path, "--workers=1"])
        while len(list(tmp_path.rglob("*.*"))) < files and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    assert sfgda("run", *GRID, "--results", tmp_path, "--workers=2").returncode == 0
    assert outcomes(tmp_path) == outcomes(unbroken)


def test_two_runs_at_once_corrupt_nothing(unbroken, tmp_path):
    processes = [subprocess.Popen([*SFGDA, "run", *GRID, "--results", tmp_path, "--workers=1"]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert outcomes(tmp_path) == outcomes(unbroken)


def test_a_damaged_record_is_named_and_redone_even_from_a_damaged_model(unbroken, copy):
    record = next((copy / "records").iterdir())
    record.write_text(record.read_text()[:100])
    for path in (copy / "shared").iterdir():
        path.write_bytes(path.read_bytes()[:-1] + b"\x55")
    finished = sfgda("run", *GRID, "--results", copy)
    assert finished.returncode == 0 and f"{record} is damaged" in finished.stderr
    assert outcomes(copy) == outcomes(unbroken)


def test_editing_one_method_makes_only_its_runs_stale(copy, plugin):
    command = ["run", *GRID, "--methods=gcn,s2plr,sharp", "--plugin", plugin, "--results", copy, "--workers=1"]
    assert "8 done, 4 to do" in sfgda(*command).stderr
    plugin.with_name("helper.py").write_text("SHARPNESS = 30\n")
    before = times(copy)
    assert "4 stale (kept)" in sfgda(*command, "--keep-stale").stderr and times(copy) == before
    assert "8 done, 4 stale" in sfgda(*command).stderr
    redone = [json.loads(path.read_text())["method"] for path, time in times(copy).items() if time != before[path]]
    assert redone == ["sharp"] * 4


def test_a_run_that_raises_or_kills_its_worker_stops_no_other(copy, plugin):
    grid = [*GRID, "--tasks=digits/edge/G0-G1", "--seeds=1", "--methods=sharp", "--sweep=sharp.fault=kill,raise,none"]
    finished = sfgda("run", *grid, "--plugin", plugin, "--results", copy, "--workers=1")
    assert finished.returncode == 1 and "Traceback" not in finished.stderr
    assert "SIGKILL" in finished.stderr and "ZeroDivisionError" in finished.stderr and str(plugin) in finished.stderr
    assert sum("ZeroDivisionError" in failure["traceback"] for failure in Store(copy).failures().values()) == 1
    assert len(outcomes(copy)) == 9


def test_missing_data_and_a_failed_source_model_block_only_their_own_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("SFGDA_MIRROR", str(tmp_path))
    grid = Grid(["digits/edge/G0-G1", "COX2/feature/COX2-*"], ["gcn", "gmt"], 1, "smoke", {"model.width": 6})
    monkeypatch.setenv("SFGDA_DATA", str(tmp_path / "data"))
    result = run(grid, tmp_path / "results", workers=1)
    assert [(record["task"], record["method"]) for record in result.records] == [("digits/edge/G0-G1", "gcn")]
    causes = sorted(failure.cause for failure in result.failures.values())
    assert len(causes) == 3 and sum("COX2.zip" in c for c in causes) == 2 and any("multiple of 4" in c for c in causes)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("unshare"), reason="needs a mount namespace")
def test_a_full_disk_is_named_and_loses_nothing(unbroken, tmp_path):
    small = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*small, f"mount -t tmpfs tmpfs {tmp_path}"], capture_output=True).returncode:
        pytest.skip("may not mount a small file system here")
    disk, kept = tmp_path / "disk", tmp_path / "kept"
    disk.mkdir()
    script = f'mount -t tmpfs -o size=80k tmpfs {disk} && "$@"; status=$?; cp -r {disk} {kept}; exit $status'
    command = [*small, script, "sh", *SFGDA, "run", *GRID, "--results", disk, "--workers=1"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (
        finished.returncode == 1 and "No space left on device" in finished.stderr and "Traceback" not in finished.stderr
    )
    assert 0 < len(outcomes(kept)) < 8 and outcomes(kept).items() <= outcomes(unbroken).items()
    assert not list(kept.rglob(".*"))


@pytest.mark.parametrize(
    "command, message",
    [
        (["run", "--seeds=0"], "seeds must be"),
        (["run", "--set=zeta"], "KEY=VALUE"),
        (["run", *GRID, "--workers=0"], "at least 1"),
        (["run", *GRID, "--device=cuda:99"], "No GPU"),
        (["run", "absent.yaml"], "Cannot read absent.yaml"),
        (["run", "--plugin=absent.py"], "no plug-in at"),
        (["table", "III", "--results=absent"], "absent"),
        (["status", "--results=absent"], "no results folder at absent"),
        (["export", "--results=absent"], "absent"),
        (["list", "method"], "Did you mean methods"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(tmp_path, command, message):
    finished = sfgda(*command, cwd=tmp_path)
    assert finished.returncode == 1 and message in finished.stderr and "Traceback" not in finished.stderr
    assert not list(Path(tmp_path).iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems cannot reset the peak")
def test_a_runs_peak_memory_is_its_own_and_not_its_parents(tmp_path):
    held = b"x" * 2**30
    (record,) = run(Grid(["digits/edge/G0-G1"], ["gcn"], 1, "smoke"), tmp_path, device="cpu").records
    assert 100 < record["peak_memory_mb"] < len(held) / 2**20
