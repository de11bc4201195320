"""What a method is, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.encoder import Encoder
from sfgda.methods.core.loader import Loader, Prediction, steps_per_epoch
from sfgda.methods.core.settings import Settings, limited_epochs
from sfgda.methods.core.steps import adam, descend
from sfgda.methods.core.streams import Streams
from sfgda.tasks.settings import setting

# Class probabilities for every target graph. A function is called only if that epoch is scored, before the next starts.
Outcome = Tensor | Prediction | Callable[[], Tensor | Prediction]


@dataclass(eq=False)
class Run:
    """Released source models and unlabelled target graphs. Nothing here leads to a target label or a source graph."""

    target: Loader
    classes: int
    settings: Settings
    streams: Streams
    models: list[Encoder] = field(default_factory=list)  # this run's own copies, the primary first
    source_predictions: list[Prediction] = field(default_factory=list)  # theirs on the target, unadapted
    artefacts: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    optimised: dict[int, int] = field(default_factory=dict)  # the size of each tensor given to `optimiser`
    step: int = 0  # within the schedule of `epochs`

    @property
    def model(self) -> Encoder:
        return self.models[0]

    @property
    def device(self) -> torch.device:
        return self.target.device

    @property
    def steps_per_epoch(self) -> int:
        return steps_per_epoch(len(self.target), self.settings.adapt.batch)

    @property
    def epochs(self) -> range:
        """The adaptation epochs, the same for every method."""
        return range(limited_epochs(self.settings.adapt.epochs, self.settings.adapt.steps, self.steps_per_epoch))

    @property
    def progress(self) -> float:
        """The current step over all steps."""
        return min(self.step / max(len(self.epochs) * self.steps_per_epoch, 1), 1)

    def optimiser(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        """The protocol's Adam."""
        optimiser = adam(parameters, self.settings.adapt.rate, self.settings.adapt.decay)
        self.optimised |= {id(tensor): tensor.numel() for tensor in optimiser.param_groups[0]["params"]}
        return optimiser

    def batches(self, epoch: int, model: Encoder | None = None, stream: str = "order") -> Iterator[Batch]:
        """One pass over the target, in an order that depends on the seed and the epoch alone."""
        order = self.streams.numpy(stream, epoch).permutation(len(self.target))
        loads = None if model is None else model.loads(self.target)
        self.step = epoch * self.steps_per_epoch
        for batch in self.target.training_batches(order, self.settings.adapt.batch, loads):
            self.step += 1
            yield batch

    def train(
        self, model: Encoder, optimiser: torch.optim.Optimizer, loss: Callable[[Batch], Tensor], epoch: int
    ) -> None:
        """One epoch of steps on `loss`, in training mode."""
        self.streams.seed_torch("dropout", epoch)
        model.train()
        descend(optimiser, loss, self.batches(epoch, model))

    def prediction(self, model: Encoder, **extras: Any) -> Callable[[], Prediction]:
        """What to yield after an epoch: the model's prediction, with any other fields of a Prediction."""
        return lambda: replace(self.target.predict(model), **extras)

    def fine_tune(self, loss: Callable[[Batch], Tensor]) -> Iterator[Outcome]:
        """The whole adaptation loop, for a method that is a loss on the primary model."""
        optimiser = self.optimiser(self.model.parameters())
        for epoch in self.epochs:
            self.train(self.model, optimiser, loss, epoch)
            yield self.prediction(self.model)


def resolve(outcome: Outcome) -> Prediction:
    value = outcome() if callable(outcome) else outcome
    return value if isinstance(value, Prediction) else Prediction(value)


@dataclass
class Method:
    """A method's fields are its settings."""

    committee: str = setting("gmt", "Source encoders joined by +, the primary first; a repeat is another seed")

    def adapt(self, run: Run) -> Iterator[Outcome]:
        """Yield a prediction after each epoch. The last one is the result."""
        raise NotImplementedError


class SourceOnly(Method):
    """The mean prediction of the source models, unadapted."""

    def adapt(self, run: Run) -> Iterator[Outcome]:
        votes = run.source_predictions
        yield votes[0] if len(votes) == 1 else torch.stack([vote.probabilities for vote in votes]).mean(0)
