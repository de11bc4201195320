"""`sfgda status`: where a grid stands, and why runs failed, from result files and the queue."""

import shlex
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from sfgda.benchmark.cluster.ledger import CANCELLED, NOT_STARTED, Ledger
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.plan import plan
from sfgda.benchmark.reporting.render import Table
from sfgda.benchmark.runner import MEMORY_ADVICE, OUT_OF_MEMORY, count
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import DEFAULT_RESULTS, Store
from sfgda.benchmark.survey import Survey

STATES = ("done", "running", "queued", "failed", "stale", "missing")
CAUSES_SHOWN = 12


@dataclass(frozen=True)
class Cause:
    """Why runs are failed or missing. Runs are grouped by the state and the text alone."""

    state: str
    text: str
    log: str = field(default="", compare=False)  # the command that shows it


@dataclass(frozen=True)
class Status:
    counts: dict[str, int]  # of runs, in each of STATES
    causes: dict[Cause, list[Stage]]  # the commonest first
    basis: str
    notes: list[str]

    def table(self) -> Table:
        notes = [
            f"{count(len(runs), 'run')} {cause.state}, the first being {runs[0]}: {cause.text}"
            + f" Log: `{cause.log}`" * bool(cause.log)
            for cause, runs in self.causes.items()
        ]
        if more := notes[CAUSES_SHOWN:]:
            notes[CAUSES_SHOWN:] = [f"{count(len(more), 'other cause')}: `--format csv` lists all."]
        data: list[dict[str, Any]] = []
        for state, total in self.counts.items():  # a row for each cause, so that the rows add up to the grid
            groups = {cause: len(runs) for cause, runs in self.causes.items() if cause.state == state}
            if not groups or total > sum(groups.values()):
                groups[Cause(state, "")] = total - sum(groups.values())
            data += [{"state": state, "runs": n, "cause": cause.text, "log": cause.log} for cause, n in groups.items()]
        rows = list(self.counts.items())
        return Table("status", "Status", ["state", "runs"], rows, notes + self.notes, self.basis, data=data)


def status(grid: Grid = Grid(), results: Path | str = DEFAULT_RESULTS) -> Status:  # noqa: B008  (frozen)
    """Count the grid's runs by state. A run is `running` while its job is. SLURM is asked only if there are jobs."""
    store, planned = Store.existing(Path(results)), plan(grid)
    ledger = Ledger.read(store)
    survey = Survey.of(planned, store)
    cause_of = _Causes(survey, ledger)
    counts = Counter(dict.fromkeys(STATES, 0))
    causes: dict[Cause, list[Stage]] = {}
    for run in planned.runs:
        record = survey.contents.records.get(run.key)
        if record and record["code"] == run.code:
            counts["done"] += 1
            continue
        job, cause = ledger.holder(run), cause_of(run)
        if cause and cause.state == "failed":
            state = "failed"
        else:
            state = job.state if job else "stale" if record else "missing"
        counts[state] += 1
        if cause and cause.state == state:
            causes.setdefault(cause, []).append(run)
    basis = f"{count(len(planned.runs), 'run')} of the {grid.profile} profile, in {store.root}"
    commonest = dict(sorted(causes.items(), key=lambda item: -len(item[1])))
    return Status(dict(counts), commonest, basis, _notes(survey, ledger))


class _Causes:
    """What keeps a stage from being done: the trouble of an input, its own failure, or the end of its job."""

    def __init__(self, survey: Survey, ledger: Ledger) -> None:
        self.survey, self.ledger = survey, ledger
        self._of_input = cache(lambda stage: None if survey.is_stored(stage) else self(stage))
        root = survey.store.root
        self._folder = "" if root == DEFAULT_RESULTS else f" --results {shlex.quote(str(root))}"

    def __call__(self, stage: Stage) -> Cause | None:
        if inherited := next(filter(None, map(self._of_input, stage.inputs)), None):
            return inherited
        job, failure = self.ledger.job_of(stage), self.survey.failures.get(stage.key, {})
        if failure.get("code") == stage.code and (not job or failure["time"] >= job.submitted):
            return Cause("failed", _advised(failure["cause"], in_job=bool(job)), self._logs(stage.key))
        if not job or job.state or self.ledger.unreachable or not job.ending:
            return None
        if job.ending in (CANCELLED, NOT_STARTED):
            return Cause("missing", job.ending)
        return Cause("failed", _advised(job.ending, in_job=True), self._logs(job.id))

    def _logs(self, name: str) -> str:
        return f"sfgda logs {name}{self._folder}"


def _advised(cause: str, in_job: bool) -> str:
    if not (memory := OUT_OF_MEMORY.search(cause)):
        return cause
    of_job = f"{'Lower workers' if memory[1] else 'Raise memory_gb or lower workers'} in the cluster file."
    return f"{cause} {of_job if in_job else MEMORY_ADVICE}"


def _notes(survey: Survey, ledger: Ledger) -> list[str]:
    notes = [f"{path} is damaged." for path in survey.contents.damaged]
    if ledger.unreachable:
        notes.append(f"Runs that are queued or running count as missing here, because {ledger.unreachable}")
    if jobs := Counter(job.state for job in ledger.active):
        notes.append(f"This folder has {count(jobs['running'], 'job')} running and {jobs['queued']:,} queued.")
    if others := len(survey.contents.records.keys() - {run.key for run in survey.plan.runs}):
        notes.append(f"It also holds {count(others, 'record')} of other grids; `status` takes the options of `run`.")
    return notes
