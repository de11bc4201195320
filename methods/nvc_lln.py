"""NVC_LLN: Xu et al., "Unraveling the Mysteries of Label Noise in Source-Free Domain Adaptation", TPAMI 2025.

AaD on a smoothed prediction bank, consistency over two views and, in the second half, a noise-robust loss (GCE).
The settings are those of the authors' Office-Home example. Departures: the protocol's optimiser and epochs, views
that drop edges and mask nodes, a repulsion scaled to their batch of 64, and the last epoch in place of the best.
"""

import math
from collections.abc import Iterator

import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, method, setting
from sfgda.methods.core.banks import Banks, interior
from sfgda.methods.core.clustering import attract_and_disperse, view_loss
from sfgda.methods.core.information import entropy

VIEWS = 2


def certainty(p: Tensor) -> Tensor:
    return 1 - entropy(p) / math.log(p.shape[1])


def robust_loss(p: Tensor, q: float) -> Tensor:
    """Generalised cross-entropy against each row's own class, weighted by its certainty beside the batch's best."""
    weights = certainty(p.detach())
    return (weights / weights.max().clamp(min=1e-8) * (1 - p.max(1).values ** q) / q).mean()


@method("nvc_lln", title="NVC_LLN", paper="Xu et al., TPAMI 2025")
class NVCLLN(Method):
    k: int = setting(3, "Neighbours, by cosine", low=1)
    alpha: float = setting(1, "Weight of the repulsion, which does not decay", low=0)
    momentum: float = setting(0.8, "Momentum of the prediction bank", low=0, high=1)
    lambda_gce: float = setting(0.3, "Weight of the robust loss", low=0)
    q: float = setting(0.2, "Its exponent", low=1e-3, high=1)
    robust_from: float = setting(0.5, "The progress at which it starts", low=0, high=1)
    lambda_views: float = setting(0.1, "Weight of the consistency loss", low=0)
    augmentation: float = setting(0.1, "Share of edges dropped and of nodes masked", low=0, high=0.9)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model, banks, rng = run.model, Banks(run.source_predictions[0]), run.streams.numpy("augmentation")

        def loss(batch: Batch) -> Tensor:
            z, logits = model.outputs(batch)
            p, rows = logits.softmax(1), batch.index
            banks.store(rows, z, F.normalize(interior(p.detach()), p=1).lerp(banks.predictions[rows], self.momentum))
            total = attract_and_disperse(p, rows, banks, self.k, self.alpha)
            for _ in range(VIEWS):
                total = total + self.lambda_views / VIEWS * view_loss(model, batch, p, rng, self.augmentation)
            return total + self.lambda_gce * robust_loss(p, self.q) if run.progress >= self.robust_from else total

        return run.fine_tune(loss)
