"""Doing stages in worker processes, each after its inputs. A stage that fails, or kills its worker, stops no other."""

import heapq
import json
import os
import selectors
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Store
from sfgda.tasks.files import write_whole

GIGABYTES_PER_WORKER = {"cpu": 3, "cuda": 8}
_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "8192",
}


@dataclass(frozen=True)
class Failure:
    kind: str  # error, memory, damaged, or input where something that the stage needs has failed
    cause: str
    traceback: str = ""


def worker_devices(device: str = "auto", workers: int | None = None) -> list[str]:
    """One device per worker: by default as many as there are cores, within the memory, spread over the GPUs."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    most, names = min(cores, memory // (GIGABYTES_PER_WORKER["cpu"] << 30)), ["cpu"]
    if device != "cpu":
        import torch

        from sfgda.benchmark.machine import choose_device

        if (chosen := choose_device(device)).type == "cuda":
            cards = list(range(torch.cuda.device_count())) if chosen.index is None else [chosen.index]
            memory = sum(torch.cuda.get_device_properties(card).total_memory for card in cards)
            most, names = min(most, memory // (GIGABYTES_PER_WORKER["cuda"] << 30)), [f"cuda:{card}" for card in cards]
    return [names[place % len(names)] for place in range(workers or max(most, 1))]


def execute_all(
    stages: Sequence[Stage], store: Store, plugins: Sequence[Path], devices: Sequence[str]
) -> Iterator[tuple[Stage, Failure | None]]:
    """Yield each stage as it ends. Earlier ones go first, and an input that is not among them is taken to exist."""
    places = {stage.key: place for place, stage in enumerate(stages)}
    waiting = {place: {n.key for n in stage.inputs if n.key in places} for place, stage in enumerate(stages)}
    dependants = defaultdict(list)
    for place, keys in waiting.items():
        for key in keys:
            dependants[key].append(place)
    ready = [place for place, keys in waiting.items() if not keys]

    def ended(stage: Stage, failure: Failure | None) -> Iterator[tuple[Stage, Failure | None]]:
        del waiting[places[stage.key]]
        record_outcome(store, stage, failure)
        yield stage, failure
        for place in dependants[stage.key]:
            if place in waiting and failure:
                yield from ended(stages[place], Failure("input", failure.cause, failure.traceback))
            elif place in waiting:
                waiting[place].remove(stage.key)
                if not waiting[place]:
                    heapq.heappush(ready, place)

    workers = [_Worker([str(store.root), device, *map(str, plugins)]) for device in devices]
    idle = workers[::-1]
    try:
        with selectors.DefaultSelector() as busy:
            while waiting:
                while ready and idle:
                    stage = stages[heapq.heappop(ready)]
                    if not stage.is_run and store.tensors(stage.file).exists():  # made meanwhile by another command
                        yield from ended(stage, None)
                    else:
                        worker = idle.pop()
                        busy.register(worker.send(stage), selectors.EVENT_READ, (worker, stage))
                for event, _ in busy.select() if busy.get_map() else ():
                    worker, stage = busy.unregister(event.fileobj).data
                    idle.append(worker)
                    yield from ended(stage, worker.answer())
    finally:
        for worker in workers:
            worker.stop()


def record_outcome(store: Store, stage: Stage, failure: Failure | None) -> None:
    if failure is None:
        store.failure(stage.key).unlink(missing_ok=True)
    else:
        details = {"stage": str(stage), "code": stage.code, "time": time.time(), "job": os.environ.get("SLURM_JOB_ID")}
        write_whole(store.failure(stage.key), json.dumps(asdict(failure) | details))


class _Worker:
    """Started at its first stage, and again after it has died."""

    def __init__(self, arguments: list[str]) -> None:
        # -P keeps the working directory, and any of the user's modules in it, off the import path.
        self.command = [sys.executable, "-P", "-m", "sfgda.benchmark.worker", *arguments]
        self.process: subprocess.Popen[bytes] | None = None

    def send(self, stage: Stage) -> int:
        """The file descriptor on which the answer will come."""
        if self.process is None or self.process.poll() is not None:
            self.stop()
            environment = os.environ | _WORKER_ENVIRONMENT
            self.process = subprocess.Popen(
                self.command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):  # `answer` will say why it died
            self.process.stdin.write(json.dumps(stage.to_json()).encode() + b"\n")
            self.process.stdin.flush()
        return self.process.stdout.fileno()

    def answer(self) -> Failure | None:
        assert self.process and self.process.stdout
        if (line := self.process.stdout.readline()).endswith(b"\n"):
            failure = json.loads(line)
            if failure and "CUDA" in failure["traceback"]:  # such an error can spoil the process for good
                self.stop()
            return failure and Failure(**failure)
        status = self.process.wait()
        if status == -signal.SIGKILL:
            return Failure("memory", "The worker was killed (SIGKILL), which usually means out of memory.")
        return Failure(
            "error", f"The worker died: {signal.strsignal(-status) if status < 0 else f'exit status {status}'}."
        )

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            with suppress(BrokenPipeError):
                self.process.communicate()
            self.process = None
