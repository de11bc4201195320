"""The commands that run a grid on this machine: demo, data and run."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from sfgda.benchmark.cli.options import Device, KeepStale, ResultsFolder, takes_grid
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.reporting import api
from sfgda.benchmark.reporting.render import show
from sfgda.benchmark.store import DEFAULT_RESULTS

Workers = Annotated[int | None, typer.Option(help="Worker processes, of one thread each.", show_default="one per core")]

DEMO = Grid(
    tasks=["demo"],
    methods=["gcn", "gin", "gmt", "pathnn", "s2plr"],
    seeds=2,
    profile="smoke",
    set={"data.max_graphs": 300, "model.width": 32, "source.epochs": 12, "source.rate": 3e-3, "adapt.epochs": 4},
)


def demo(
    results: Annotated[Path | None, typer.Option(help="Keep the records in this folder.")] = None,
    workers: Workers = None,
    device: Device = "auto",
) -> None:
    """Train and adapt on scikit-learn's digits as graphs, offline, and print Tables III and X."""
    from sfgda.benchmark import runner

    with TemporaryDirectory() as scratch:
        folder = results or Path(scratch)
        if runner.run(DEMO, folder, workers=workers, device=device).failures:
            raise typer.Exit(1)
        show([api.table(name, results=[folder], tasks=DEMO.tasks, settings=DEMO.set) for name in ("III", "X")])


@takes_grid
def data(grid: Grid) -> None:
    """Download and prepare the grid's data, once. SFGDA_MIRROR names a folder or URL with the archives."""
    from sfgda.benchmark import runner
    from sfgda.tasks.archives import data_home

    runner.prepare_data(grid)
    print(f"The grid's data is ready in {data_home()}.")


@takes_grid
def run(
    grid: Grid,
    results: ResultsFolder = DEFAULT_RESULTS,
    workers: Workers = None,
    device: Device = "auto",
    keep_stale: KeepStale = False,
) -> None:
    """Run what is missing of the grid, on this machine."""
    from sfgda.benchmark import runner

    result = runner.run(grid, results, workers=workers, device=device, keep_stale=keep_stale)
    if grid.sweep and result.records:
        show(api.sweep_table(result.records))
    if result.failures:
        raise typer.Exit(1)
