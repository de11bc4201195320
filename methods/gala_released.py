"""What GALA's released code does (Luo et al., TPAMI 2024), which is less than the paper, and gala.py, describe.

The source model labels its more confident half of the target once. There is no diffusion, and the jigsaw returns its
inputs, so consistency is between two passes over the same graphs: it is zero for an encoder without dropout.
Departure: the optimiser, batch size and epochs are the protocol's.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, method, setting
from sfgda.methods.core.committees import apart
from sfgda.methods.core.losses import masked_mean


@method("gala_released", title="GALA (released code)", paper="Luo et al., TPAMI 2024")
class ReleasedGALA(Method):
    share: float = setting(0.5, "The share of the target that is labelled", low=0, high=1)
    label_weight: float = setting(0.01, "Weight of the cross-entropy", low=0)
    consistency_weight: float = setting(0.1, "Weight of the divergence between two passes", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        return apart(run, self._adapt_one)

    def _adapt_one(self, run: Run) -> Iterator[Outcome]:
        model, optimiser = run.model, run.optimiser(run.model.parameters())
        top, label = run.source_predictions[0].probabilities.max(1)
        confident = torch.zeros_like(top, dtype=torch.bool)
        confident[top.argsort(descending=True, stable=True)[: int(self.share * len(top))]] = True

        def loss(batch: Batch) -> Tensor:
            first, second = (model(batch).log_softmax(1) for _ in range(2))
            supervised = masked_mean(F.nll_loss(first, label[batch.index], reduction="none"), confident[batch.index])
            drift = F.kl_div(second, first, reduction="batchmean", log_target=True)
            return self.label_weight * supervised + self.consistency_weight * drift

        for epoch in run.epochs:
            run.train(model, optimiser, loss, epoch)
            yield run.prediction(model, masks={"confident": confident}, pseudo_labels=label)
