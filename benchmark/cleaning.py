"""`sfgda clean`: the files of a results folder that nothing refers to. A record is never among them."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sfgda.benchmark.catalog import Catalog
from sfgda.benchmark.cluster.ledger import Ledger, key_of
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.plan import Planner, plan, with_inputs
from sfgda.benchmark.settings import profiles
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import DEFAULT_RESULTS, Record, Store
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import PARTIAL_SUFFIX
from sfgda.tasks.registry import all_tasks

PARTIAL_SECONDS = 3600  # a younger one may still be being written


@dataclass(frozen=True)
class Litter:
    files: dict[Path, str]  # each with the reason
    notes: list[str]


def clean(
    grid: Grid = Grid(),  # noqa: B008  (frozen)
    results: Path | str = DEFAULT_RESULTS,
    *,
    confirm: Callable[[Litter], bool] = lambda litter: False,
) -> Litter:
    """Find what no record, no queued job and no run of the grid needs, and remove it if `confirm` says so."""
    store = Store.existing(Path(results))
    litter = _find(grid, store)
    if confirm(litter):
        # Jobs may have been submitted while the question stood.
        for path in litter.files.keys() & _find(grid, store).files.keys():
            path.unlink(missing_ok=True)
    return litter


def _find(grid: Grid, store: Store) -> Litter:
    shared, checkpoints = (sorted(path.parent.glob(path.name)) for path in (store.tensors("*"), store.checkpoint("*")))
    planned, ledger = plan(grid), Ledger.read(store)
    contents = store.read()
    recorded = _replanned(contents.records.values(), planned.catalog)
    current = {stage.key: stage.file for stage in with_inputs([*planned.runs, *recorded]) if not stage.is_run}
    waiting = ledger.jobs if ledger.unreachable else ledger.active
    queued = {file for job in waiting for file in (*job.stages, *job.inputs)}
    notes = [f"What any job needs is kept, because {ledger.unreachable}"] if ledger.unreachable else []
    if unknown := len(contents.records) - len(recorded) + len(contents.damaged):
        notes.append(f"Orphans are kept, since {unknown:,} of the records are damaged or need their --plugin.")

    files: dict[Path, str] = {}
    for kind, paths in (("model or artefact", shared), ("checkpoint", checkpoints)):
        for path in (path for path in paths if path.stem not in queued):
            if key_of(path.stem) not in current:
                files |= {} if unknown else {path: f"orphaned {kind}"}
            elif current[key_of(path.stem)] != path.stem:
                files[path] = f"stale {kind}"
            elif kind == "checkpoint" and store.tensors(path.stem).exists():
                files[path] = "checkpoint of a finished model"
    for path in sorted(store.root.glob(f"*/.*{PARTIAL_SUFFIX}")):
        with suppress(FileNotFoundError):  # renamed since the listing
            if time.time() - path.stat().st_mtime > PARTIAL_SECONDS:
                files[path] = "half-written file"
    for folder in sorted({job.folder for job in ledger.jobs} - {job.folder for job in waiting}):
        files |= dict.fromkeys(sorted(folder.glob("*.pkl")), "pickle of an ended job")
    return Litter(files, notes)


def _replanned(records: Iterable[Record], catalog: Catalog) -> list[Stage]:
    """The records' runs under the present code, without those whose task or method is not registered."""
    planners, tasks = {profile: Planner(catalog, profile) for profile in profiles()}, all_tasks()
    runs = []
    for record in records:
        with suppress(KeyError, SfgdaError):
            planner = planners[record["profile"]]
            runs.append(planner.run(tasks[record["task"]], record["method"], record["seed"], record["settings"]))
    return runs
