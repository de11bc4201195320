"""Dividing stages into jobs and arrays.

Stages that share an input form a family: in the paper's grid, one data set, shift and seed. Small families go whole
into jobs that wait for nothing. A large one has arrays of shared stages, then arrays of runs that wait for those alone.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from sfgda.benchmark import estimate
from sfgda.benchmark.cluster.preset import Preset, Resources
from sfgda.benchmark.stage import Stage

Item = TypeVar("Item")
GROWTH = 1.25  # of jobs' lengths, each time that they prove too many


@dataclass(frozen=True)
class Array:
    resources: Resources
    jobs: list[list[Stage]]  # in each, a stage comes after its inputs


def lay_out(stages: Sequence[Stage], preset: Preset, most_jobs: int, largest_array: int) -> list[Array]:
    """Arrays in an order in which they can be submitted. `stages` has each stage after its inputs.

    Jobs are lengthened until there are at most `most_jobs`, or until no two can be joined.
    """
    seconds = {stage.key: estimate.seconds(stage, preset.device == "cuda") for stage in stages}
    resources, families = _resources(stages, preset), _families(stages)
    shortest = min(map(preset.seconds_per_job, [preset, *set(resources.values())]))
    stretch = 1.0
    while True:
        arrays = _arrays(families, seconds, resources, preset, stretch)
        if sum(len(array.jobs) for array in arrays) <= most_jobs or shortest * stretch > sum(seconds.values()):
            break
        stretch *= GROWTH
    return [
        Array(array.resources, array.jobs[start : start + largest_array])
        for array in arrays
        for start in range(0, len(array.jobs), largest_array)
    ]


def _arrays(
    families: list[list[Stage]],
    seconds: dict[str, float],
    resources: dict[str, Resources],
    preset: Preset,
    stretch: float,
) -> list[Array]:
    def total(stages: Iterable[Stage]) -> float:
        return sum(seconds[stage.key] for stage in stages)

    def room(asked: Resources) -> float:
        return preset.seconds_per_job(asked) * stretch

    @cache
    def wave(stage: Stage) -> float:
        if stage.is_run:
            return math.inf
        return max((wave(needed) + 1 for needed in stage.inputs if needed.key in seconds), default=0)

    whole: dict[Resources, list[list[Stage]]] = defaultdict(list)
    in_waves = []
    for bundle in _portions(families, total, room(preset)):
        stages = [stage for family in bundle for stage in family]
        first, *others = {resources[stage.key] for stage in stages}
        if not others and total(stages) <= room(first):
            whole[first].append(stages)
            continue
        for number in sorted(set(map(wave, stages))):
            parts = defaultdict(list)
            for stage in (stage for stage in stages if wave(stage) == number):
                parts[resources[stage.key]].append(stage)
            for asked, part in parts.items():
                in_waves.append(Array(asked, list(_portions(part, lambda stage: seconds[stage.key], room(asked)))))
    return [*(Array(asked, jobs) for asked, jobs in whole.items()), *in_waves]


def _portions(items: Sequence[Item], size: Callable[[Item], float], room: float) -> Iterator[list[Item]]:
    """Consecutive items, as many as there is room for and at least one."""
    portion: list[Item] = []
    filled = 0.0
    for item in items:
        if (filled := filled + size(item)) > room and portion:
            yield portion
            portion, filled = [], size(item)
        portion.append(item)
    if portion:
        yield portion


def _families(stages: Sequence[Stage]) -> list[list[Stage]]:
    """Stages that are linked by inputs among them, each family in the given order."""
    parents = {stage.key: stage.key for stage in stages}

    def root(key: str) -> str:
        while parents[key] != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for stage in stages:
        for needed in stage.inputs:
            if needed.key in parents:
                parents[root(stage.key)] = root(needed.key)
    families = defaultdict(list)
    for stage in stages:
        families[root(stage.key)].append(stage)
    return list(families.values())


def _resources(stages: Sequence[Stage], preset: Preset) -> dict[str, Resources]:
    """A method's override covers its runs and its artefacts, and an encoder's covers its source models."""
    names = {stage.key: set(stage.name.split("+")) for stage in stages}
    for stage in stages:
        for needed in stage.inputs:
            if needed.kind == "artefact" and needed.key in names:
                names[needed.key] |= names[stage.key]
    asked = cache(preset.resources)
    return {stage.key: asked(frozenset(names[stage.key]), stage.domain.dataset) for stage in stages}
