"""Giving a committee to a method that adapts one model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch

from sfgda.methods.core.run import Outcome, Run, resolve


def apart(run: Run, adapt_one: Callable[[Run], Iterator[Outcome]]) -> Iterator[Outcome]:
    """Adapt each member alone, with random streams of its own, and average their probabilities."""
    members = [
        adapt_one(replace(run, models=[model], source_predictions=[vote], streams=replace(run.streams, member=place)))
        for place, (model, vote) in enumerate(zip(run.models, run.source_predictions))
    ]
    for outcomes in zip(*members):
        yield outcomes[0] if len(outcomes) == 1 else partial(_mean, outcomes)


def _mean(outcomes: Sequence[Outcome]) -> torch.Tensor:
    return torch.stack([resolve(outcome).probabilities for outcome in outcomes]).mean(0)
