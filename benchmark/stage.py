"""A stage: the unit of work, of caching and of resumption."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sfgda.benchmark.store import Value, variant_label
from sfgda.tasks.files import digest
from sfgda.tasks.registry import Domain, Task, all_tasks


@dataclass(frozen=True, eq=False)
class Stage:
    kind: str  # model, artefact or run
    name: str  # of the encoder, the artefact or the method
    side: str  # whose graphs it reads: source, target, or target-labels for a reference row
    task: Task  # for a shared stage, one of those that it serves
    data: str  # the identity of the domain that it reads
    seed: int
    settings: dict[str, Value]  # all that it and its inputs depend on
    code: dict[str, str]  # the fingerprints of what it and its inputs run
    inputs: tuple[Stage, ...] = ()
    member: int = 0  # tells apart the copies of an encoder in a committee
    profile: str = ""  # runs alone have one
    variant: dict[str, Value] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """The identity. Code is no part of it: an edit makes a stage stale, not another stage."""
        # What a data setting does is in the domain's identity, so sources that differ in name alone share models.
        own = {key: value for key, value in self.settings.items() if self.is_run or not key.startswith("data.")}
        place = [self.task.id, self.profile] if self.is_run else []
        inputs = [stage.key for stage in self.inputs]
        return digest(
            [
                self.kind,
                self.task.level,
                self.task.metric,
                self.name,
                self.data,
                self.seed,
                self.member,
                own,
                place,
                inputs,
            ]
        )

    @cached_property
    def file(self) -> str:
        """The name of a shared stage's file, which exists only while it is fresh."""
        return f"{self.key}-{digest(self.code)[:8]}"

    @property
    def is_run(self) -> bool:
        return self.kind == "run"

    @property
    def domain(self) -> Domain:
        return self.task.source if self.side == "source" else self.task.target

    def __str__(self) -> str:
        if self.is_run:
            return " ".join(
                filter(None, [self.name, variant_label(self.variant), f"on {self.task.id}, seed {self.seed}"])
            )
        return f"{self.name} {self.kind} of {self.domain.id}, seed {self.seed}"

    def to_json(self) -> dict[str, Any]:
        """Names and settings alone, for a worker in another process or on another node."""
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return plain | {"task": self.task.id, "inputs": [stage.to_json() for stage in self.inputs]}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Stage:
        fields: dict[str, Any] = {
            "task": all_tasks()[plain["task"]],
            "inputs": tuple(map(cls.from_json, plain["inputs"])),
        }
        return cls(**plain | fields)
