"""`sfgda submit`: queue what is neither finished nor queued, and return."""

import io
import math
import re
import shlex
import shutil
import sys
import time
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from submitit import SlurmExecutor
from submitit.core.utils import FailedJobError
from submitit.slurm.slurm import _make_sbatch_string  # SlurmExecutor cannot be made where there is no SLURM

from sfgda.benchmark import estimate
from sfgda.benchmark.cluster import scheduler
from sfgda.benchmark.cluster.job import Work
from sfgda.benchmark.cluster.layout import Array, lay_out
from sfgda.benchmark.cluster.ledger import Ledger, enter, job_name, jobs_folder
from sfgda.benchmark.cluster.preset import Preset
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.plan import plan
from sfgda.benchmark.progress import console
from sfgda.benchmark.runner import announce, count
from sfgda.benchmark.settings import data_settings
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import DEFAULT_RESULTS, Store
from sfgda.benchmark.survey import Survey
from sfgda.tasks.archives import data_home
from sfgda.tasks.cache import is_prepared
from sfgda.tasks.errors import SfgdaError

SPARE_REQUEUES = 3  # for time limits, beyond what the estimate calls for; preemptions are not counted
WARNING_SECONDS = 90


@dataclass(frozen=True)
class Submission:
    preset: Preset
    store: Store
    plugins: Sequence[Path]
    arrays: list[Array]
    ids: list[str] = field(default_factory=list)  # of the jobs that were queued

    @property
    def jobs(self) -> list[list[Stage]]:
        return [job for array in self.arrays for job in array.jobs]

    @property
    def stages(self) -> list[Stage]:
        return [stage for job in self.jobs for stage in job]

    def seconds(self, stage: Stage) -> float:
        return estimate.seconds(stage, self.preset.device == "cuda")

    def hours(self, array: Array) -> list[float]:
        """Each job's estimated length."""
        jobs = (list(map(self.seconds, job)) for job in array.jobs)
        return [max(sum(seconds) / array.resources.workers, *seconds) / 3600 for seconds in jobs]

    def summary(self) -> str:
        runs = sum(stage.is_run for stage in self.stages)
        work = f"{count(runs, 'run')} and {count(len(self.stages) - runs, 'shared stage')}"
        return f"{work}, in {count(len(self.jobs), 'job')} and {count(len(self.arrays), 'array')}"

    def bill(self) -> str:
        hours = [(length, array.resources) for array in self.arrays for length in self.hours(array)]
        costs = [f"{sum(length * asked.workers for length, asked in hours):,.1f} core-hours"]
        if self.preset.gpus:
            costs.insert(0, f"{sum(length for length, _ in hours) * self.preset.gpus:,.1f} GPU-hours")
        return (
            f"Time: about {' and '.join(costs)}; the longest job takes {max(length for length, _ in hours):,.1f} h.\n"
            f"Disk: about {sum(map(estimate.megabytes, self.stages)):,.0f} MB, besides the prepared data.\n"
            f"The estimate rests on {estimate.basis(self.preset.device == 'cuda')}."
        )

    def header(self) -> str:
        """Of the first array's script."""
        array = self.arrays[0]
        size = len(array.jobs) if len(array.jobs) > 1 else None
        script = _make_sbatch_string("", jobs_folder(self.store) / "ARRAY", map_count=size, **self.parameters(array))
        return script.partition("\n# command")[0].strip()

    def parameters(self, array: Array, after: Sequence[str] = ()) -> dict[str, Any]:
        """For submitit."""
        options, asked = self.preset.options(array.resources), array.resources
        return {
            "job_name": job_name(self.store),
            "time": options.pop("time"),
            "additional_parameters": {name.replace("-", "_"): value for name, value in options.items()},
            # afterany: a job that waited for success would wait for ever after one failure.
            "dependency": ":".join(["afterany", *after]) if after else None,
            "array_parallelism": len(array.jobs),
            "signal_delay_s": min(WARNING_SECONDS, asked.time_minutes * 15),
            "setup": self.preset.setup or None,
            "srun_args": [f"--cpus-per-task={asked.workers}"],  # srun 22.05 does not inherit it
            "stderr_to_stdout": True,
            "wckey": None,
        }


