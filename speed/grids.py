"""Whole grids: `sfgda run` from an empty cache, against one ordinary script run per task and method."""

import json
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from sfgda.benchmark.pool import worker_devices
from sfgda.benchmark.reporting.render import Table
from sfgda.tasks.registry import all_tasks, select_tasks
from speed.commands import SFGDA, Cost, options, timed
from speed.domains import as_fields, prepared

METHODS = ("gcn", "gin", "gmt", "s2plr")
# A run's cost is its source's plus its target's, so tasks that use each domain once as both stand for all 24.
CYCLE = [f"Mutagenicity/node/M{source}-M{(source + 1) % 4}" for source in range(4)]
COLUMNS = ["Workload", "sfgda, s", "PyG, s", "Ratio"]


@dataclass(frozen=True)
class Bench:
    """Both sides do the paper's 20 warm-up and 50 adaptation epochs, and 100 source epochs, times `scale`."""

    scratch: Path
    device: str
    scale: float

    def epochs(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def product(
        self, tasks: str, methods: str, *more: Any, results: str = "", workers: int = 1, source: int = 100
    ) -> Cost:
        settings = {"source.epochs": self.epochs(source), "source.patience": 200}
        if "s2plr" in methods:
            settings |= {"adapt.epochs": self.epochs(50), "s2plr.warm_up": self.epochs(20)}
            more = (*more, "--set=s2plr.committee=gmt+gin+gcn")
        grid = ["--tasks", tasks, "--methods", methods, "--seeds=1", *options(settings), *more]
        timed(*SFGDA, "data", *grid)
        place = ["--results", results or mkdtemp(dir=self.scratch), "--workers", workers, "--device", self.device]
        return timed(*SFGDA, "run", *grid, *place)

    def job(self, task: str, method: str, most: int = 0, source: int = 100) -> str:
        """The argument of one script run, whose graphs are saved first."""
        job: dict[str, Any] = {"method": method}
        for side in ("source", "target"):
            domain = getattr(all_tasks()[task], side)
            data, path = prepared(domain, most), self.scratch / f"{domain.id.replace('/', '-')}-{most}.pt"
            if not path.exists():
                torch.save(as_fields(data), path)
            job |= {side: str(path), "classes": data.classes}
        epochs = {"source_epochs": self.epochs(source), "warm_up": self.epochs(20), "epochs": self.epochs(50)}
        return json.dumps(job | {"script": epochs | {"device": self.device}})


def script(job: str) -> tuple[Cost, dict[str, float]]:
    cost = timed(sys.executable, "-m", "speed.baseline", job)
    return cost, json.loads(cost.output)


def row(workload: str, ours: float, theirs: float) -> list[Any]:
    return [workload, round(ours, 1), round(theirs, 1), round(theirs / ours, 1)]


def whole_grid(bench: Bench) -> Table:
    """On a GPU, both sides share the card among the same number of processes."""
    processes = 1 if bench.device == "cpu" else len(worker_devices(bench.device))
    tasks: Sequence[str] = CYCLE if processes == 1 else [*CYCLE, *(task.replace("node", "edge") for task in CYCLE)]
    jobs = [(method, bench.job(task, method)) for method in METHODS[::-1] for task in tasks]
    ours = bench.product("Mutagenicity/*", ",".join(METHODS), workers=processes)
    start = time.perf_counter()
    with ThreadPoolExecutor(processes) as pool:
        runs = list(pool.map(script, [job for _, job in jobs]))
    wall, times = time.perf_counter() - start, 24 / len(tasks)
    alone = times * sum(cost.seconds(bench.device) for cost, _ in runs)
    rows = [row("24 tasks × 4 methods", ours.seconds(bench.device), alone if processes == 1 else times * wall)]
    if processes == 1:
        training = times * sum(parts["source"] for _, parts in runs)
        # The 24 tasks have 8 sources, and S²PLR's committee is the other three methods' models.
        once = 8 / len(tasks) * sum(parts["source"] for (method, _), (_, parts) in zip(jobs, runs) if method != "s2plr")
        working = training + times * sum(parts["target"] for _, parts in runs)
        sweep = bench.product(CYCLE[0], "s2plr", "--sweep=s2plr.zeta=0.5,0.6,0.7,0.8,0.9")
        rows += [
            row("The same, not counting the scripts' start-up", ours.processor, working),
            row("The same, if the scripts trained each source model once", ours.processor, alone - training + once),
            row("Five values of ζ on one task", sweep.processor, 5 * runs[0][0].processor),
        ]
    memory = f"Largest process: {ours.megabytes} MB against {max(cost.megabytes for cost, _ in runs)} MB."
    basis = f"Epochs × {bench.scale}; {processes} at a time; the scripts ran on {len(tasks)} of the 24 tasks."
    return Table("grid", "Mutagenicity with GCN, GIN, GMT and S²PLR", COLUMNS, rows, [memory], basis)


def s2plr_tasks(bench: Bench) -> Table:
    """The tasks that share one target, with the source models already trained on both sides."""
    rows = []
    for pattern, most in (("Mutagenicity/node/*-M1", 0), ("ogbg-molhiv/node/*-H2", 1024), ("MNIST/edge/*-S1", 256)):
        tasks, results, sample = select_tasks([pattern]), mkdtemp(dir=bench.scratch), f"--set=data.max_graphs={most}"
        bench.product(pattern, "gcn,gin,gmt", sample, results=results, source=0)
        ours = bench.product(pattern, "s2plr", sample, results=results, source=0)
        theirs, parts = script(bench.job(tasks[0].id, "s2plr", most, source=0))
        name = f"{pattern}, {most or 'all'} graphs"
        rows.append(
            row(name, ours.seconds(bench.device), len(tasks) * (theirs.seconds(bench.device) - parts["source"]))
        )
    basis = f"Epochs × {bench.scale}. A script's cost does not depend on the source, so it ran on one task of each row."
    return Table("s2plr", "S²PLR, warm-up included", COLUMNS, rows, basis=basis)


def two_workers(bench: Bench) -> Table:
    one, two = (bench.product("NCI1/node/*", ",".join(METHODS), workers=workers).wall for workers in (1, 2))
    rows = [row("NCI1's 12 node tasks × 4 methods, by the wall clock", two, one)]
    return Table("workers", "Two workers against one", ["Workload", "Two, s", "One, s", "Ratio"], rows)
