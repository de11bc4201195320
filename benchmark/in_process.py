"""Stages on graphs that are at hand, in this process and with no results folder: for check, train and adapt."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import torch

from sfgda.benchmark.catalog import Catalog
from sfgda.benchmark.machine import tune_process
from sfgda.benchmark.plan import Planner
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Value
from sfgda.tasks.domains import Domain, Task
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.recipes import Recipe


def task_at_hand(level: str = "graph", metric: str = "accuracy") -> Task:
    """What the planner needs of a task. Its domains are never built, so no profile samples them."""
    source, target = (Domain("", side, f"the {side}", Recipe(tuple, side)) for side in ("source", "target"))
    return Task("the given graphs", "", "", source, target, level, metric)


def source_free_stage(
    catalog: Catalog, method: str, profile: str, seed: int, metric: str, given: Mapping[str, Value]
) -> Stage:
    """A graph-level run that has no use for target labels."""
    if type(seed) is not int or seed < 0:
        raise SfgdaError(f"The seed must be a whole number from 0, not {seed}.")
    stage = Planner(catalog, profile).run(task_at_hand("graph", metric), method, seed, given)
    if any(needed.side == "target-labels" for needed in stage.inputs):
        raise SfgdaError(f"{method} uses target labels, so it is only a reference row of the benchmark.")
    return stage


def require_used(given: Mapping[str, Value], used: Collection[str], catalog: Catalog, by: str) -> None:
    for key in given:
        if key not in catalog.fields:
            raise unknown("setting", str(key), catalog.fields, "`sfgda list settings` shows them all.")
        if key not in used:
            raise SfgdaError(f"The setting {key} is not used by {by}.")


@contextmanager
def as_a_worker() -> Iterator[None]:
    """A worker's arithmetic, and so its predictions. The caller gets its threads and random state back."""
    threads = torch.get_num_threads()
    tune_process()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
