"""A user's files as benchmark tasks, from the `datasets` key of a YAML file."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from sfgda.tasks.domains import Domain, Task, all_pairs, size_domains, task_between, user_data, whole_domain
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.recipes import Recipe
from sfgda.tasks.registry import all_tasks, forget_task, register_task
from sfgda.tasks.user_files import Outline, outline

if TYPE_CHECKING:
    from sfgda.tasks.graphs import Labelled
    from sfgda.tasks.raw import RawGraphs

VERSION = 1  # raise it whenever the same file would give other graphs
MOST_PARTS = 10

_registered: dict[Path, list[str]] = {}


def register_file(path: Path) -> None:
    """Register the file's tasks, in the place of those that it gave before."""
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise SfgdaError(f"{path} is not valid YAML: {error}") from error
    datasets = content.get("datasets") if isinstance(content, dict) else None
    if not datasets or not isinstance(datasets, dict):
        raise SfgdaError(f"{path} must have `datasets:` and, indented below it, each data set's name and keys.")
    for task_id in _registered.pop(path, ()):
        forget_task(task_id)
    ids = _registered.setdefault(path, [])
    for name, keys in datasets.items():
        try:
            if name in {task.dataset for task in all_tasks().values()}:
                raise SfgdaError("The name is taken.")
            for task in _Dataset.of(str(name), path.parent, keys).tasks():
                register_task(task)
                ids.append(task.id)
        except SfgdaError as error:
            raise SfgdaError(f"{path}, data set {name}: {error}") from None


@dataclass(frozen=True)
class _Dataset:
    name: str
    folder: Path
    # The keys of the YAML file:
    data: str = ""
    shift: str = "node"
    parts: int = 4
    source: str = ""
    target: str = ""
    metric: str = "accuracy"
    features: str = "auto"
    smiles_column: str = ""
    label_column: str = ""

    @classmethod
    def of(cls, name: str, folder: Path, keys: Any) -> _Dataset:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise SfgdaError("A name is letters, digits, _, . and -.")
        keys = keys if isinstance(keys, dict) else {}
        kinds = {item.name: type(item.default) for item in fields(cls)[2:]}
        for key, value in keys.items():
            if key not in kinds:
                raise unknown("key", str(key), kinds, f"The keys are {', '.join(kinds)}.")
            if type(value) is not kinds[key] or value == "":
                raise SfgdaError(f"`{key}` must be {'text' if kinds[key] is str else 'a whole number'}, not {value!r}.")
        given = keys.keys() & {"data", "shift", "parts", "source", "target"}
        if given != {"source", "target"} and given - {"shift", "parts"} != {"data"}:
            raise SfgdaError("Give `data`, with `shift` and `parts` if you like, or else `source` and `target`.")
        if keys.get("parts", 0) > MOST_PARTS:
            raise SfgdaError(f"A size shift has at most {MOST_PARTS} parts.")
        return cls(name, folder, **keys)

    def tasks(self) -> list[Task]:
        if not self.data:
            return [task_between("given", self._domain("source"), self._domain("target"), metric=self.metric)]
        recipe, graphs, mean_nodes = self._recipe(self.data)
        domains = size_domains(self.name, self.shift, recipe, self.parts, "D", graphs, mean_nodes)
        return all_pairs(self.shift, domains, metric=self.metric)

    def _domain(self, side: str) -> Domain:
        return whole_domain(self.name, "given", side, *self._recipe(getattr(self, side)))

    def _recipe(self, file: str) -> tuple[Recipe, int, float]:
        def read() -> Labelled:
            return self._labelled(file)

        # The source decides the target's features and classes too.
        own, of_source = self._outlines[file], self._outlines[self.data or self.source]
        identity = [VERSION, own.hash, of_source.hash, self.features, self.smiles_column, self.label_column]
        return user_data(read, identity), own.graphs, own.nodes / max(own.graphs, 1)

    @cached_property
    def _outlines(self) -> dict[str, Outline]:
        return {file: outline(self._path(file)) for file in (self.data, self.source, self.target) if file}

    def _path(self, file: str) -> Path:
        return self.folder / Path(file).expanduser()

    @cached_property
    def _source(self) -> RawGraphs:
        return self._read(self.data or self.source)

    def _read(self, file: str) -> RawGraphs:
        from sfgda.tasks.inputs import read_input
        from sfgda.tasks.raw import Columns

        raw = read_input(self._path(file), Columns(self.smiles_column, self.label_column), labelled=True)
        if outline(self._path(file)) != self._outlines[file]:
            raise SfgdaError(f"{self._path(file)} changed after this work was planned. Start it again.")
        return raw

    def _labelled(self, file: str) -> Labelled:
        from sfgda.tasks.classes import class_names, require_metric
        from sfgda.tasks.inputs import labelled_part
        from sfgda.tasks.progress import bars
        from sfgda.tasks.vocabulary import Vocabulary

        names = class_names(self._source)
        require_metric(self.metric, names)
        raw = self._read(file) if file == self.target else self._source
        data, notes = labelled_part(raw, Vocabulary.of(self._source, self.features), names)
        for note in notes:
            bars.console.out(note, highlight=False)
        return data
