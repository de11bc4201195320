"""Domains and tasks, and the few ways to define them. Nothing here reads data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.files import digest
from sfgda.tasks.recipes import Imported, Limit, Recipe, step
from sfgda.tasks.settings import DataSettings

if TYPE_CHECKING:
    from sfgda.tasks.graphs import Labelled

LEVELS = ("graph", "node")
METRICS = ("accuracy", "roc_auc")
SIZE_SHIFTS = ("node", "edge")


@dataclass(frozen=True)
class Domain:
    """One side of a task. `graphs` and `mean_nodes` describe it before sampling, and are 0 if unknown."""

    dataset: str
    name: str
    id: str
    recipe: Recipe = field(hash=False, repr=False)
    graphs: int = 0
    mean_nodes: float = 0.0

    @property
    def data_settings(self) -> tuple[str, ...]:
        """The fields of DataSettings that can affect this domain."""
        return tuple(sorted(self.recipe.setting_names()))

    def identity(self, settings: DataSettings) -> dict[str, Any]:
        """What decides the content, as JSON. Domains with one identity share a file and source models."""
        return {"recipe": self.recipe.identity(settings)}


@dataclass(frozen=True)
class Task:
    """Train on `source`, adapt to `target`. `settings` are dotted defaults that the task brings."""

    id: str
    dataset: str
    shift: str
    source: Domain
    target: Domain
    level: str = "graph"
    metric: str = "accuracy"
    group: str = "user"
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for kind, value, known in (("level", self.level, LEVELS), ("metric", self.metric, METRICS)):
            if value not in known:
                raise unknown(kind, value, known, f"Task {self.id} may use {' or '.join(known)}.")


def user_data(read: Callable[[], Labelled], identity: Any) -> Recipe:
    """The graphs that `read` returns, which it is asked for once, by `prepare`.

    `identity` is any JSON value that these graphs alone have and that changes when they do, such as a file's hash.
    """
    try:
        name = digest([getattr(read, "__qualname__", ""), identity])
    except TypeError as error:
        raise SfgdaError(f"A domain's identity must be a JSON value: {error}.") from error
    return Recipe(partial(Imported("supplied.checked"), read), f"user {name}")


def whole_domain(dataset: str, shift: str, name: str, data: Recipe, graphs: int = 0, mean_nodes: float = 0) -> Domain:
    """All the graphs of `data`, subject to `data.max_graphs`."""
    recipe = step("partitions.sample", data, Limit(graphs))
    return Domain(dataset, name, f"{dataset}/{shift}/{name}", recipe, graphs, mean_nodes)


def size_domains(
    dataset: str, shift: str, data: Recipe, parts: int = 4, prefix: str = "D", graphs: int = 0, mean_nodes: float = 0
) -> list[Domain]:
    """`data`, which has about `graphs` graphs, in equal parts by node or edge count, the smallest first."""
    if shift not in SIZE_SHIFTS:
        raise unknown("size shift", shift, SIZE_SHIFTS, "Use node or edge.")
    if parts < 2:
        raise SfgdaError(f"A size shift needs at least 2 parts, not {parts}.")
    cuts = [step("partitions.size_part", data, shift, "even", parts, part) for part in range(parts)]
    each = -(-graphs // parts)
    return [whole_domain(dataset, shift, f"{prefix}{part}", cut, each, mean_nodes) for part, cut in enumerate(cuts)]


def task_between(shift: str, source: Domain, target: Domain, **fields: Any) -> Task:
    """The task DATASET/SHIFT/SOURCE-TARGET. `fields` may give Task's level, metric, group and settings."""
    return Task(
        f"{source.dataset}/{shift}/{source.name}-{target.name}", source.dataset, shift, source, target, **fields
    )


def all_pairs(shift: str, domains: Sequence[Domain], **fields: Any) -> list[Task]:
    """A task for each ordered pair, in the paper's order: 0-1, 1-0, 0-2, 2-0, and so on."""
    pairs = combinations(domains, 2)
    return [task_between(shift, *ordered, **fields) for pair in pairs for ordered in (pair, pair[::-1])]
