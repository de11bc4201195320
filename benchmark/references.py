"""The two reference rows that use target labels. The harness computes them; no method can ask for what they use."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sfgda.methods import Loader, Shape, Source
from sfgda.methods.core.registry import ENTRIES, Entry
from sfgda.methods.encoders.gmt import GMT
from sfgda.methods.references import class_shares

FOLDS = 5


def majority(target: Source) -> dict[str, Tensor]:
    return {"probabilities": class_shares(target)["shares"].repeat(len(target.labels), 1)}


def cross_validated(target: Source) -> dict[str, Tensor]:
    """Each graph is predicted by a GMT trained, as a source model is, on the other stratified folds."""
    graphs, size = target.graphs, target.settings.model
    shuffled = target.streams.numpy("folds").permutation(len(graphs))
    by_class = shuffled[np.argsort(target.labels[shuffled], kind="stable")]
    probabilities = torch.empty(len(graphs), target.classes, device=graphs.device)
    for fold in range(min(FOLDS, len(graphs))):
        held_out = np.sort(by_class[fold::FOLDS])
        others = np.setdiff1d(by_class, held_out)
        with target.streams.initialising():
            model = GMT(Shape(graphs.graphs.width, size.width, size.layers, target.classes)).to(graphs.device)
        model.fit(
            replace(target, graphs=Loader(graphs.graphs.take(others), graphs.device), labels=target.labels[others])
        )
        probabilities[held_out] = graphs.predict(model, held_out).probabilities
    return {"probabilities": probabilities}


for _name, _title, _compute, _uses in (
    ("target_majority", "Target majority", majority, []),
    ("target_cv", "Target cross-validation", cross_validated, ["model", "source"]),
):
    _key = f"artefact:graph:{_name}"
    _facts = {"side": "target-labels", "about": "target labels", "uses": _uses, "models": False, "when": ""}
    ENTRIES[_key] = Entry(_compute, __name__, _facts | {"fields": []})
    _row = {"title": _title, "paper": "", "family": "target-labels", "needs": [_key], "wraps": False}
    ENTRIES[f"reference:graph:{_name}"] = Entry(None, __name__, _row | {"uses": [], "fields": {}, "profiles": {}})
