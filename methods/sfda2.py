"""SF(DA)²: Hwang et al., "Source-free Domain Adaptation Through the Lens of Data Augmentation", ICLR 2024.

Spectral neighbourhood clustering (SNC), implicit feature augmentation (IFA) and feature disentanglement (FD).
It augments no input. Departures: the protocol's optimiser and epochs, the repulsion is scaled to the authors' batch
of 64, and a class with no predicted member adds nothing to FD, where their code gives NaN. β is 1, not their 5 for
VisDA, for the reason given in aad.py.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, method, setting
from sfgda.methods.core.banks import Banks, class_means, members
from sfgda.methods.core.clustering import attract_and_disperse, decayed


class ClassCovariances:
    """The biased covariance of all the embeddings that have been predicted as each class."""

    def __init__(self, classes: int, width: int, device: torch.device) -> None:
        self.counts = torch.zeros(classes, device=device)
        self.means = torch.zeros(classes, width, device=device)
        self.covariances = torch.zeros(classes, width, width, device=device)

    def update(self, z: Tensor, predicted: Tensor) -> Tensor:
        """Take in a batch and its one-hot classes. The result has a gradient through this batch alone."""
        counts, means = predicted.sum(0), class_means(predicted, z)
        totals = (self.counts + counts).clamp(min=1)
        eta = (counts / totals)[:, None]
        centred, shift = z - predicted @ means, self.means - means
        # ηΣ_b and η(1 - η)δδᵀ in one product: δ is one more row of each class.
        rows = torch.cat([centred.expand(len(means), -1, -1), shift[:, None]], 1)
        weights = torch.cat([predicted.T / totals[:, None], eta * (1 - eta)], 1)
        covariances = torch.baddbmm((1 - eta[:, None]) * self.covariances, (rows * weights[:, :, None]).mT, rows)
        self.counts, self.means = self.counts + counts, self.means.lerp(means.detach(), eta)
        self.covariances = covariances.detach()
        return covariances


def augmentation_loss(logits: Tensor, predicted: Tensor, weight: Tensor, covariances: Tensor, spread: float) -> Tensor:
    """IFA: a bound on the loss over endless draws around each embedding, with its class's covariance × `spread`."""
    products = weight @ covariances @ weight.T
    own = products.diagonal(dim1=1, dim2=2)
    variances = own[:, :, None] + own[:, None] - 2 * products  # (w_k - w_c)ᵀ Σ (w_k - w_c), for each Σ
    margins = logits[:, None] - logits[:, :, None] + spread / 2 * torch.tensordot(predicted, variances, 1)
    return 2 * margins.logsumexp(2).sum(1).mean()


def disentanglement_loss(covariances: Tensor, predictions: Tensor) -> Tensor:
    """FD: the more two classes are confused, the more their covariances should differ in direction."""
    typical, directions = class_means(members(predictions), predictions), F.normalize(covariances.flatten(1), eps=1e-8)
    return -((typical @ typical.T) * (1 - directions @ directions.T)).triu(1).sum()


@method("sfda2", title="SF(DA)²", paper="Hwang et al., ICLR 2024")
class SFDA2(Method):
    k: int = setting(5, "Neighbours, by cosine", low=1)
    beta: float = setting(1, "The repulsion decays as (1 + 10 × progress)^-β", low=0)
    lambda_ifa: float = setting(1e-4, "Weight of implicit feature augmentation", low=0)
    lambda_fd: float = setting(10, "Weight of feature disentanglement", low=0)
    spread: float = setting(5, "The scale of the augmentation at the last step", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        banks, weight = Banks(run.source_predictions[0]), run.model.classifier.weight
        statistics = ClassCovariances(run.classes, weight.shape[1], run.device)

        def loss(batch: Batch) -> Tensor:
            z, logits = run.model.outputs(batch)
            p, predicted = logits.softmax(1), members(logits.detach())
            banks.store(batch.index, z, p)
            covariances = statistics.update(z, predicted)
            snc = attract_and_disperse(p, batch.index, banks, self.k, decayed(run.progress, self.beta), power=2)
            ifa = augmentation_loss(logits, predicted, weight, covariances, self.spread * run.progress)
            return snc + self.lambda_ifa * ifa + self.lambda_fd * disentanglement_loss(covariances, banks.predictions)

        return run.fine_tune(loss)