def submit(
    grid: Grid = Grid(),  # noqa: B008  (frozen)
    results: Path | str = DEFAULT_RESULTS,
    *,
    cluster: Path | str,
    dry_run: bool = False,
    keep_stale: bool = False,
) -> Submission:
    """Queue the grid's unfinished runs on SLURM as the cluster file says. A dry run needs no SLURM and no data."""
    planned, store = plan(grid), Store(Path(results).resolve())
    preset = Preset.read(Path(cluster), planned.catalog)
    if re.search(r"[%\\\n]", str(store.root)):
        raise SfgdaError(
            f"SLURM cannot write logs under {store.root}: it gives % and \\ a meaning, and ends at a line."
        )
    largest_array = preset.max_array_size if dry_run else min(preset.max_array_size, scheduler.largest_array())
    ledger = Ledger.read(store)
    if not dry_run:
        ledger.require_queue()
    survey = Survey.of(planned, store)
    announce(survey, keep_stale)
    unfinished = survey.unfinished(keep_stale)
    runs = [run for run in unfinished if not ledger.holder(run)]
    if held := len(unfinished) - len(runs):
        console.print(f"Already in queued or running jobs: {count(held, 'run')}.")
    stages = [stage for stage in survey.stages_for(runs) if not ledger.holder(stage)]
    room = preset.max_jobs - len(ledger.active)
    submission = Submission(preset, store, planned.catalog.plugins, lay_out(stages, preset, room, largest_array))
    _warn_of_long_stages(submission)
    if stages and not dry_run:
        _require_data(stages)
        for resources in dict.fromkeys(array.resources for array in submission.arrays):
            options = preset.options(resources)
            scheduler.require_time(options.get("partition", ""), resources.time_minutes)
            scheduler.require_accepted(options)
        _send_all(submission, ledger, room)
    return submission


def _warn_of_long_stages(submission: Submission) -> None:
    """Source training resumes from its checkpoint; anything else starts again."""
    long = [
        stage
        for array in submission.arrays
        for job in array.jobs
        for stage in job
        if stage.kind != "model" and submission.seconds(stage) > 60 * array.resources.time_minutes
    ]
    if long:
        longest = max(long, key=submission.seconds)
        console.print(
            f"Warning: {count(len(long), 'stage')} may not fit in time_minutes, and would never finish. "
            f"The longest is {longest}, at about {submission.seconds(longest) / 60:,.0f} minutes."
        )


def _require_data(stages: Sequence[Stage]) -> None:
    users = {stage.data: stage for stage in stages}.values()
    if absent := [stage.domain.id for stage in users if not is_prepared(stage.domain, data_settings(stage.settings))]:
        raise SfgdaError(
            f"Not prepared in {data_home()}: {count(len(absent), 'domain')}, the first being {absent[0]}. "
            "Jobs never download, so run `sfgda data` with the same grid first."
        )


def _send_all(submission: Submission, ledger: Ledger, room: int) -> None:
    """Each array is entered in the ledger at once, so a refusal or an interruption loses nothing."""
    made_by: dict[str, str] = {}  # the array of each stage that was sent
    waiting, refusal, most = deque(submission.arrays), "", room
    while waiting and (fitting := min(most, room - len(submission.ids))) > 0:
        array = waiting.popleft()
        if len(array.jobs) > fitting:
            waiting.extendleft(Array(array.resources, jobs) for jobs in (array.jobs[fitting:], array.jobs[:fitting]))
            continue
        inputs = {needed for job in array.jobs for stage in job for needed in stage.inputs}
        after = {made_by[needed.key] for needed in inputs if needed.key in made_by}
        after |= {job.id for job in map(ledger.holder, inputs) if job}
        try:
            ids = _send(submission, array, sorted(after))
        except FailedJobError as error:
            # An array is refused whole, so half of it may still be under the site's cap.
            most, refusal = len(array.jobs) // 2, scheduler.one_line(str(error))
            waiting.appendleft(array)
        else:
            submission.ids.extend(ids)
            made_by |= {stage.key: ids[0].partition("_")[0] for job in array.jobs for stage in job}
    if waiting:
        why = f"SLURM refused the rest: {refusal}" if refusal else "The rest would exceed max_jobs"
        raise SfgdaError(
            f"Queued {len(submission.ids):,} of {count(len(submission.jobs), 'job')}. {why}. Nothing is lost: submit "
            "again when these have finished. With max_jobs at the site's cap, the grid goes in fewer, longer jobs."
        )


def _send(submission: Submission, array: Array, after: Sequence[str]) -> list[str]:
    store, asked, now = submission.store, array.resources, time.time()
    folder = jobs_folder(store) / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    requeues = SPARE_REQUEUES + math.floor(2 * max(submission.hours(array)) * 60 / asked.time_minutes)
    # -P keeps the working directory, and any of the user's modules in it, off the import path.
    executor = SlurmExecutor(folder, max_num_timeout=requeues, python=f"{shlex.quote(sys.executable)} -P")
    executor.update_parameters(**submission.parameters(array, after))
    place = store.root, data_home().resolve(), submission.plugins, submission.preset.device, asked.workers
    works = [Work([stage.to_json() for stage in job], *place) for job in array.jobs]
    try:
        with scheduler.own_environment(), redirect_stderr(io.StringIO()):  # submitit prints a refusal, and raises it
            ids = [job.job_id for job in executor.submit_array(works)]
    except FailedJobError:
        shutil.rmtree(folder)
        raise
    enter(folder, now, dict(zip(ids, array.jobs)))
    return ids
