"""Doing one stage: load its data and inputs, compute, and store the result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import cast

import torch

from sfgda.benchmark import compute, scoring
from sfgda.benchmark.catalog import Catalog
from sfgda.benchmark.machine import Meter, provenance
from sfgda.benchmark.plan import data_identity
from sfgda.benchmark.settings import data_settings
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import FORMAT, Record, Store
from sfgda.benchmark.tensors import Damaged, FileCheckpoint, Stored
from sfgda.methods import Loader, Prediction
from sfgda.tasks import cache
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.registry import Domain
from sfgda.tasks.settings import DataSettings


@dataclass
class _Resident:
    """A domain that stays loaded between stages. Methods are given its loader alone."""

    data: Labelled
    loader: Loader
    source_predictions: dict[str, Prediction] = field(default_factory=dict)


@lru_cache(maxsize=2)
def _resident(domain: Domain, settings: DataSettings, device: torch.device) -> _Resident:
    data = cache.load(domain, settings)
    return _Resident(data, Loader(data.graphs, device))


def execute(stage: Stage, store: Store, catalog: Catalog, device: torch.device) -> None:
    for key, code in stage.code.items():
        if catalog.entries.get(key, {}).get("code") != code:
            raise SfgdaError(
                f"The code of {key.rpartition(':')[2]} was edited after this work was planned. Start it again."
            )
    if data_identity(stage.domain, stage.settings) != stage.data:
        raise SfgdaError(f"The data of {stage.domain.id} changed after this work was planned. Start it again.")
    resident = _resident(stage.domain, data_settings(stage.settings), device)
    inputs = [_read(store, needed) for needed in stage.inputs]
    meter = Meter(device)
    if stage.is_run:
        store.write(_record(stage, catalog, resident, inputs, meter))
        return
    checkpoint = FileCheckpoint(store.checkpoint(stage.file))
    result = compute.shared(stage, resident.loader, resident.data, inputs, checkpoint)
    replace(result, info=result.info | meter.read() | {"stage": str(stage)}).write(store.tensors(stage.file))
    checkpoint.path.unlink(missing_ok=True)


def _read(store: Store, stage: Stage) -> Stored:
    path = store.tensors(stage.file)
    try:
        return Stored.read(path)
    except FileNotFoundError:
        raise SfgdaError(f"Its input is missing: the {stage}.") from None
    except Damaged:
        path.unlink(missing_ok=True)
        raise Damaged(f"{path}, the {stage}, was damaged. It is removed, and will be made again.") from None


def _record(stage: Stage, catalog: Catalog, resident: _Resident, inputs: Sequence[Stored], meter: Meter) -> Record:
    run = compute.new_run(stage, resident.loader, resident.data.classes, inputs, resident.source_predictions)
    unadapted = resident.source_predictions[inputs[0].info["hash"]] if run.models else None
    predictions = scoring.adapt(stage, run)
    cost = meter.read()
    shared = [stored.info for needed, stored in zip(stage.inputs, inputs) if needed.side != "source"]
    parts = [catalog.entries[key] for key in catalog.parts(stage.task.level, stage.name)]
    record = {
        "format": FORMAT,
        "key": stage.key,
        "task": stage.task.id,
        **{name: getattr(stage.task, name) for name in ("level", "group", "metric")},
        "method": stage.name,
        "title": " + ".join(part["title"] for part in parts),
        "family": parts[-1]["family"],
        **{name: getattr(stage, name) for name in ("variant", "settings", "seed", "profile", "code")},
        **scoring.scores(stage, resident.data, predictions, inputs, unadapted),
        "hypotheses": sum(needed.kind == "model" for needed in stage.inputs),
        "parameters": sum(run.optimised.values()) + sum(info.get("parameters", 0) for info in shared),
        "seconds": cost["seconds"],
        "shared_seconds": sum(info["seconds"] for info in shared),
        "peak_memory_mb": max(info["peak_memory_mb"] for info in [cost, *shared]),
        "provenance": provenance(meter.device),
    }
    return cast(Record, record)
