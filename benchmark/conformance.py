"""`sfgda check`: what every method must do, tried on generated graphs at the smoke profile."""

import copy
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sfgda.benchmark import compute
from sfgda.benchmark.catalog import load_catalog
from sfgda.benchmark.in_process import as_a_worker, require_used, task_at_hand
from sfgda.benchmark.leaks import leak
from sfgda.benchmark.machine import choose_device
from sfgda.benchmark.plan import Planner, with_inputs
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Value
from sfgda.benchmark.tensors import Stored
from sfgda.methods import Loader, Prediction, Run
from sfgda.tasks import specimens
from sfgda.tasks.domains import LEVELS
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.graphs import Graphs, Labelled
from sfgda.tasks.partitions import subset

TOLERANCE = {"cpu": 0.0, "cuda": 1e-3}  # a GPU adds in no fixed order


@dataclass(frozen=True)
class Finding:
    level: str
    check: str
    problem: str  # empty if the method passed


def check(
    method: str,
    *,
    plugins: Iterable[Path | str] = (),
    settings: Mapping[str, Value] | None = None,
    level: str | None = None,
    device: str = "cpu",
) -> list[Finding]:
    """A finding for each check, at `level` or else at each level that has the method."""
    catalog, given = load_catalog(plugins, imported=True), settings or {}
    if level not in (None, *LEVELS):
        raise unknown("level", str(level), LEVELS, "Use graph or node.")
    known = {each: catalog.methods(each) for each in ([level] if level else LEVELS)}
    planner = Planner(catalog, "smoke")
    stages = [planner.run(task_at_hand(each), method, 0, given) for each in known if method in known[each]]
    if not stages:
        hint = "`sfgda list methods` shows them all; --plugin adds your own."
        raise unknown(f"{level}-level method" if level else "method", method, set().union(*known.values()), hint)
    require_used(given, set().union(*(stage.settings for stage in stages)), catalog, method)
    findings = []
    with as_a_worker():
        for stage in stages:
            trial = _Trial(stage, choose_device(device))
            files = {catalog.entries[key]["file"] for key in stage.code}
            findings += [Finding(stage.task.level, name, _problem(one, files)) for name, one in trial.checks().items()]
    return findings


def _problem(attempt: Callable[[], object], own_files: set[str]) -> str:
    try:
        attempt()
    except SfgdaError as error:
        return str(error)
    except Exception as error:  # whatever a method raises is a finding
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((frame for frame in reversed(frames) if frame.filename in own_files), frames[-1])
        message = str(error).strip().partition("\n")[0]
        return f"{type(error).__name__}: {message} ({frame.filename}, line {frame.lineno})"
    return ""


# Source-side stages, each made twice, which the methods checked in one process share.
_SOURCE_SIDE: dict[tuple[str, torch.device, int], Stored] = {}


