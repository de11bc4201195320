"""Training on the labelled source domain."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.loader import Loader, evaluate, steps_per_epoch
from sfgda.methods.core.settings import Settings, limited_epochs
from sfgda.methods.core.steps import adam, descend
from sfgda.methods.core.streams import Streams
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.scores import score

if TYPE_CHECKING:
    from sfgda.methods.core.encoder import Encoder


class Checkpoint(Protocol):
    """Where training keeps its state, every `seconds`."""

    @property
    def seconds(self) -> float: ...

    def load(self) -> dict[str, Tensor] | None: ...

    def save(self, state: dict[str, Tensor]) -> None: ...


@dataclass(frozen=True, eq=False)
class Source:
    """What encoders and source-side artefacts are given. No method sees it."""

    graphs: Loader
    labels: np.ndarray
    classes: int
    metric: str
    settings: Settings
    streams: Streams
    models: list[Encoder] = field(default_factory=list)  # for an artefact that asks for the committee
    checkpoint: Checkpoint | None = None

    @cached_property
    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """Training and validation ids, stratified. A class with one graph keeps it for training."""
        order = self.streams.numpy("split").permutation(len(self.labels))
        held_out = np.zeros(len(order), bool)
        for label in range(self.classes):
            members = order[self.labels[order] == label]
            if len(members) > 1:
                held_out[members[: max(1, round(self.settings.source.validation * len(members)))]] = True
        if not held_out.any():
            raise SfgdaError("The source needs two graphs of some class: one to train on and one to validate.")
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def validation_score(self, probabilities: np.ndarray) -> float | None:
        value = score(self.metric, self.labels[self.split[1]], probabilities)
        return None if math.isnan(value) else value


def train(model: Encoder, source: Source) -> float | None:
    """Cross-entropy with Adam. The model is left at the epoch with the lowest validation loss."""
    settings, graphs = source.settings.source, source.graphs
    training, validation = source.split
    labels = torch.from_numpy(source.labels).to(graphs.device)
    state = _State(model, adam(model.parameters(), settings.rate, settings.decay))
    if source.checkpoint and (saved := source.checkpoint.load()):
        state.restore(saved)
    saved_at = time.monotonic()

    def loss(batch: Batch) -> Tensor:
        return F.cross_entropy(model(batch), labels[batch.index])

    epochs = limited_epochs(settings.epochs, settings.steps, steps_per_epoch(len(training), settings.batch))
    while state.epoch < min(epochs, state.best_epoch + settings.patience):
        source.streams.seed_torch("dropout", state.epoch)
        order = source.streams.numpy("source order", state.epoch).permutation(training)
        model.train()
        descend(state.optimiser, loss, graphs.training_batches(order, settings.batch, model.loads(graphs)))
        logits = evaluate(model, graphs.prediction_batches(model, validation))[1]
        state.end_epoch(F.cross_entropy(logits, labels[validation]).item())
        if source.checkpoint and time.monotonic() - saved_at >= source.checkpoint.seconds:
            source.checkpoint.save(state.tensors())
            saved_at = time.monotonic()
    if not state.best:
        raise SfgdaError("Source training diverged: no epoch had a finite validation loss. Lower source.rate.")
    model.load_state_dict(state.best)
    return source.validation_score(graphs.predict(model, validation).probabilities.cpu().numpy())


@dataclass
class _State:
    """Everything that the next epoch depends on, since each epoch has random streams of its own."""

    model: Encoder
    optimiser: torch.optim.Optimizer
    epoch: int = 0
    best_epoch: int = 0
    best_loss: float = math.inf
    best: dict[str, Tensor] = field(default_factory=dict)

    def end_epoch(self, loss: float) -> None:
        self.epoch += 1
        if loss < self.best_loss:
            self.best_epoch, self.best_loss = self.epoch, loss
            self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}

    def tensors(self) -> dict[str, Tensor]:
        counters = {"all": torch.tensor([self.epoch, self.best_epoch, self.best_loss], dtype=torch.float64)}
        groups = {"counters": counters, "model": self.model.state_dict(), "best": self.best}
        groups |= self.optimiser.state_dict()["state"]
        return {f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = tensor
        epoch, best_epoch, self.best_loss = groups.pop("counters")["all"].tolist()
        self.epoch, self.best_epoch, self.best = int(epoch), int(best_epoch), groups.pop("best", {})
        self.model.load_state_dict(groups.pop("model"))
        moments = {int(parameter): state for parameter, state in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
