"""On the real scheduler."""

import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from support import SFGDA, sfgda

from sfgda.benchmark.store import Store

full = pytest.mark.full
ONE_STAGE_A_JOB = {"job_minutes": 0.0001}
HELD = {"sbatch": {"begin": "now+3600"}}
SCORED = ("score", "trajectory", "confusion", "masks", "changed", "source", "settings", "code")


def scored(results):
    return {key: [record[name] for name in SCORED] for key, record in Store(results).read().records.items()}


def release(site):
    for job in site.jobs():
        site.slurm("scontrol", "update", f"JobId={job}", "StartTime=now")


def reach_second_run(site):
    """One job, whose first run is done and whose second is under way."""
    site.fault("wait-run-1")
    site.submit()
    site.until(lambda: len(site.events("began run")) == 2)
    return site.jobs()[0]


@pytest.mark.parametrize(
    ("tasks", "methods", "seeds", "max_jobs"),
    [
        pytest.param("digits/edge/G0-G1", "gcn", 5, 5, id="small"),
        pytest.param("digits/edge/G0-G1,MUTAG/node/U0-U1,ENZYMES/node/E0-E1", "gcn,gmt,s2plr", 2, 12, marks=full),
    ],
)
def test_submit_gives_the_records_of_run(site, request, tasks, methods, seeds, max_jobs):
    if "MUTAG" in tasks:
        request.getfixturevalue("shared")
    grid = ["--tasks", tasks, "--methods", methods, "--seeds", seeds, "--profile", "smoke"]
    assert not sfgda("run", *grid, "--results", site.folder / "local", "--workers", 1, "--device", "cpu").returncode
    site.configure(max_jobs=max_jobs, **ONE_STAGE_A_JOB)
    site.sfgda("submit", *grid, "--cluster", site.cluster)
    site.drain()
    assert len(list(site.results.glob("jobs/*/*_log.out"))) > 4  # the cluster's MaxArraySize
    local = scored(site.folder / "local")
    assert len(local) == len(tasks.split(",")) * len(methods.split(",")) * seeds
    assert scored(site.results) == local
    assert "Nothing to submit" in site.sfgda("submit", *grid, "--cluster", site.cluster)


def test_a_time_limit_signal_requeues_and_finished_runs_are_skipped(site):
    job = reach_second_run(site)
    assert site.status() == {"done": 1, "running": 1}
    listening = [
        line.split()[3] for line in site.slurm("ss", "-Hltnp").splitlines() if "slurm" in line or "srun" in line
    ]
    assert listening and all(address.startswith("127.") for address in listening)
    site.sfgda("pack")  # the job must also find a record that has been packed meanwhile
    site.slurm("scancel", "--signal=USR2", job)
    site.until(lambda: len(site.events("began run")) == 3)
    assert site.jobs() == [job]
    site.mend()
    site.assert_all_done_once()


def test_a_second_submit_sends_only_what_is_new_and_cancel_keeps_to_its_grid(site):
    site.configure(**HELD)
    assert "Queued 2 runs and 2 shared stages, in 1 job" in site.submit()
    first = site.jobs()
    assert "Nothing to submit" in site.submit()
    assert site.status() == {"queued": 2}
    other = ["--tasks", "digits/edge/G1-G0", "--methods", "gcn", "--profile", "smoke"]
    site.sfgda("submit", *other, "--cluster", site.cluster)
    assert "Cancelled 1 job" in site.sfgda("cancel", *other)
    assert site.jobs() == first
    shutil.copytree(site.results, site.folder / "copy", symlinks=True)
    assert "Cancelled 0 jobs" in sfgda("cancel", "--results", site.folder / "copy").stdout
    assert "Cancelled 1 job" in site.sfgda("cancel")
    assert site.jobs() == []
    assert site.status() == {"missing": 2}


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"partition": "mian"}, [], "Unknown partition 'mian'. Did you mean main?"),
        ({"time_minutes": 61}, [], "the partition main allows 60"),
        ({"datasets": {"digits": {"memory_gb": 64}}}, [], "--mem=64G"),
        ({}, ["--set", "data.max_graphs=50"], "run `sfgda data`"),
    ],
)
def test_mistakes_are_reported_before_anything_is_queued(site, settings, arguments, message):
    site.configure(**settings)
    assert message in site.submit(*arguments, fails=True)
    assert site.jobs() == []
    assert not site.results.exists()


@full
def test_two_submits_in_a_row(site):
    site.submit()
    assert "Nothing to submit" in site.submit()
    site.assert_all_done_once()


@full
def test_later_runs_wait_for_a_source_model_that_is_already_queued(site):
    site.seeds = 1
    site.fault("wait-source-0")
    site.submit()
    assert "1 run and 0 shared stages" in site.submit("--set", "probe.label=later")
    site.until(lambda: site.events("began source"))
    site.mend()
    site.drain()
    assert len(site.store.read().records) == 2
    assert len(site.events("began source")) == 1


@full
def test_a_real_time_limit(site):
    site.configure(time_minutes=2)
    reach_second_run(site)
    site.until(lambda: len(site.events("began run")) == 3)
    site.mend()
    site.assert_all_done_once()


@full
def test_runs_go_on_waiting_while_their_source_job_is_requeued(site):
    site.seeds = 1
    site.configure(**ONE_STAGE_A_JOB)
    site.fault("wait-source-0")
    site.submit()
    site.until(lambda: site.events("began source"))
    site.slurm("scancel", "--signal=TERM", min(site.jobs(), key=int))  # as at the start of a preemption's grace time
    site.until(lambda: len(site.events("began source")) == 2)
    site.mend()
    site.assert_all_done_once()


