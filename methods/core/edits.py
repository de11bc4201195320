"""Learned edits of a whole domain: an offset for each node's features, and a deletion weight for each edge."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.budget import project
from sfgda.methods.core.encoder import Encoder
from sfgda.methods.core.loader import Loader, Prediction, evaluate
from sfgda.methods.core.operator import upload
from sfgda.tasks.graphs import Graphs, spans

# The part of a loss that belongs to one batch, from its graph ids, embeddings and logits.
Share = Callable[[Tensor, Tensor, Tensor], Tensor]


def reversed_entries(graphs: Graphs) -> np.ndarray:
    """For each entry of `neighbours`, the entry of the same edge in the other direction."""
    entries = (np.arange(len(graphs.neighbours)), graphs.neighbours, graphs.edge_ptr)
    return sparse.csr_array(entries, shape=(len(graphs.codes),) * 2).tocsc().data


class Edits:
    """The model sees X + ΔX, with edge weights 1 - δ. Both directions of an edge hold the same δ."""

    def __init__(self, target: Loader, budget: float) -> None:
        self.target, self.budget, graphs = target, budget, target.graphs
        self.offsets = torch.zeros(len(graphs.codes), graphs.width, device=target.device, requires_grad=True)
        self.deletions = torch.zeros(len(graphs.neighbours), device=target.device, requires_grad=True)
        self._first_entries = graphs.edge_ptr[graphs.node_ptr]
        self._is_blank = True  # until then, batches can stay on the compressed path

    def applied(self, batch: Batch) -> Batch:
        return batch if self._is_blank else batch.edited(*self._inputs(batch)[0])

    def predict(self, model: Encoder) -> Prediction:
        embeddings, logits = evaluate(model, map(self.applied, self.target.prediction_batches(model)))
        return Prediction(logits.softmax(1), embeddings)

    def step_offsets(self, optimiser: torch.optim.Optimizer, model: Encoder, share: Share) -> None:
        self.offsets.grad = self._gradient(0, model, share)
        self._step(optimiser)

    def step_deletions(self, optimiser: torch.optim.Optimizer, model: Encoder, share: Share) -> None:
        one_way = self._gradient(1, model, share)
        self.deletions.grad = one_way + one_way[self._reversed]
        self._step(optimiser)
        counts = np.diff(self._first_entries)
        budgets = upload(self.budget * counts, self.target.device, self.deletions.dtype)
        owners = upload(np.repeat(np.arange(len(counts)), counts), self.target.device)
        self.deletions.data = project(self.deletions, budgets, owners)

    def _step(self, optimiser: torch.optim.Optimizer) -> None:
        optimiser.step()
        optimiser.zero_grad()
        self._is_blank = False

    @cached_property
    def _reversed(self) -> Tensor:
        return upload(self.target.derived(reversed_entries), self.target.device)

    def _inputs(self, batch: Batch) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
        """The batch's features and edge weights, and the rows of the edits that they come from."""
        pointers = self.target.graphs.node_ptr, self._first_entries
        nodes, entries = (upload(spans(pointer, batch.ids)[0], batch.device) for pointer in pointers)
        offsets, deletions = self.offsets.data.index_select(0, nodes), self.deletions.data.index_select(0, entries)
        return (batch.x + offsets, 1 - deletions), (nodes, entries)

    def _gradient(self, which: int, model: Encoder, share: Share) -> Tensor:
        """For the offsets (0) or the deletions (1). In evaluation mode graphs do not interact, so batches add up to
        the full-batch gradient."""
        gradient = torch.zeros_like((self.offsets, self.deletions)[which])
        trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
        model.eval().requires_grad_(False)
        for batch in self.target.prediction_batches(model):
            inputs, rows = self._inputs(batch)
            inputs[which].requires_grad_()
            loss = share(batch.index, *model.outputs(batch.edited(*inputs)))
            if loss.requires_grad:  # an encoder may ignore edge weights
                gradient.index_copy_(0, rows[which], torch.autograd.grad(loss, inputs[which])[0])
        for parameter in trainable:
            parameter.requires_grad_()
        return gradient.neg_() if which else gradient
