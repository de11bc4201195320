"""What each kind of stage computes, given its graphs and its inputs. Nothing here touches a file."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import torch

from sfgda.benchmark.stage import Stage
from sfgda.benchmark.tensors import Stored
from sfgda.methods import Encoder, Loader, Outcome, Prediction, Run, Shape, Source
from sfgda.methods.core.registry import ENTRIES, Entry
from sfgda.methods.core.run import resolve
from sfgda.methods.core.settings import Settings, within
from sfgda.methods.core.source import Checkpoint
from sfgda.methods.core.streams import Streams
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Labelled


def shared(
    stage: Stage, graphs: Loader, data: Labelled, inputs: Sequence[Stored], checkpoint: Checkpoint | None = None
) -> Stored:
    """A source model or an artefact. `graphs` loads `data`, whose labels a target-side artefact is not given."""
    if stage.side == "target":
        return target_artefact(stage, new_run(stage, graphs, data.classes, inputs))
    settings, streams = Settings(stage.settings), Streams(stage.seed, stage.member)
    source = Source(graphs, data.labels, data.classes, stage.task.metric, settings, streams)
    if stage.kind == "artefact":
        models = _models(stage, inputs, graphs.device)
        streams.seed_torch(stage.name)
        return Stored.of(_entry("artefact", stage).implementation(replace(source, models=models), **_arguments(stage)))
    size = settings.model if stage.task.level == "graph" else settings.node
    shape = Shape(data.graphs.width, size.width, size.layers, data.classes)
    with streams.initialising():
        model = _entry("encoder", stage).implementation(shape).to(graphs.device)
    streams.seed_torch("dropout")
    validation = model.fit(replace(source, checkpoint=checkpoint))
    return Stored.of(model.state_dict(), shape=asdict(shape), validation=validation)


def target_artefact(stage: Stage, run: Run) -> Stored:
    run.streams.seed_torch(stage.name)
    tensors = _entry("artefact", stage).implementation(run, **_arguments(stage))
    return Stored.of(tensors, parameters=sum(run.optimised.values()))


def new_run(
    stage: Stage, target: Loader, classes: int, inputs: Sequence[Stored], known: dict[str, Prediction] | None = None
) -> Run:
    """What a method or a target-side artefact is given. `known` keeps source predictions on this target, by weights."""
    known = {} if known is None else known
    for needed, stored in zip(stage.inputs, inputs):
        if needed.kind == "model":
            _require_fit(Shape(**stored.info["shape"]), target.graphs.width, classes)
    run = Run(target, classes, Settings(stage.settings), Streams(stage.seed), _models(stage, inputs, target.device))
    for model, stored in zip(run.models, inputs):
        if stored.info["hash"] not in known:
            known[stored.info["hash"]] = replace(target.predict(model), model=None)
        frozen = known[stored.info["hash"]]
        assert frozen.embeddings is not None
        run.source_predictions.append(Prediction(frozen.probabilities.clone(), frozen.embeddings.clone(), model=model))
    for needed, stored in zip(stage.inputs, inputs):
        if needed.kind == "artefact":
            run.artefacts[needed.name] = {name: t.to(target.device, copy=True) for name, t in stored.tensors.items()}
    return run


def outcomes(stage: Stage, run: Run) -> Iterator[Outcome]:
    """What the stage's method yields, one for each epoch."""
    if stage.name in run.artefacts and stage.inputs[-1].side == "target-labels":
        return iter([run.artefacts[stage.name]["probabilities"]])
    *bases, method = (
        _entry("method", stage, name).implementation(**within(name, stage.settings)) for name in stage.name.split("+")
    )
    run.streams.seed_torch("dropout")
    yielded = method.adapt(run, *bases)
    if not isinstance(yielded, Iterator):
        raise fault(stage, "must yield its predictions, not return them")
    return yielded


def checked(stage: Stage, run: Run, outcome: Outcome) -> Prediction:
    """The prediction, once it is known to be one row of probabilities per graph."""
    with torch.no_grad():
        prediction = resolve(outcome)
    found = prediction.probabilities
    rows = len(run.target) if stage.task.level == "graph" else len(run.target.graphs.codes)
    if not isinstance(found, torch.Tensor) or found.shape != (rows, run.classes):
        given = f"shape {tuple(found.shape)}" if isinstance(found, torch.Tensor) else f"a {type(found).__name__}"
        raise fault(stage, f"yielded {given}; it must yield a tensor of shape ({rows}, {run.classes})")
    if not found.isfinite().all():
        raise fault(stage, "yielded NaN or infinite probabilities")
    if found.min() < 0 or (found.sum(1) - 1).abs().max() > 1e-3:
        raise fault(stage, "yielded rows that are not probabilities; logits need a softmax")
    return replace(prediction, probabilities=found.detach().clone())


def fault(stage: Stage, what: str) -> SfgdaError:
    base = stage.name.split("+")[0]
    return SfgdaError(f"The method {stage.name} ({_entry('method', stage, base).file}) {what}.")


def _require_fit(shape: Shape, features: int, classes: int) -> None:
    if (shape.features, shape.classes) != (features, classes):
        raise SfgdaError(
            f"The source has {shape.features} features per node and {shape.classes} classes, "
            f"but the target has {features} and {classes}."
        )


def _models(stage: Stage, inputs: Sequence[Stored], device: torch.device) -> list[Encoder]:
    """Fresh copies, in evaluation mode. They are the first of a stage's inputs."""
    models = []
    for needed, stored in zip(stage.inputs, inputs):
        if needed.kind == "model":
            model = _entry("encoder", needed).implementation(Shape(**stored.info["shape"]))
            model.load_state_dict(stored.tensors)
            models.append(model.to(device).eval())
    return models


def _entry(kind: str, stage: Stage, name: str = "") -> Entry:
    return ENTRIES[f"{kind}:{stage.task.level}:{name or stage.name}"]


def _arguments(stage: Stage) -> dict:
    return within("artefact", stage.settings)