@full
def test_preemption(site):
    site.configure(partition="scavenger", gpus=1, device="cpu")
    reach_second_run(site)
    site.slurm("sbatch", "--gres=gpu:1", "--output=/dev/null", "--wrap=true")
    site.until(lambda: len(site.events("began run")) == 3)
    site.mend()
    site.assert_all_done_once()


@full
def test_scancel_mid_run(site):
    site.slurm("scancel", reach_second_run(site))
    site.drain()
    assert [(row["state"], row["cause"]) for row in site.rows()] == [
        ("done", ""),
        ("missing", "Its job was cancelled."),
    ]
    site.mend()
    assert "Queued 1 run and 0 shared stages" in site.submit()
    site.assert_all_done_once()


@full
def test_a_killed_worker_costs_one_run(site):
    site.fault("wait-run-0")
    site.submit()
    [(_, worker)] = site.until(lambda: site.events("began run"))
    os.kill(worker, signal.SIGKILL)
    site.drain()
    done, failed = site.rows()
    assert (done["runs"], failed["state"], failed["runs"]) == (1, "failed", 1)
    assert "out of memory. Raise memory_gb" in failed["cause"]
    site.mend()
    site.submit()
    site.assert_all_done_once()


@full
def test_a_submit_cap_that_refuses_part_way(site):
    site.seeds = 3
    site.configure(partition="capped", **ONE_STAGE_A_JOB)
    site.fault("wait-source-0")
    site.fault("wait-source-1")
    refusal = site.submit(fails=True)
    assert "Queued 3 of 6 jobs" in refusal and "job submit limit" in refusal
    assert len(list(site.results.glob("jobs/*/*.pkl"))) == 3
    site.mend()
    site.drain()
    assert "Queued 2 runs and 1 shared stage" in site.submit()
    site.assert_all_done_once()


@full
def test_an_array_above_the_cap_is_sent_in_part(site):
    site.seeds = 4
    site.configure(partition="capped", max_jobs=4, **ONE_STAGE_A_JOB, **HELD)
    assert "Queued 3 of 4 jobs" in site.submit(fails=True)
    assert site.status() == {"queued": 3, "missing": 1}


@full
@pytest.mark.parametrize(("who", "settings"), [("source", ONE_STAGE_A_JOB), ("run", {})])
def test_a_source_stage_or_a_method_that_raises_stops_nothing_else(site, who, settings):
    site.configure(**settings)
    site.fault(f"raise-{who}-0")
    site.submit()
    site.drain()
    done, failed = site.rows()
    assert (done["runs"], failed["state"], failed["runs"]) == (1, "failed", 1)
    assert f"ValueError: the {who} was told to fail" in failed["cause"]
    shown = sfgda(*shlex.split(failed["log"])[1:]).stdout
    assert "Traceback" in shown and "in misbehave" in shown and "The whole log of job" in shown
    site.mend()
    site.fault(f"wait-{who}-0")
    site.submit()
    assert "failed" not in site.status()
    site.mend()
    site.assert_all_done_once()


@full
def test_submit_from_inside_an_array_element(site):
    inner = shlex.join(map(str, [*SFGDA, "submit", *site.grid, "--cluster", site.cluster, "--results", site.results]))
    site.slurm("sbatch", "--wait", "--array=1", "--mem-per-cpu=300", "--output=/dev/null", f"--wrap={inner}")
    site.assert_all_done_once()
    assert len(list(site.results.glob("jobs/*/*_log.out"))) == 1


@full
def test_a_method_edited_while_its_jobs_wait(site):
    site.plugin = Path(shutil.copy(site.plugin, site.folder))
    site.configure(**HELD)
    site.submit()
    site.plugin.write_text(site.plugin.read_text().replace("predictions[0]", "predictions[-1]"))
    assert site.status() == {"missing": 2}
    release(site)
    site.drain()
    assert site.store.read().records == {}
    site.configure()
    site.submit()
    site.assert_all_done_once()


@full
def test_a_job_that_finds_no_gpu_fails(site):
    site.configure(gpus=1, setup=["export CUDA_VISIBLE_DEVICES="])
    site.submit()
    site.drain()
    [failed] = site.rows()
    assert (failed["state"], failed["runs"]) == ("failed", 2)
    assert failed["cause"].startswith("No GPU")
    assert "No GPU" in sfgda(*shlex.split(failed["log"])[1:]).stdout
    assert site.events("began") == []


@full
def test_jobs_find_relative_paths_from_any_working_directory(site, monkeypatch):
    shutil.copytree(os.environ["SFGDA_DATA"], site.folder / "data")
    shutil.copy(site.plugin, site.folder)
    site.configure(setup=["cd /"])
    with monkeypatch.context() as patch:
        patch.setenv("SFGDA_DATA", "data")
        grid = [*site.grid[:-1], "probe.py"]
        assert not sfgda(
            "submit", *grid, "--cluster", "cluster.yaml", "--results", "results", cwd=site.folder
        ).returncode
    site.assert_all_done_once()


@full
def test_clean_spares_what_a_queued_job_needs(site):
    site.seeds = 1
    site.fault("raise-run-0")
    site.submit()
    site.drain()
    site.mend()
    site.configure(**HELD)
    site.submit()
    removed = site.sfgda("clean", "--yes")  # of the default grid, to which the probe's model is an orphan
    assert "pickle of an ended job" in removed and "orphaned" not in removed
    release(site)
    site.assert_all_done_once()
