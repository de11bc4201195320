"""Running a method to its end and scoring what it yields. Only here do predictions meet target labels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sfgda.benchmark.compute import checked, fault, outcomes
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import MaskCounts
from sfgda.benchmark.tensors import Stored
from sfgda.methods import Prediction, Run
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.scores import score

SCORED_EPOCHS = {2, 5, 10, 20, 35, 50, 100, 200}  # and the last


def adapt(stage: Stage, run: Run) -> dict[int, Prediction]:
    """The predictions to score, by epoch. Only the last keeps its embeddings and masks."""
    kept: dict[int, Prediction] = {}
    epoch = 0
    for epoch, outcome in enumerate(outcomes(stage, run), 1):
        if epoch in SCORED_EPOCHS:
            kept = _probabilities_alone(kept) | {epoch: checked(stage, run, outcome)}
    if not epoch:
        raise fault(stage, "yielded no prediction")
    return kept if epoch in kept else _probabilities_alone(kept) | {epoch: checked(stage, run, outcome)}


def scores(
    stage: Stage,
    data: Labelled,
    predictions: dict[int, Prediction],
    inputs: Sequence[Stored],
    unadapted: Prediction | None,
) -> dict[str, Any]:
    """The fields of a record that need labels."""
    scored = data.labels >= 0
    labels = data.labels[scored]

    def rows(tensor: Any) -> np.ndarray:
        return tensor.detach().cpu().numpy()[scored]

    trajectory = [(epoch, score(stage.task.metric, labels, rows(p.probabilities))) for epoch, p in predictions.items()]
    epochs, last_score = trajectory[-1]
    if math.isnan(last_score):
        raise SfgdaError(f"ROC-AUC needs both classes, and {stage.task.target.id} has one.")
    last = predictions[epochs]
    predicted = rows(last.probabilities).argmax(1)
    given = predicted if last.pseudo_labels is None else rows(last.pseudo_labels)
    confusion = np.bincount(labels * data.classes + predicted, minlength=data.classes**2)
    fields: dict[str, Any] = {
        "score": last_score,
        "epochs": epochs,
        "trajectory": trajectory,
        "confusion": confusion.reshape(data.classes, -1).tolist(),
        "masks": {name: _counts(given, labels, rows(mask), data.classes) for name, mask in last.masks.items()},
        "changed": None,
        "source": None,
    }
    before = None if unadapted is None else rows(unadapted.probabilities)
    if before is not None:
        fields["changed"] = float(np.mean(before.argmax(1) != predicted))
        fields["source"] = {
            "encoder": stage.inputs[0].name,
            "hash": inputs[0].info["hash"],
            "validation": inputs[0].info["validation"],
            "target": score(stage.task.metric, labels, before),
        }
    if stage.settings["record.points"] and stage.task.level == "graph":
        from sfgda.benchmark.reporting.points import points

        embeddings = None if last.embeddings is None else rows(last.embeddings)
        fields["points"] = points(data.graphs, labels, rows(last.probabilities), embeddings, before)
    return fields


def _probabilities_alone(predictions: dict[int, Prediction]) -> dict[int, Prediction]:
    return {epoch: Prediction(prediction.probabilities) for epoch, prediction in predictions.items()}


def _counts(given: np.ndarray, labels: np.ndarray, mask: np.ndarray, classes: int) -> MaskCounts:
    return {
        "selected": np.bincount(given[mask], minlength=classes).tolist(),
        "correct": np.bincount(given[mask & (given == labels)], minlength=classes).tolist(),
    }
