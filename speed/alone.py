"""What has no ordinary counterpart: each method's cost, start-up, tables, data preparation, and growth with size."""

import json
import statistics
import sys
from pathlib import Path
from tempfile import mkdtemp

from sfgda.benchmark import Grid, run
from sfgda.benchmark.catalog import PAPER_METHODS
from sfgda.benchmark.reporting.paper import SOURCE_ONLY
from sfgda.benchmark.reporting.render import Table
from sfgda.benchmark.store import Store
from sfgda.benchmark.tensors import Stored
from sfgda.tasks.registry import select_tasks
from speed.commands import SFGDA, options, timed

ADAPTING = [*(name for name in PAPER_METHODS if name not in SOURCE_ONLY), "ballast"]
BRIEF = {"source.epochs": 1, "adapt.epochs": 2, "s2plr.warm_up": 0}


def methods(scratch: Path, device: str) -> Table:
    """Through Python. The seconds include one prediction, and shared work in full."""
    tasks = ["BZR/feature/BZR_MD-BZR", "Mutagenicity/node/M0-M1"]
    grid = Grid(tasks, ADAPTING, seeds=1, set=BRIEF | {"gala.preset": "smoke"})
    costs: dict[str, list[float]] = {}
    for record in run(grid, mkdtemp(dir=scratch), workers=1, device=device).records:
        seconds = (record["seconds"] + record["shared_seconds"]) / record["epochs"]
        costs.setdefault(record["method"], []).extend([round(seconds, 2), record["peak_memory_mb"]])
    columns = ["Method", "Mutagenicity, s", "MB", "BZR, s", "MB "]
    return Table("methods", "Seconds per adaptation epoch at width 256", columns, [[m, *c] for m, c in costs.items()])


def memory(scratch: Path, device: str) -> Table:
    """One epoch of every stage at the paper's sizes, on the domains that need the most."""
    heaviest = {  # each as a source, then as a target
        "DD D3": ("DD/node/D3-D0", "DD/node/D0-D3"),
        "COX2_MD": ("COX2/feature/COX2_MD-COX2", "COX2/feature/COX2-COX2_MD"),
        "CIFAR10 C2": ("CIFAR10/edge/C2-C0", "CIFAR10/edge/C0-C2"),
    }
    peaks: dict[str, list[float]] = {}
    for column, tasks in enumerate(heaviest.values()):
        results = Path(mkdtemp(dir=scratch))
        adapting = ("--set=adapt.epochs=1", "--set=s2plr.warm_up=1", "--set=gala.preset=laptop")
        for task, names, more in zip(tasks, (SOURCE_ONLY, ADAPTING), ((), adapting)):
            grid = ["--tasks", task, "--methods", ",".join(names), "--set=source.epochs=1", *more]
            timed(*SFGDA, "run", *grid, "--seeds=1", "--results", results, "--device", device)
        shared = (Stored.read(path).info for path in results.glob("shared/*"))
        costs = [(info["stage"].split()[0], info["peak_memory_mb"]) for info in shared]
        costs += [(record["method"], record["peak_memory_mb"]) for record in Store(results).read().records.values()]
        for name, peak in costs:
            row = peaks.setdefault(name, [0] * len(heaviest))
            row[column] = max(row[column], peak)
    return Table("memory", "Peak megabytes", ["Stage", *heaviest], [[name, *row] for name, row in peaks.items()])


def growth(scratch: Path, device: str) -> Table:
    rows = []
    for graphs in (1000, 10_000):
        settings = BRIEF | {"data.max_graphs": graphs, "model.width": 64, "source.steps": 0}
        grid = ["--tasks=ogbg-molhiv/node/H1-H2", "--methods=s2plr", "--seeds=1", *options(settings)]
        timed(*SFGDA, "data", *grid)
        results = Path(mkdtemp(dir=scratch))
        cost = timed(*SFGDA, "run", *grid, "--results", results, "--device", device)
        (record,) = Store(results).read().records.values()
        rows.append(
            [
                graphs,
                round(cost.seconds(device), 1),
                round(record["seconds"] + record["shared_seconds"], 1),
                cost.megabytes,
            ]
        )
    return Table("growth", "S²PLR on ogbg-molhiv at width 64", ["Graphs", "Command, s", "Adapting, s", "MB"], rows)


def commands(scratch: Path, device: str) -> Table:
    results = Path(mkdtemp(dir=scratch))
    small = ["--tasks=MUTAG/*", "--methods=gcn", "--seeds=1", "--profile=smoke", f"--results={results}"]
    timed(*SFGDA, "run", *small, "--device", device)
    api = [sys.executable, "-P", "-c", "from sfgda.benchmark import table; table('III', published=True)"]
    quick = {
        "sfgda --help": [*SFGDA, "--help"],
        "sfgda list": [*SFGDA, "list"],
        "sfgda table III --published": [*SFGDA, "table", "III", "--published"],
        "The same from Python": api,
        "sfgda run, with nothing to do": [*SFGDA, "run", *small],
        "sfgda submit --dry-run, 10,350 runs": [*SFGDA, "submit", "--cluster=slurm/gpu.yaml", "--dry-run"],
    }
    for seeds in (5, 50):
        folder = _filled(results, Path(mkdtemp(dir=scratch)), seeds)
        quick[f"sfgda table III, {2070 * seeds:,} records"] = [*SFGDA, "table", "III", "--results", folder]
        quick[f"sfgda status, {2070 * seeds:,} records"] = [*SFGDA, "status", f"--seeds={seeds}", "--results", folder]
    costs = {name: [timed(*command) for _ in range(3)] for name, command in quick.items()}
    for pattern, profile in (("Mutagenicity/*", "paper"), ("ogbg-molhiv/*", "paper"), ("MNIST/*", "laptop")):
        empty = {"SFGDA_DATA": mkdtemp(dir=scratch)}
        cost = timed(*SFGDA, "data", "--tasks", pattern, "--profile", profile, environment=empty)
        costs[f"sfgda data, {pattern} at {profile}"] = [cost]
    rows = [
        [name, round(statistics.median(c.wall for c in each), 2), each[0].megabytes] for name, each in costs.items()
    ]
    return Table("commands", "Commands, by the wall clock", ["Command", "Seconds", "MB"], rows)


def _filled(example: Path, folder: Path, seeds: int) -> Path:
    """A results folder of the full grid's size, with made-up scores: for timing alone."""
    record = next(iter(Store(example).read().records.values()))
    (folder / "records").mkdir()
    cells = ((task.id, name, seed) for task in select_tasks([]) for name in PAPER_METHODS for seed in range(seeds))
    for number, (task, method, seed) in enumerate(cells):
        fields = {"key": str(number), "task": task, "method": method, "seed": seed, "score": number % 97}
        Store(folder).record(str(number)).write_text(json.dumps({**record, **fields, "group": "paper"}))
    return folder
