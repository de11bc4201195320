"""From a grid to its stages: source models and artefacts, each once, and the runs that share them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sfgda.benchmark.catalog import Catalog, load_catalog, name_of
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.settings import converted, data_settings, profile_settings
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Value
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.files import digest
from sfgda.tasks.registry import Domain, Task

Dotted = dict[str, Value]


@dataclass(frozen=True)
class Plan:
    catalog: Catalog
    runs: list[Stage]  # seed by seed, and within a seed by target, so that workers reuse what they have loaded


def plan(grid: Grid) -> Plan:
    planner = Planner(load_catalog(grid.plugins), grid.profile)
    cells = list(grid.cells(planner.catalog))
    if not cells:
        raise SfgdaError("The grid is empty: its tasks or methods are none of the study's.")
    targets = {target: place for place, target in enumerate(dict.fromkeys(task.target.id for task, _, _ in cells))}
    cells.sort(key=lambda cell: (targets[cell[0].target.id], cell[0].id))
    runs = (planner.run(task, method, seed, given) for seed in range(grid.seeds) for task, method, given in cells)
    unique = list({run.key: run for run in runs}.values())
    used = set().union(*(run.settings for run in unique))
    for key in (*grid.set, *grid.sweep):
        if key not in used and not key.startswith("data."):
            raise SfgdaError(f"No run of this grid uses the setting {key}.")
    return Plan(planner.catalog, unique)


def with_inputs(stages: Iterable[Stage]) -> list[Stage]:
    """The stages and all that they need, each once and after its inputs."""
    ordered: dict[str, Stage] = {}

    def add(stage: Stage) -> None:
        if stage.key not in ordered:
            for needed in stage.inputs:
                add(needed)
            ordered[stage.key] = stage

    for stage in stages:
        add(stage)
    return list(ordered.values())


class Planner:
    def __init__(self, catalog: Catalog, profile: str) -> None:
        self.catalog, self.profile, self._of_profile = catalog, profile, profile_settings(profile)
        self._memo: dict[Any, Any] = {}  # 10,350 runs are planned in well under a second

    def run(self, task: Task, method: str, seed: int, given: Mapping[str, Value]) -> Stage:
        asked = (task.level, method, repr(task.settings), repr(given))
        if asked not in self._memo:
            self._memo[asked] = self._resolve(task, method, given)
        parts, defaults, resolved = self._memo[asked]
        models = tuple(self._committee(task, parts[0], seed, resolved))
        inputs = (*models, *self._artefacts(task, parts, seed, resolved, models))
        prefixes = [
            "record",
            *(prefix for key in parts for prefix in (name_of(key), *self.catalog.entries[key]["uses"])),
        ]
        own = {key: value for key, value in resolved.items() if key.partition(".")[0] in prefixes}
        data, settings, code = self._basis(task.target, resolved, own, parts, inputs)
        variant = {key: value for key, value in settings.items() if value != defaults.get(key, value)}
        return Stage("run", method, "target", task, data, seed, settings, code, inputs, 0, self.profile, variant)

    def _resolve(self, task: Task, method: str, given: Mapping[str, Value]) -> tuple[list[str], Dotted, Dotted]:
        """The method's entries, and every setting that could matter to it: by default, and as given."""
        parts = self.catalog.parts(task.level, method)
        owners = self.catalog.sections | {name_of(key): self.catalog.entries[key]["fields"] for key in parts}
        fields = {f"{owner}.{name}": field for owner, named in owners.items() for name, field in named.items()}
        preset = {**task.settings, **self._of_profile}
        for key in parts:
            of_method = self.catalog.entries[key]["profiles"].get(self.profile, {})
            preset |= {f"{name_of(key)}.{name}": value for name, value in of_method.items()}
        defaults = {key: converted(key, preset.get(key, field["default"]), field) for key, field in fields.items()}
        return (
            parts,
            defaults,
            defaults | {key: converted(key, given[key], fields[key]) for key in given if key in fields},
        )

    def _committee(self, task: Task, method: str, seed: int, resolved: Dotted) -> Iterator[Stage]:
        names = [name.strip() for name in str(resolved.get(f"{name_of(method)}.committee", "")).split("+") if name]
        if not names and self.catalog.entries[method]["fields"].get("committee", {}).get("default"):
            raise SfgdaError(f"{name_of(method)}.committee must name at least one encoder.")
        for place, name in enumerate(names):
            key = f"encoder:{task.level}:{name}"
            if key not in self.catalog.entries:
                hint = f"It is in {name_of(method)}.committee, whose members are joined by +."
                raise unknown("encoder", name, self.catalog.names("encoder", task.level), hint)
            yield self._shared("model", key, "source", task, seed, resolved, {}, (), names[:place].count(name))

    def _artefacts(
        self, task: Task, parts: list[str], seed: int, resolved: Dotted, models: tuple[Stage, ...]
    ) -> Iterator[Stage]:
        for part in parts:
            owner = name_of(part)
            for key in self.catalog.entries[part]["needs"]:
                facts = self.catalog.entries[key]
                for name in filter(None, [facts["when"], *facts["fields"]]):
                    if f"{owner}.{name}" not in resolved:
                        raise SfgdaError(
                            f"{facts['file']}: {name_of(key)} reads '{name}', which {owner} does not have."
                        )
                if not facts["when"] or resolved[f"{owner}.{facts['when']}"]:
                    own = {f"artefact.{name}": resolved[f"{owner}.{name}"] for name in facts["fields"]}
                    inputs = models if facts["models"] else ()
                    yield self._shared("artefact", key, facts["side"], task, seed, resolved, own, inputs)

    def _shared(
        self,
        kind: str,
        key: str,
        side: str,
        task: Task,
        seed: int,
        resolved: Dotted,
        own: Dotted,
        inputs: tuple[Stage, ...],
        member: int = 0,
    ) -> Stage:
        domain = task.source if side == "source" else task.target
        asked = (key, domain, task.metric, seed, member, id(resolved), inputs)
        if asked not in self._memo:
            uses = self.catalog.entries[key]["uses"]
            own = own | {name: value for name, value in resolved.items() if name.partition(".")[0] in uses}
            data, settings, code = self._basis(domain, resolved, own, [key], inputs)
            self._memo[asked] = Stage(kind, name_of(key), side, task, data, seed, settings, code, inputs, member)
        return self._memo[asked]

    def _basis(
        self, domain: Domain, resolved: Dotted, own: Dotted, entries: list[str], inputs: tuple[Stage, ...]
    ) -> tuple[str, Dotted, dict[str, str]]:
        """A stage's data identity, and its settings and code together with its inputs'."""
        asked = (domain, id(resolved))
        if asked not in self._memo:
            of_data = {f"data.{name}": resolved[f"data.{name}"] for name in domain.data_settings}
            self._memo[asked] = data_identity(domain, of_data), of_data
        data, of_data = self._memo[asked]
        settings, code = own | of_data, {key: self.catalog.entries[key]["code"] for key in entries}
        for stage in inputs:
            settings |= {key: value for key, value in stage.settings.items() if key in resolved}
            code |= stage.code
        return data, settings, code


def data_identity(domain: Domain, dotted: Mapping[str, Value]) -> str:
    return digest(domain.identity(data_settings(dotted)))
