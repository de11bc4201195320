"""A grid: which tasks, methods, seeds and settings to run."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from sfgda.benchmark.catalog import PAPER_METHODS, REFERENCES, Catalog
from sfgda.benchmark.reporting.paper import MATCHA_BASES
from sfgda.benchmark.store import Value
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.registry import Task, select_tasks

MOST_SEEDS = 1000


@dataclass(frozen=True)
class Grid:
    """By default the paper's 138 tasks × 15 methods × 5 seeds. Given with a study, the other fields narrow it."""

    tasks: Sequence[str] = ()  # ids, globs or groups
    methods: Sequence[str] = ()  # +NAME adds to the default ones
    seeds: int = 5
    profile: str = "paper"
    set: Mapping[str, Value] = field(default_factory=dict)
    sweep: Mapping[str, Sequence[Value]] = field(default_factory=dict)  # every combination is run
    study: str = ""
    plugins: Sequence[Path | str] = ()

    def __post_init__(self) -> None:
        if type(self.seeds) is not int or not 1 <= self.seeds <= MOST_SEEDS:
            raise SfgdaError(f"The number of seeds must be a whole number from 1 to {MOST_SEEDS}, not {self.seeds}.")
        for name in ("tasks", "methods", "plugins"):
            given = getattr(self, name)
            items = (
                given if isinstance(given, list | tuple) else [given] if name == "plugins" else str(given).split(",")
            )
            object.__setattr__(self, name, [str(item).strip() for item in items if str(item).strip()])
        if not isinstance(self.set, Mapping):
            raise SfgdaError("`set` must map settings to values, as in {source.epochs: 20}.")
        if not isinstance(self.sweep, Mapping) or not all(
            v and isinstance(v, list | tuple) for v in self.sweep.values()
        ):
            raise SfgdaError("`sweep` must map settings to lists of values, as in {s2plr.zeta: [0.7, 0.8]}.")

    @classmethod
    def from_file(cls, path: Path) -> "Grid":
        """A YAML file with these fields. If it has `datasets`, their tasks are registered, and are the default."""
        content = read_yaml(path)
        known = [item.name for item in fields(cls)]
        for key in content.keys() - {*known, "datasets"}:
            raise unknown("key", str(key), [*known, "datasets"], f"It is in {path}.")
        grid = cls(**{key: content[key] for key in known if content.get(key) is not None})
        grid = replace(grid, plugins=[path.parent / plugin for plugin in grid.plugins])
        if "datasets" in content:
            return replace(grid, plugins=[*grid.plugins, path], tasks=grid.tasks or ["user"])
        return grid

    def cells(self, catalog: Catalog) -> Iterator[tuple[Task, str, dict[str, Value]]]:
        """Each task and method, with the settings given for it."""
        if self.study and self.study not in studies():
            raise unknown("study", self.study, studies(), "`sfgda list studies` shows them all.")
        parts = [Grid(**part) for part in studies()[self.study]["grids"]] if self.study else [Grid()]
        for key in (*self.set, *self.sweep):
            if key not in catalog.fields:
                raise unknown("setting", str(key), catalog.fields, "`sfgda list settings` shows them all.")
        for part in parts:
            tasks = select_tasks(part.tasks if self.study else self.tasks)
            if self.study and self.tasks:
                wanted = {task.id for task in select_tasks(self.tasks)}
                tasks = [task for task in tasks if task.id in wanted]
            sweep = {**{key: values for key, values in part.sweep.items() if key not in self.set}, **self.sweep}
            levels = {task.level for task in tasks}
            methods = {level: self._methods(part.methods, level, levels, catalog) for level in levels}
            for values in itertools.product(*sweep.values()):
                settings = {**part.set, **self.set, **dict(zip(sweep, values))}
                yield from ((task, method, settings) for task in tasks for method in methods[task.level])

    def _methods(self, of_study: Sequence[str], level: str, levels: Collection[str], catalog: Catalog) -> list[str]:
        defaults = list(of_study) or default_methods(level)
        named = [name for name in self.methods if not name.startswith("+")]
        added = [name[1:] for name in self.methods if name.startswith("+")]
        chosen = []
        for name in (named or defaults) + added:
            for method in REFERENCES if name == "references" else [name]:
                if not any(method in catalog.methods(other) for other in levels):
                    catalog.parts(level, method)  # raises, with the nearest names
                if method in catalog.methods(level) and (not of_study or method in defaults or name in added):
                    chosen.append(method)
        return chosen


def default_methods(level: str) -> list[str]:
    """The paper's 15 at graph level. At node level, Matcha's seven base methods, each alone and with it."""
    if level == "graph":
        return list(PAPER_METHODS)
    return [name for base in MATCHA_BASES for name in (base, f"{base}+matcha")]


@cache
def studies() -> dict[str, dict[str, Any]]:
    files = sorted(Path(__file__).parent.glob("studies*.yaml"), key=lambda path: path.stem)
    return {name: study for path in files for name, study in read_yaml(path).items()}


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise SfgdaError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise SfgdaError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise SfgdaError(f"{path} must hold lines of the form `key: value`.")
    return content
