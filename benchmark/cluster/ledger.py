"""The jobs that were submitted from a results folder: what each holds, whether it is queued, and how it ended."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sfgda.benchmark.cluster import scheduler
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Store
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import digest, write_whole

STARTED, FINISHED, STOPPED = "sfgda: started", "sfgda: finished", "sfgda: stopped: "  # lines of a job's log
CANCELLED = "Its job was cancelled."
NOT_STARTED = "Its job left no log: it was cancelled while waiting, or the nodes cannot see the results folder."
# What SLURM, srun and submitit write in a log, and what it means. The first that is found counts.
_ENDINGS = {
    FINISHED: "",
    "oom[-_]kill|Out Of Memory": "Its job ran out of memory.",
    "DUE TO TIME LIMIT|timed-out too many times": "Its job ran out of time. Raise time_minutes in the cluster file.",
    "DUE TO NODE FAILURE": "Its job's node failed.",
    "DUE TO PREEMPTION": "Its job was preempted, and not requeued.",
    "CANCELLED AT": CANCELLED,
    "task 0: Killed": "Its job was killed (SIGKILL), which usually means out of memory.",
}


@dataclass(frozen=True, eq=False)
class Job:
    id: str
    folder: Path  # of its array
    submitted: float
    stages: list[str]  # each stage's `file`, which names both its identity and its code
    inputs: list[str]
    state: str  # running or queued; empty once it has ended

    @property
    def log(self) -> Path:
        return self.folder / f"{self.id}_0_log.out"

    @cached_property
    def ending(self) -> str:
        """Why an ended job did not get through its stages; empty if it did."""
        if not self.log.exists():
            return NOT_STARTED
        last_attempt = self.log.read_text(errors="replace").rpartition(STARTED)[2]
        if stopped := re.search(f"{STOPPED}(.*)", last_attempt):
            return stopped[1]
        causes = (cause for sign, cause in _ENDINGS.items() if re.search(sign, last_attempt))
        return next(causes, "Its job ended early.")


@dataclass(frozen=True)
class Ledger:
    jobs: list[Job]  # the oldest first
    unreachable: str = ""  # why SLURM could not be asked, in which case no job has a state

    @classmethod
    def read(cls, store: Store) -> "Ledger":
        """With one call of squeue, or none if nothing was submitted. Read it before the records, which jobs add to."""
        arrays = {path.parent: _array(path) for path in jobs_folder(store).glob("*/jobs.json")}
        try:
            queue, unreachable = scheduler.queue(job_name(store)) if arrays else {}, ""
        except SfgdaError as error:
            queue, unreachable = {}, str(error)
        jobs = []
        for folder, array in sorted(arrays.items(), key=lambda item: -item[1]["submitted"]):
            for id, held in reversed(array["jobs"].items()):
                state = queue.pop(id, "")  # ids can come round again, and then the newest is meant
                state = state and ("running" if state in ("RUNNING", "COMPLETING") else "queued")
                jobs.append(Job(id, folder, array["submitted"], held["stages"], held["inputs"], state))
        return cls(jobs[::-1], unreachable)

    @property
    def active(self) -> list[Job]:
        return [job for job in self.jobs if job.state]

    @cached_property
    def _latest(self) -> dict[str, Job]:
        return {file: job for job in self.jobs for file in job.stages}

    def job_of(self, stage: Stage) -> Job | None:
        """The last job that was given this stage with its present code."""
        return self._latest.get(stage.file) if self.jobs else None

    def holder(self, stage: Stage) -> Job | None:
        """The same, while it is queued or running."""
        job = self.job_of(stage)
        return job if job and job.state else None

    def require_queue(self) -> None:
        if self.unreachable:
            raise SfgdaError(f"Cannot tell which jobs are queued: {self.unreachable}")


def jobs_folder(store: Store) -> Path:
    return store.root.resolve() / "jobs"


def job_name(store: Store) -> str:
    """Tells this folder's jobs from all others, those of a copy of the folder included."""
    return f"sfgda-{digest(str(store.root.resolve()))[:8]}"


def key_of(file: str) -> str:
    return file.partition("-")[0]


def enter(folder: Path, submitted: float, jobs: dict[str, Sequence[Stage]]) -> None:
    """Note an array that SLURM has accepted."""
    held = {
        id: {"stages": [s.file for s in stages], "inputs": sorted({needed.file for s in stages for needed in s.inputs})}
        for id, stages in jobs.items()
    }
    write_whole(folder / "jobs.json", json.dumps({"submitted": submitted, "jobs": held}))


def _array(path: Path) -> dict:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise SfgdaError(f"{path} is damaged. Remove it once its jobs have left the queue.") from None
