"""GraphCTA: Zhang et al., "Collaborate to Adapt: Source-Free Graph Domain Adaptation via Bi-directional Adaptation",
WWW 2024.

Rounds of three model steps, two steps on feature offsets and one on edge deletions. The paper classifies the nodes
of one graph. Here the samples are graphs, a graph's neighbours are its nearest rows of the bank, and each has its own
budget. Other departures: the protocol's optimiser; a model step is an epoch of mini-batches, with negatives from the
batch; the banks start from the source model; the confident graphs are chosen once a round; and the prediction uses
the soft edge weights, so that a deletion weight near zero deletes nothing. The edits start at 0, not 1e-7, and the
offsets are added to the input features, also where those are one-hot.
"""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, method, setting
from sfgda.methods.core.banks import MomentumBanks, class_means, members
from sfgda.methods.core.committees import apart
from sfgda.methods.core.edits import Edits, Share
from sfgda.methods.core.information import entropy
from sfgda.methods.core.neighbours import nearest

MODEL_STEPS, OFFSET_STEPS = 3, 2  # in a round, which ends with one step on the deletions


def model_losses(z: Tensor, logits: Tensor, labels: Tensor, prototypes: Tensor, tau: float) -> tuple[Tensor, Tensor]:
    """Cross-entropy on one-hot `labels`, weighted by closeness to their prototypes; and the contrastive loss."""
    unit = F.normalize(z)
    similarity = unit @ F.normalize(prototypes).T
    weights = (similarity * labels).sum(1)
    weighted = (weights * F.cross_entropy(logits, labels, reduction="none")).sum()
    other_classes = similarity.masked_fill(labels > 0, -torch.inf)
    other_graphs = (unit @ unit.T).fill_diagonal_(-torch.inf)
    contrast = (torch.cat([other_classes, other_graphs], 1) / tau).logsumexp(1) - weights / tau
    return weighted / weights.detach().sum().clamp(min=1e-8), contrast.mean()


def confident(p: Tensor) -> Tensor:
    """The ⌊n_c e / 5⌋ graphs of lowest entropy in each class, where e is the share with less than the mean entropy."""
    entropies, order = entropy(p).sort(stable=True)
    classes = members(p)[order].long()
    quotas = classes.sum(0) * (entropies < entropies.mean()).sum() // (5 * len(p))
    chosen = (classes * (classes.cumsum(0) <= quotas)).any(1)
    return torch.empty_like(chosen).index_copy_(0, order, chosen)


def graph_loss(banks: MomentumBanks, k: int, lambda_bank: float) -> Share:
    """n times the loss on the edits, so that Adam's ε does not swamp one node's gradient in a large domain."""
    chosen = confident(banks.latest.probabilities)
    weights = chosen * (len(chosen) / chosen.sum().clamp(min=1))
    unlike = class_means(1 - members(banks.predictions), banks.embeddings)  # the mean row outside each class

    def share(rows: Tensor, z: Tensor, logits: Tensor) -> Tensor:
        labels = logits.argmax(1)
        near = banks.embeddings[nearest(z, banks.embeddings, k, rows)]
        away = unlike[labels] - near.sum(1) / max(near.shape[1], 1)
        return weights[rows] @ F.cross_entropy(logits, labels, reduction="none") + lambda_bank * (z * away).sum()

    return share


@method("graphcta", title="GraphCTA", paper="Zhang et al., WWW 2024")
class GraphCTA(Method):
    committee: str = setting("gmt", "Source encoders joined by +; each is adapted apart, and they are averaged")
    k: int = setting(5, "Neighbours in the bank", low=1)
    tau: float = setting(0.2, "Contrastive temperature", low=1e-3)
    lambda_contrast: float = setting(0.2, "The contrastive loss's share of the model's loss", low=0, high=1)
    lambda_bank: float = setting(0.1, "Weight of the bank terms in the loss on the edits", low=0)
    budget: float = setting(0.2, "The share of each graph's edges that may be deleted", low=0, high=1)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        return apart(run, self._adapt_one)

    def _adapt_one(self, run: Run) -> Iterator[Outcome]:
        model, banks, edits = run.model, MomentumBanks(run.source_predictions[0]), Edits(run.target, self.budget)
        optimiser, editor = run.optimiser(model.parameters()), run.optimiser([edits.offsets, edits.deletions])

        def loss(batch: Batch) -> Tensor:
            z, logits = model.outputs(edits.applied(batch))
            weighted, contrast = model_losses(z, logits, labels[batch.index], prototypes, self.tau)
            return weighted.lerp(contrast, self.lambda_contrast)

        for epoch in run.epochs:
            labels = banks.votes(self.k)
            prototypes = class_means(members(banks.latest.probabilities), banks.embeddings)
            run.train(model, optimiser, loss, epoch)
            banks.refresh(edits.predict(model))
            if (epoch + 1) % MODEL_STEPS and epoch != run.epochs[-1]:
                yield banks.latest
                continue
            share = graph_loss(banks, self.k, self.lambda_bank)
            for _ in range(OFFSET_STEPS):
                edits.step_offsets(editor, model, share)
            edits.step_deletions(editor, model, share)
            yield partial(edits.predict, model)
