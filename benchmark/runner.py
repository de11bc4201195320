"""Running a grid on this machine."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sfgda.benchmark.grid import Grid
from sfgda.benchmark.plan import plan, with_inputs
from sfgda.benchmark.pool import Failure, execute_all, record_outcome, worker_devices
from sfgda.benchmark.progress import console, with_progress
from sfgda.benchmark.settings import data_settings
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import DEFAULT_RESULTS, Record, Store
from sfgda.benchmark.survey import Survey
from sfgda.tasks.cache import prepare
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.registry import Domain
from sfgda.tasks.settings import DataSettings

OUT_OF_MEMORY = re.compile("out of (GPU )?memory", re.IGNORECASE)
MEMORY_ADVICE = "Use fewer --workers, or lower source.batch and adapt.batch."


@dataclass(frozen=True)
class RunResult:
    records: list[Record]  # of the grid's finished runs, old and new
    failures: dict[Stage, Failure]  # of its runs


def prepare_data(grid: Grid = Grid()) -> None:  # noqa: B008  (frozen)
    """Download and pack the grid's domains. One that cannot be had does not keep the others from it."""
    if causes := dict.fromkeys(_prepare(with_inputs(plan(grid).runs)).values()):
        raise SfgdaError("\n".join(causes))


def run(
    grid: Grid = Grid(),  # noqa: B008  (frozen)
    results: Path | str = DEFAULT_RESULTS,
    *,
    workers: int | None = None,
    device: str = "auto",
    keep_stale: bool = False,
) -> RunResult:
    """Run what the results folder lacks of the grid. Failures are recorded and returned, not raised."""
    if workers is not None and workers < 1:
        raise SfgdaError(f"The number of workers must be at least 1, not {workers}.")
    survey = Survey.of(plan(grid), Store(Path(results)))
    announce(survey, keep_stale)
    failures: dict[Stage, Failure] = {}
    if runs := survey.unfinished(keep_stale):
        start, devices = time.monotonic(), worker_devices(device, workers)
        failures = _execute(survey, runs, devices)
        if any(failure.kind == "damaged" for failure in failures.values()):  # its file is gone now
            failures = _execute(survey, list(failures), devices)
        console.print(f"Finished {count(len(runs) - len(failures), 'run')} in {time.monotonic() - start:.0f} s.")
        _explain(failures, survey.store)
        survey = Survey.of(survey.plan, survey.store)
    records = survey.contents.records
    return RunResult(
        [records[run.key] for run in survey.plan.runs if run.key in records and run not in failures], failures
    )


def announce(survey: Survey, keep_stale: bool) -> None:
    for path in survey.contents.damaged:
        console.print(f"{path} is damaged; what it held of this grid will be redone.")
    runs, records = survey.plan.runs, survey.contents.records
    stale = sum(run.key in records and survey.state(run) != "done" for run in runs)
    missing = sum(run.key not in records for run in runs)
    fate = "kept" if keep_stale else "to be redone; --keep-stale keeps them"
    of_stale = f", {stale} stale ({fate})" if stale else ""
    console.print(f"{count(len(runs), 'run')}: {len(runs) - stale - missing:,} done{of_stale}, {missing:,} to do.")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _execute(survey: Survey, runs: Sequence[Stage], devices: Sequence[str]) -> dict[Stage, Failure]:
    causes = _prepare(survey.stages_for(runs))
    failures = {}
    for run in runs if causes else ():
        if cause := next(filter(None, (causes.get(stage.key) for stage in with_inputs([run]))), None):
            failures[run] = Failure("input", cause)
            record_outcome(survey.store, run, failures[run])
    stages = survey.stages_for(run for run in runs if run not in failures)
    endings = execute_all(stages, survey.store, survey.plan.catalog.plugins, devices)
    return failures | {stage: failure for stage, failure in with_progress(stages, endings) if failure and stage.is_run}


def _prepare(stages: Iterable[Stage]) -> dict[str, str]:
    """Prepare the stages' domains, and give the cause for each stage whose domain cannot be had."""
    users: dict[tuple[str, Domain], list[Stage]] = defaultdict(list)
    for stage in stages:
        users[stage.data, stage.domain].append(stage)
    by_settings: dict[DataSettings, dict[Domain, list[Stage]]] = defaultdict(dict)
    for (_, domain), its_stages in users.items():
        by_settings[data_settings(its_stages[0].settings)][domain] = its_stages
    return {
        stage.key: str(error)
        for settings, domains in by_settings.items()
        for domain, error in prepare(domains, settings).items()
        for stage in domains[domain]
    }


def _explain(failures: dict[Stage, Failure], store: Store) -> None:
    by_cause = defaultdict(list)
    for stage, failure in failures.items():
        by_cause[failure.cause].append(stage)
    for cause, stages in by_cause.items():
        failure = failures[stages[0]]
        console.print(f"{count(len(stages), 'run')} failed, the first being {stages[0]}:\n  {cause}")
        if OUT_OF_MEMORY.search(cause):
            console.print(f"  {MEMORY_ADVICE}")
        if failure.traceback:
            console.print(f"  Details: {store.failure(stages[0].key)}")
