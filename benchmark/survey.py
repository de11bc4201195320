"""Where a grid stands, from the files in a results folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sfgda.benchmark.plan import Plan, with_inputs
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Contents, Store


@dataclass(frozen=True)
class Survey:
    store: Store
    plan: Plan
    contents: Contents
    failures: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, plan: Plan, store: Store) -> "Survey":
        return cls(store, plan, store.read(), store.failures())

    def state(self, run: Stage) -> str:
        """done, stale, failed or missing."""
        record = self.contents.records.get(run.key)
        if record and record["code"] == run.code:
            return "done"
        return "failed" if self.failure(run) else "stale" if record else "missing"

    def failure(self, stage: Stage) -> dict[str, Any] | None:
        """Why the stage's present code last failed, or that of an input that is still missing."""
        failure = self.failures.get(stage.key)
        if failure and failure.get("code") == stage.code:
            return failure
        of_inputs = (needed for needed in stage.inputs if self.failures and self.failure(needed))
        return next((self.failure(needed) for needed in of_inputs if not self.is_stored(needed)), None)

    def is_stored(self, shared: Stage) -> bool:
        return self.store.tensors(shared.file).exists()

    def unfinished(self, keep_stale: bool = False) -> list[Stage]:
        if keep_stale:
            return [run for run in self.plan.runs if run.key not in self.contents.records]
        return [run for run in self.plan.runs if self.state(run) != "done"]

    def stages_for(self, runs: Iterable[Stage]) -> list[Stage]:
        """The runs, and those of their inputs that are not stored yet."""
        return [stage for stage in with_inputs(runs) if stage.is_run or not self.is_stored(stage)]
