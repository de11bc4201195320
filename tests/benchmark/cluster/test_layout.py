"""Cluster files, the division into jobs, and submit where there is no SLURM."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import sfgda

from sfgda.benchmark.catalog import load_catalog
from sfgda.benchmark.cluster import scheduler
from sfgda.benchmark.cluster.layout import lay_out
from sfgda.benchmark.cluster.preset import Preset, Resources
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.plan import plan, with_inputs
from sfgda.tasks.errors import SfgdaError


def preset_of(text, tmp_path):
    (tmp_path / "site.yaml").write_text(text)
    return Preset.read(tmp_path / "site.yaml", load_catalog())


@pytest.fixture(scope="module")
def stages():
    return with_inputs(
        plan(Grid(tasks=["Mutagenicity/*", "PROTEINS/*"], methods=["gcn", "gin", "s2plr"], seeds=2)).runs
    )


@pytest.mark.parametrize("seed", range(20))
def test_each_stage_is_placed_once_after_its_inputs_and_within_the_limits(stages, seed):
    rng = random.Random(seed)
    overrides = {"methods": {"s2plr": {"memory_gb": 64}}, "datasets": {"PROTEINS": {"workers": 1}}} if seed % 2 else {}
    preset = Preset(job_minutes=10 ** rng.uniform(-2, 2), workers=rng.randint(2, 8), **overrides)
    wanted = [stage for stage in stages if rng.random() < 0.8]  # the others are done
    most_jobs, largest_array = rng.randint(12, 200), rng.randint(1, 20)
    arrays = lay_out(wanted, preset, most_jobs, largest_array)
    jobs = [job for array in arrays for job in array.jobs]
    assert sorted(stage.key for job in jobs for stage in job) == sorted(stage.key for stage in wanted)
    assert len(jobs) <= most_jobs
    assert max(len(array.jobs) for array in arrays) <= largest_array
    unsent = set(wanted)
    for array in arrays:
        for job in array.jobs:
            for place, stage in enumerate(job):
                assert unsent.intersection(stage.inputs) <= set(job[:place])
        unsent -= {stage for job in array.jobs for stage in job}


def test_runs_wait_for_their_own_family_alone(stages):
    arrays = lay_out(stages, Preset(job_minutes=0.0001), 10_000, 1000)
    for array in arrays:
        assert len({stage.seed for job in array.jobs for stage in job}) == 1
        assert len({stage.task.dataset for job in array.jobs for stage in job}) == 1


def test_overrides_reach_a_methods_runs_and_artefacts_and_an_encoders_models(stages):
    preset = Preset(methods={"s2plr": {"memory_gb": 64}, "gin": {"memory_gb": 48}})
    found = {
        (stage.kind, stage.name if stage.kind != "artefact" else "", array.resources.memory_gb)
        for array in lay_out(stages, preset, 1000, 1000)
        for job in array.jobs
        for stage in job
    }
    assert found == {
        *(("run", "s2plr", 64), ("artefact", "", 64), ("run", "gin", 48), ("model", "gin", 48)),
        *(("run", "gcn", 16), ("model", "gcn", 16), ("model", "gmt", 16), ("model", "pathnn", 16)),
    }


def test_overrides_that_disagree_give_the_safest(tmp_path):
    text = "methods: {gin: {memory_gb: 8, workers: 2}}\ndatasets: {MNIST: {memory_gb: 12, workers: 6, time_minutes: 9}}"
    assert preset_of(text, tmp_path).resources(["gin"], "MNIST") == Resources(time_minutes=9, memory_gb=12, workers=2)


def test_the_device_follows_the_gpu_request_unless_given(tmp_path):
    devices = [preset_of(text, tmp_path).device for text in ("gpus: 0", "gpus: 1", "{gpus: 1, device: cpu}")]
    assert devices == ["cpu", "cuda", "cpu"]


def test_sbatch_variables_fill_in_but_never_override(monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", "lab")
    monkeypatch.setenv("SBATCH_PARTITION", "debug")
    preset = Preset(partition="long", gpus=2, gpu_type="a100")
    assert preset.options(preset).items() >= {"account": "lab", "partition": "long", "gres": "gpu:a100:2"}.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("partiton: gpu", "Unknown key 'partiton'. Did you mean partition?"),
        ("workers: 0", "workers must be at least 1"),
        ("memory_gb: 32G", "memory_gb must be a whole number"),
        ("workers: [1]", "workers must be a single value"),
        ("setup: module load cuda", "setup must be a list"),
        ("setup: [{a: b}]", "must be text"),
        ("device: auto", "device must be cpu or cuda"),
        ("methods: {s2pl: {workers: 1}}", "Did you mean s2plr"),
        ("methods: {gin: {gpus: 1}}", "Unknown key 'gpus'"),
        ("datasets: {MNIST: 4}", "MNIST must be a mapping"),
        ("sbatch: {array: 1-5}", "--array is set by sfgda"),
        ('account: "a\\nb"', "sbatch cannot take 'account'"),
    ],
)
def test_a_faulty_cluster_file_is_explained(tmp_path, text, message):
    with pytest.raises(SfgdaError, match=f"site.yaml: .*{re.escape(message)}"):
        preset_of(text, tmp_path)


def test_time_limits_as_sinfo_prints_them():
    limits = ["30:00", "1:00:00", "2-00:00:00", "1-02:03:00", "infinite"]
    assert list(map(scheduler.limit_minutes, limits)) == [30, 60, 2880, 1563, float("inf")]


def test_without_slurm_submit_points_to_run(offline):
    assert "`sfgda run`" in offline.submit(fails=True)
    assert not offline.results.exists()


@pytest.mark.parametrize("name", ["gpu", "cpu"])
def test_a_dry_run_of_the_whole_grid_needs_no_slurm_data_checkout_or_torch(offline, monkeypatch, name):
    runs = len(plan(Grid()).runs)
    monkeypatch.setenv("SFGDA_DATA", str(offline.folder / "none"))
    script = (
        "import sys; from sfgda.benchmark.cli import app; app(standalone_mode=False); assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-P", "-c", script, "submit", "--cluster", f"slurm/{name}.yaml", "--dry-run"]
    printed = subprocess.run(command, cwd=offline.folder, check=True, capture_output=True, text=True).stdout
    jobs = re.search(rf"Would queue {runs:,} runs and .* in ([\d,]+) jobs", printed)[1]
    assert int(jobs.replace(",", "")) <= 1000
    assert ("#SBATCH --gres=gpu:1" in printed) == ("GPU-hours" in printed) == (name == "gpu")
    assert "rests on" in printed
    assert list(offline.folder.iterdir()) == [offline.cluster]


def test_a_results_path_that_slurm_would_rewrite_is_refused(offline):
    ended = sfgda("submit", "--cluster", offline.cluster, "--dry-run", "--results", Path(offline.folder, "100%j"))
    assert ended.returncode and "SLURM cannot write logs under" in ended.stderr
