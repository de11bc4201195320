"""Tent (Wang et al., ICLR 2021): batch norm takes the target's statistics, and its scale and shift lower the entropy.

The statistics end up in the running buffers, so that the adapted model predicts in evaluation mode, whatever the batch.
"""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from sfgda.methods import Batch, Encoder, Outcome, Run, method, setting
from sfgda.methods.core.information import entropy
from sfgda.methods.core.steps import descend
from sfgda.methods.matcha.bases import GraphMethod, NodeMethod, backbone
from sfgda.methods.matcha.network import Network, whole
from sfgda.tasks.errors import SfgdaError

PAPER = "Wang et al., ICLR 2021"


def open_norms(model: Encoder) -> nn.ModuleList:
    """Freeze all but the batch norms, and put them alone in training mode."""
    norms = nn.ModuleList(module for module in model.modules() if isinstance(module, nn.BatchNorm1d))
    if not norms:
        raise SfgdaError(f"Tent adapts batch norm, and {type(model).__name__} has none.")
    model.eval().requires_grad_(False)
    return norms.train().requires_grad_()


def averaging(norms: nn.ModuleList, batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches, with momenta that leave the running statistics at the mean of theirs."""
    seen = 0
    for batch in batches:
        seen += len(batch)
        for norm in norms:
            norm.momentum = len(batch) / seen  # type: ignore[assignment]
        yield batch


def uncertainty(logits: Tensor) -> Tensor:
    return entropy(logits.softmax(1)).mean()


@method("tent", title="Tent", paper=PAPER, level="node", profiles={"smoke": {"steps": 2}})
class NodeTent(NodeMethod):
    rate: float = setting(0.1, "SGD's learning rate", low=0)
    steps: int = setting(10, "Steps, each on the whole graph", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model, batch = backbone(run), whole(run.target)
        norms = open_norms(model)
        projected, propagate = model.project(batch), Network.of(batch).propagate
        optimiser = torch.optim.SGD(norms.parameters(), self.rate)
        descend(
            optimiser, lambda _: uncertainty(model.classify(model.activate(projected), propagate)), [batch] * self.steps
        )
        with torch.no_grad():
            variance, model.norm.running_mean[:] = torch.var_mean(projected, 0, correction=0)
            model.norm.running_var[:] = variance
        yield run.prediction(model.eval())


@method("tent", title="Tent", paper=PAPER)
class GraphTent(GraphMethod):
    def adapt(self, run: Run) -> Iterator[Outcome]:
        norms = open_norms(run.model)
        optimiser = run.optimiser(norms.parameters())
        for epoch in run.epochs:
            batches = averaging(norms, run.batches(epoch, run.model))
            descend(optimiser, lambda batch: uncertainty(run.model(batch)), batches)
            yield run.prediction(run.model)
