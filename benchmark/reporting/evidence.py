"""What `--results` and `--published` name: results folders, CSV files and the paper."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sfgda.benchmark.catalog import Catalog, load_catalog
from sfgda.benchmark.reporting.published import PACKAGED_RESULTS, published_runs
from sfgda.benchmark.reporting.runs import Run
from sfgda.benchmark.reporting.score_sheets import KnownTasks, read_scores
from sfgda.benchmark.store import Store
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.registry import all_tasks

NAMED_DAMAGED = 5


@dataclass
class Evidence:
    """Runs in order of precedence: where two give the same cell, the earlier counts."""

    runs: list[Run] = field(default_factory=list)
    published: bool = False
    plugins: Sequence[Path] = ()
    check_code: bool = True  # False when the caller has already settled which records are stale
    stores: list[Store] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)  # as the user named the stores
    sheets: list[Path] = field(default_factory=list)
    damaged: list[Path] = field(default_factory=list)

    @classmethod
    def load(cls, results: Sequence[Path], published: bool = False, plugins: Sequence[Path] = ()) -> "Evidence":
        evidence = cls(published=published, plugins=plugins)
        if plugins:
            evidence.catalog = load_catalog(plugins)  # now, because this registers their tasks
        for path in results:
            if path.exists() and not path.is_dir():
                evidence.sheets.append(path)
                evidence.runs += read_scores(path, evidence.known_tasks())
            elif path.suffix.lower() in (".csv", ".tsv") and not path.exists():
                raise SfgdaError(f"There is no file at {path}.")
            else:
                evidence._read_folder(path)
        return evidence

    def _read_folder(self, path: Path) -> None:
        packaged = PACKAGED_RESULTS / path.name
        shipped = path.parent == Path("results") and not path.exists() and packaged.is_dir()
        store = Store.existing(packaged if shipped else path)
        contents = store.read()
        runs = [Run.from_record(record, str(path), key in contents.packed) for key, record in contents.records.items()]
        # A loose record is newer than a packed one, and one that kept points may have taken longer.
        self.runs += sorted(runs, key=lambda run: (run.packed, "points" in run.details))
        self.stores.append(store)
        self.folders.append(path)
        self.damaged += contents.damaged

    def known_tasks(self) -> KnownTasks:
        registered = {task.id: (task.level, task.group) for task in all_tasks().values()}
        return registered | {run.task: (run.level, run.group) for run in self.runs}

    def scores(self, sheet: str = "scores") -> list[Run]:
        """The runs, after those of one published file if the paper was asked for."""
        return published_runs(sheet) + self.runs if self.published else self.runs

    @property
    def runnable(self) -> bool:
        """Whether a gap is one that `sfgda run` would fill."""
        return bool(self.stores) or not (self.published or self.sheets)

    def is_stale(self, run: Run) -> bool:
        """Packed records name their commit and stay as they are."""
        return self.check_code and run.record is not None and not run.packed and self.catalog.is_stale(run.record)

    @functools.cached_property
    def catalog(self) -> Catalog:
        return load_catalog(self.plugins)

    def damage_notes(self) -> list[str]:
        if not self.damaged:
            return []
        names = ", ".join(map(str, self.damaged[:NAMED_DAMAGED]))
        more = f" and {len(self.damaged) - NAMED_DAMAGED} more" if len(self.damaged) > NAMED_DAMAGED else ""
        return [f"Damaged, and left out: {names}{more}. `sfgda run` redoes them."]

    def statistics(self) -> dict[str, Any]:
        """The data set statistics that `sfgda pack` left in the first folder that has them."""
        for store in self.stores:
            if store.statistics.exists():
                try:
                    return json.loads(store.statistics.read_bytes())
                except ValueError as error:
                    raise SfgdaError(f"{store.statistics} is damaged. `sfgda pack` writes it again.") from error
        return {}
