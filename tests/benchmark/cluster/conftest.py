"""Tests that need the scheduler use the cluster that SFGDA_TEST_CLUSTER names, and never any other."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from support import sfgda

from sfgda.benchmark.cluster.ledger import job_name
from sfgda.benchmark.store import Store

TASK = "digits/edge/G0-G1"


class Site:
    """A results folder, a cluster file and a grid of the probe method, as a user has them on the command line."""

    def __init__(self, folder, plugin):
        self.folder, self.plugin, self.seeds = folder, plugin, 2
        self.results, self.cluster = folder / "results", folder / "cluster.yaml"
        self.store = Store(self.results)
        self.configure()

    @property
    def grid(self):
        return [
            "--tasks",
            TASK,
            "--methods",
            "probe",
            "--profile",
            "smoke",
            "--seeds",
            self.seeds,
            "--plugin",
            self.plugin,
        ]

    def configure(self, **settings):
        self.cluster.write_text(yaml.safe_dump({"workers": 1, "memory_gb": 1, "time_minutes": 20} | settings))

    def sfgda(self, command, *arguments, fails=False):
        """All that it printed."""
        ended = sfgda(command, *arguments, "--results", self.results, cwd=self.folder)
        assert bool(ended.returncode) == fails, ended.stdout + ended.stderr
        assert "Traceback" not in ended.stderr
        return ended.stdout + ended.stderr

    def submit(self, *arguments, fails=False):
        return self.sfgda("submit", *self.grid, "--cluster", self.cluster, *arguments, fails=fails)

    def rows(self):
        ended = sfgda("status", *self.grid, "--results", self.results, "--format", "json")
        assert not ended.returncode, ended.stderr
        return [row for row in json.loads(ended.stdout)["rows"] if row["runs"]]

    def status(self):
        rows = self.rows()
        return {row["state"]: sum(other["runs"] for other in rows if other["state"] == row["state"]) for row in rows}

    def fault(self, name):
        (self.folder / name).touch()

    def mend(self):
        for path in [*self.folder.glob("wait-*"), *self.folder.glob("raise-*")]:
            path.unlink()

    def events(self, start):
        """The seed and process of each event, such as "began run"."""
        path = self.folder / "events"
        lines = path.read_text().splitlines() if path.exists() else []
        return [tuple(map(int, line.split()[2:])) for line in lines if line.startswith(start)]

    def slurm(self, *command):
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def jobs(self):
        return self.slurm("squeue", "-h", "-r", "-o", "%i", f"--name={job_name(self.store)}").split()

    def until(self, condition, seconds=240):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, self.slurm("squeue")
            time.sleep(0.2)
        return found

    def drain(self):
        self.until(lambda: not self.jobs())

    def assert_all_done_once(self):
        self.drain()
        assert self.status() == {"done": self.seeds}
        for who in ("source", "run"):
            assert sorted(seed for seed, _ in self.events(f"ended {who}")) == list(range(self.seeds))


@pytest.fixture(scope="session")
def digits():
    assert not sfgda("data", "--tasks", "demo", "--methods", "gcn", "--profile", "smoke").returncode


@pytest.fixture
def offline(tmp_path, monkeypatch, digits):
    """A site with no SLURM. Every command and job of these tests is given a path with spaces and quotes."""
    folder = tmp_path / 'Ada\'s "best" $HOME #1'
    folder.mkdir()
    monkeypatch.setenv("PROBE", str(folder))
    monkeypatch.setenv("PATH", str(tmp_path))
    return Site(folder, Path(__file__).with_name("probe.py"))


@pytest.fixture(scope="session")
def slurm_variables():
    configuration = Path(os.environ.get("SFGDA_TEST_CLUSTER", ""), "slurm.conf").absolute()
    if not configuration.exists() or "ClusterName=sfgda-test\n" not in configuration.read_text():
        pytest.skip("needs the test cluster: export SFGDA_TEST_CLUSTER=$(slurm/test-cluster start)")
    assert shutil.which("sbatch")
    return {"SLURM_CONF": str(configuration), "PATH": os.environ["PATH"]}


@pytest.fixture
def site(slurm_variables, offline, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_"))]:
        monkeypatch.delenv(name)
    for name, value in slurm_variables.items():
        monkeypatch.setenv(name, value)
    yield offline
    offline.slurm("scancel", f"--name={job_name(offline.store)}")