class _Trial:
    """One method at one level. Each check raises if the method fails it."""

    def __init__(self, stage: Stage, device: torch.device) -> None:
        self.stage, self.device = stage, device
        if stage.task.level == "graph":
            self.source, self.target = specimens.molecules(0, 60, 8), specimens.molecules(1)
        else:
            self.source, self.target = specimens.network(0, 0.8), specimens.network(1, 0.3)

    def checks(self) -> dict[str, Callable[[], object]]:
        target = self.target
        awkward: dict[str, Callable[[], Labelled]]
        if self.stage.task.level == "graph":
            batch, largest = int(self.stage.settings.get("adapt.batch", 32)), target.graphs.sizes.argmax()
            awkward = {
                "a last batch of one": lambda: specimens.molecules(2, batch + 1),
                "a single graph": lambda: subset(target, np.array([largest])),
                "graphs with no edges": lambda: specimens.without_edges(subset(target, np.arange(12))),
                "a target predicted as one class": self.of_one_class,
                "copies of one graph": lambda: subset(target, np.full(3, largest)),
            }
        else:
            awkward = {
                "a graph with no edges": lambda: specimens.without_edges(target),
                "one-way edges": lambda: specimens.network(2, 0.3, directed=True),
                "a target predicted as one class": lambda: specimens.uniform_ring(target),
            }
        return {
            "valid probabilities": lambda: self.first,
            "released models unchanged": self.models_unchanged,
            "target graphs unchanged": self.graphs_unchanged,
            "repeatable": self.repeatable,
            "no dependence on target labels": self.label_free,
            "no target labels or source graphs in reach": self.nothing_in_reach,
            **{name: self.surviving(make) for name, make in awkward.items()},
        }

    def inputs(self, target: Labelled, loader: Loader, attempt: int = 0) -> list[Stored]:
        made: dict[str, Stored] = {}
        for needed in with_inputs(self.stage.inputs):
            inputs = [made[other.key] for other in needed.inputs]
            if needed.side != "source":
                made[needed.key] = compute.shared(needed, loader, target, inputs)
                continue
            key = (needed.file, self.device, attempt)
            if key not in _SOURCE_SIDE:
                _SOURCE_SIDE[key] = compute.shared(needed, self.loader(self.source), self.source, inputs)
            made[needed.key] = copy.deepcopy(_SOURCE_SIDE[key])
        return [made[needed.key] for needed in self.stage.inputs]

    def loader(self, data: Labelled) -> Loader:
        return Loader(copy.deepcopy(data.graphs), self.device)  # so that one fault fails one check

    def start(self, target: Labelled, attempt: int = 0) -> tuple[Run, list[Stored]]:
        loader = self.loader(target)
        inputs = self.inputs(target, loader, attempt)
        return compute.new_run(self.stage, loader, target.classes, inputs), inputs

    def finish(self, run: Run, every_epoch: bool = True) -> Tensor:
        """The last probabilities. The harness asks for some epochs' predictions, and not for others."""
        outcome = last = None
        for outcome in compute.outcomes(self.stage, run):
            last = compute.checked(self.stage, run, outcome) if every_epoch else None
        if outcome is None:
            raise self.fault("yielded no prediction")
        last = last or compute.checked(self.stage, run, outcome)
        self.require_consistent(last, run)
        return last.probabilities

    def require_consistent(self, prediction: Prediction, run: Run) -> None:
        rows = len(prediction.probabilities)
        for name, mask in prediction.masks.items():
            if mask.dtype != torch.bool or mask.shape != (rows,):
                raise self.fault(f"yielded the mask '{name}', which must be {rows} Booleans")
        if prediction.model is not None:
            of_model = run.target.predict(prediction.model).probabilities
            if not torch.allclose(of_model, prediction.probabilities.to(of_model), atol=1e-3):
                raise self.fault("yielded a Prediction whose model gives other probabilities; leave `model` out")

    @cached_property
    def started(self) -> tuple[Run, list[Stored], list[Tensor]]:
        run, inputs = self.start(self.target)
        return run, inputs, [vote.probabilities.clone() for vote in run.source_predictions]

    @cached_property
    def first(self) -> Tensor:
        try:
            return self.finish(self.started[0])
        except Exception:
            self.__dict__.pop("started", None)  # the next check must not be given a half-adapted model
            raise

    def models_unchanged(self) -> None:
        _, (_, inputs, before) = self.first, self.started
        after = compute.new_run(self.stage, self.loader(self.target), self.target.classes, inputs).source_predictions
        rewritten = any(Stored.of(stored.tensors).info["hash"] != stored.info["hash"] for stored in inputs)
        if rewritten or not all(self.same(old, new.probabilities) for old, new in zip(before, after)):
            raise self.fault("changed the released models, so that the next run would get others")

    def graphs_unchanged(self) -> None:
        _, used, fresh = self.first, self.started[0].target, self.loader(self.target)
        arrays = [(getattr(used.graphs, item.name), getattr(fresh.graphs, item.name)) for item in fields(Graphs)]
        if not (torch.equal(used.features, fresh.features) and all(np.array_equal(*pair) for pair in arrays)):
            raise self.fault("wrote into the target's graphs, which later runs share; use batch.edited")

    def repeatable(self) -> None:
        advice = "Draw from run.streams or torch's generator, and keep no state between runs or in a prediction"
        if not self.same(self.first, self.finish(self.start(self.target, attempt=1)[0], every_epoch=False)):
            raise self.fault(f"gave other probabilities from the same seed. {advice}")

    def label_free(self) -> None:
        if not self.same(self.first, self.finish(self.start(specimens.relabelled(self.target))[0])):
            if not self.same(self.first, self.finish(self.start(self.target)[0])):
                raise SfgdaError("This cannot be told until the method is repeatable.")
            raise self.fault("gave other probabilities when the target's labels were shuffled")

    def nothing_in_reach(self) -> None:
        if found := leak(self.start(self.target)[0], self.source, self.target):
            raise self.fault(f"can reach {found}, through its source models or artefacts")

    def surviving(self, make: Callable[[], Labelled]) -> Callable[[], object]:
        return lambda: self.finish(self.start(make())[0], every_epoch=False)

    def of_one_class(self) -> Labelled:
        """The graphs to which the primary source model, or else the method, gives its commonest class."""
        classes = (self.started[2] or [self.first])[0].argmax(1).cpu().numpy()
        return subset(self.target, np.flatnonzero(classes == np.bincount(classes).argmax()))

    def same(self, first: Tensor, second: Tensor) -> bool:
        return torch.allclose(first, second, rtol=0, atol=TOLERANCE[self.device.type])

    def fault(self, what: str) -> SfgdaError:
        if self.stage.inputs and self.stage.inputs[-1].side == "target-labels":  # a reference row has no file
            return SfgdaError(f"{self.stage.name} {what}.")
        return compute.fault(self.stage, what)
