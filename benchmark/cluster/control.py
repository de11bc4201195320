"""`sfgda cancel` and `sfgda logs`."""

import time
from pathlib import Path

from sfgda.benchmark.cluster import scheduler
from sfgda.benchmark.cluster.ledger import Ledger, job_name, key_of
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.plan import plan, with_inputs
from sfgda.benchmark.progress import console
from sfgda.benchmark.reporting.render import Table
from sfgda.benchmark.runner import count
from sfgda.benchmark.store import DEFAULT_RESULTS, Store
from sfgda.tasks.errors import unknown

LEAVING_SECONDS = 30


def cancel(grid: Grid | None = None, results: Path | str = DEFAULT_RESULTS) -> list[str]:
    """Cancel the folder's jobs, or those of them that work for the grid alone, and give their ids."""
    store = Store.existing(Path(results))
    ledger = Ledger.read(store)
    ledger.require_queue()
    jobs = ledger.active
    if grid is not None:
        keys = {stage.key for stage in with_inputs(plan(grid).runs)}
        others = [job for job in jobs if not keys.issuperset(map(key_of, job.stages))]
        needed = {file for job in others for file in job.inputs}
        jobs = [job for job in jobs if job not in others and needed.isdisjoint(job.stages)]
    if left := len(ledger.active) - len(jobs):
        console.print(f"Left {count(left, 'job')} with work for other grids. Without a grid, `cancel` takes all.")
    ids = [job.id for job in reversed(jobs)]  # the last first, or they would start as those before them end
    if ids:
        scheduler.cancel(ids)
        # Until they have left the queue, another submit would take their runs for queued.
        deadline = time.monotonic() + LEAVING_SECONDS
        while scheduler.queue(job_name(store)).keys() & ids and time.monotonic() < deadline:
            time.sleep(1)
    return ids[::-1]


def logs(name: str, results: Path | str = DEFAULT_RESULTS) -> str:
    """The log of a job, by its id, or a stage's failure, by the key that `status` gives."""
    store = Store.existing(Path(results))
    ledger, failures = Ledger.read(store), store.failures()
    jobs = {job.id: job for job in ledger.jobs}
    if name in jobs:
        log = jobs[name].log
        return log.read_text(errors="replace") if log.exists() else f"Job {name} has written no log.\n"
    if name not in failures:
        raise unknown("job or failure", name, [*jobs, *failures], "`sfgda logs` lists the jobs.")
    failure = failures[name]
    before = [job for job in ledger.jobs if job.submitted <= failure["time"] and name in map(key_of, job.stages)]
    where = [f"The whole log of job {before[-1].id} is {before[-1].log}"] if before and failure["job"] else []
    return (
        "\n".join(filter(None, [f"{failure['stage']}: {failure['cause']}", failure["traceback"].strip(), *where]))
        + "\n"
    )


def job_table(results: Path | str = DEFAULT_RESULTS) -> Table:
    ledger = Ledger.read(Store.existing(Path(results)))
    rows = [
        (job.id, "unknown" if ledger.unreachable else job.state or "ended", len(job.stages), str(job.log))
        for job in ledger.jobs
    ]
    note = "`sfgda logs JOB` prints one." if rows else "No job was submitted. `sfgda status` explains failed runs."
    return Table("jobs", "Jobs", ["job", "state", "stages", "log"], rows, [note])
