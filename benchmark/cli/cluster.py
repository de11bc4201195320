"""The commands for a cluster and for a results folder: submit, status, logs, cancel, pack and clean."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sfgda.benchmark.cli.options import Format, KeepStale, ResultsFolder, takes_grid
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.reporting.render import show
from sfgda.benchmark.store import DEFAULT_RESULTS


@takes_grid
def submit(
    grid: Grid,
    cluster: Annotated[Path, typer.Option(metavar="FILE", help="slurm/gpu.yaml, slurm/cpu.yaml, or your own.")],
    results: ResultsFolder = DEFAULT_RESULTS,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and its cost; needs no SLURM.")] = False,
    keep_stale: KeepStale = False,
) -> None:
    """Queue on SLURM what is neither finished nor queued of the grid, and return."""
    from sfgda.benchmark.cluster import submission

    sent = submission.submit(grid, results, cluster=cluster, dry_run=dry_run, keep_stale=keep_stale)
    if not sent.arrays:
        print("Nothing to submit.")
    elif dry_run:
        print(f"Would queue {sent.summary()}.\n{sent.bill()}\n\nThe first array's header:\n\n{sent.header()}")
    else:
        print(f"Queued {sent.summary()}. `sfgda status` with the same grid and --results follows them.")


@takes_grid
def status(grid: Grid, results: ResultsFolder = DEFAULT_RESULTS, format: Format = "md") -> None:
    """Count the grid's runs that are done, running, queued, failed (and why), stale and missing."""
    from sfgda.benchmark import standing

    show(standing.status(grid, results).table(), format)


def logs(
    name: Annotated[str | None, typer.Argument(metavar="[ID]", help="A job, or a failure that status names.")] = None,
    results: ResultsFolder = DEFAULT_RESULTS,
    format: Format = "md",
) -> None:
    """Print a job's log or a failure's traceback. Without an id, list the jobs."""
    from sfgda.benchmark.cluster import control

    if name is None:
        show(control.job_table(results), format)
    else:
        sys.stdout.write(control.logs(name, results))


@takes_grid
def cancel(grid: Grid, context: typer.Context, results: ResultsFolder = DEFAULT_RESULTS) -> None:
    """Cancel the jobs of the results folder; given a grid, only those that work for it alone."""
    from sfgda.benchmark.cluster import control
    from sfgda.benchmark.runner import count

    narrowed = any(value for name, value in context.params.items() if name != "results")
    print(f"Cancelled {count(len(control.cancel(grid if narrowed else None, results)), 'job')}.")


def pack(
    results: ResultsFolder = DEFAULT_RESULTS,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write there, and change nothing here.")] = None,
) -> None:
    """Merge the records into a few small files, which run and the tables read."""
    from sfgda.benchmark import packing
    from sfgda.benchmark.runner import count

    packed = packing.pack(results, out)
    size = f"{count(len(packed.files), 'file')}, {_megabytes(packed.files)}"
    print(*packed.notes, f"{packed.files[0].parent} holds {count(packed.records, 'record')}: {size}.", sep="\n")


@takes_grid
def clean(
    grid: Grid,
    results: ResultsFolder = DEFAULT_RESULTS,
    yes: Annotated[bool, typer.Option("--yes", help="Remove without asking.")] = False,
) -> None:
    """Remove the files that no record, no queued job and no run of the grid needs. Records always stay."""
    from sfgda.benchmark import cleaning
    from sfgda.benchmark.runner import count

    def confirm(litter: cleaning.Litter) -> bool:
        for line in (*(f"{reason}: {path}" for path, reason in litter.files.items()), *litter.notes):
            print(line)
        if not litter.files:
            return False
        size = f"{count(len(litter.files), 'file')}, {_megabytes(list(litter.files))}"
        if yes:
            print(f"Removing {size}.")
        return yes or typer.confirm(f"Remove {size}? (--yes skips this question)", abort=True)

    print("Done." if cleaning.clean(grid, results, confirm=confirm).files else "Nothing to remove.")


def _megabytes(paths: list[Path]) -> str:
    return f"{sum(path.stat().st_size for path in paths) / 1e6:,.2f} MB"
