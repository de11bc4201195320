"""What a job does on its node: the stages that it was given and that are still undone, in `run`'s own worker pool."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import submitit

from sfgda.benchmark.catalog import load_catalog
from sfgda.benchmark.cluster import scheduler
from sfgda.benchmark.cluster.ledger import FINISHED, STARTED, STOPPED, job_name
from sfgda.benchmark.packing import pack_path, read_pack
from sfgda.benchmark.pool import execute_all, worker_devices
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Record, Store, parse_record
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.registry import all_tasks


@dataclass
class Work(submitit.helpers.Checkpointable):
    """Names, settings and absolute paths alone. After a requeue it is called again from the top."""

    stages: list[dict[str, Any]]
    results: Path
    data: Path
    plugins: Sequence[Path]
    device: str
    workers: int

    def __call__(self) -> None:
        print(STARTED)
        os.environ["SFGDA_DATA"] = str(self.data)
        signal.signal(signal.SIGTERM, self._terminated)
        try:
            failed = self._execute()
        except SfgdaError as error:
            sys.exit(f"{STOPPED}{error}")
        print(f"{FINISHED}, {failed} failed")
        if failed:
            sys.exit(1)

    def _execute(self) -> int:
        store, devices = Store(self.results), worker_devices(self.device, self.workers)
        load_catalog(self.plugins)
        for task in {plain["task"] for plain in self.stages} - all_tasks().keys():
            raise unknown("task", task, all_tasks(), "It was registered when the job was submitted.")
        stages = _feasible(_undone([Stage.from_json(plain) for plain in self.stages], store), store)
        print(f"{len(stages)} of its {len(self.stages)} stages to do, on {' '.join(devices)}")
        failed = 0
        for stage, failure in execute_all(stages, store, self.plugins, devices):
            print(f"failed: {stage}: {failure.cause}\n{failure.traceback}".strip() if failure else f"done: {stage}")
            failed += bool(failure)
        return failed

    def _terminated(self, *_: object) -> None:
        """submitit ignores SIGTERM, so a cancelled job would go on working until it is killed."""
        state = scheduler.queue(job_name(Store(self.results))).get(self._id)
        if state == "RUNNING":  # not cancelled, then, but in a preemption's grace time
            signal.raise_signal(signal.SIGUSR2)
        sys.exit(128 + signal.SIGTERM)

    @property
    def _id(self) -> str:
        return submitit.JobEnvironment().job_id


def _undone(stages: Sequence[Stage], store: Store) -> list[Stage]:
    """Reads its own records alone: a thousand jobs must not each read the whole folder."""
    runs = [stage for stage in stages if stage.is_run]
    loose: dict[str, Record] = {}
    for run in runs:
        with suppress(FileNotFoundError, ValueError):
            loose[run.key] = parse_record(store.record(run.key).read_bytes(), store.record(run.key))
    packed: dict[str, Record] = {}
    for path in {pack_path(store, run.profile, run.seed) for run in runs}:
        with suppress(FileNotFoundError, SfgdaError):
            packed |= read_pack(path)
    codes = {key: record["code"] for key, record in (packed | loose).items()}
    return [s for s in stages if not (codes.get(s.key) == s.code if s.is_run else store.tensors(s.file).exists())]


def _feasible(stages: Sequence[Stage], store: Store) -> list[Stage]:
    """Without those whose input an earlier job failed to make. Making it here would repeat it in every such job."""
    feasible: dict[str, Stage] = {}
    for stage in stages:
        if absent := [n for n in stage.inputs if n.key not in feasible and not store.tensors(n.file).exists()]:
            print(f"skipped: {stage}: it needs the {absent[0]}")
        else:
            feasible[stage.key] = stage
    return list(feasible.values())
