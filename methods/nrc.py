"""NRC: Yang et al., "Exploiting the Intrinsic Neighborhood Structure for Source-free Domain Adaptation", NeurIPS 2021.

Each prediction is drawn towards its neighbours', most of all the reciprocal ones, and towards their neighbours'.
K and M are the authors' for VisDA. Departures: the protocol's optimiser and epochs, and reciprocal neighbours do get
the paper's weight of 1, which the VisDA script overwrites.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, method, setting
from sfgda.methods.core.banks import Banks
from sfgda.methods.core.information import entropy

WEAK = 0.1  # the affinity of a neighbour that is not reciprocal, and of a neighbour's neighbour


def neighbourhood_loss(p: Tensor, rows: Tensor, banks: Banks, k: int, m: int) -> Tensor:
    near = banks.neighbours(rows, k)
    # Repeats and the graph itself stay among the expanded neighbours; the latter is the paper's self-regularisation.
    expanded = banks.neighbours(near.flatten(), m).unflatten(0, near.shape)
    affinity = torch.where((expanded == rows[:, None, None]).any(2, keepdim=True), 1, WEAK)
    targets = affinity * banks.predictions[near] + WEAK * banks.predictions[expanded].sum(2)
    return -(p * targets.sum(1)).sum(1).mean() - entropy(p.mean(0))


@method("nrc", title="NRC", paper="Yang et al., NeurIPS 2021")
class NRC(Method):
    k: int = setting(5, "Neighbours, by cosine", low=1)
    m: int = setting(5, "Neighbours of each neighbour", low=1)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        banks = Banks(run.source_predictions[0])

        def loss(batch: Batch) -> Tensor:
            z, logits = run.model.outputs(batch)
            p = logits.softmax(1)
            banks.store(batch.index, z, p)
            return neighbourhood_loss(p, batch.index, banks, self.k, self.m)

        return run.fine_tune(loss)
