"""SFDA_LLN: Yi et al., "When Source-Free Domain Adaptation Meets Learning with Noisy Labels", ICLR 2023.

SHOT with early-learning regularisation, which holds each prediction near its own running average.
The base is that of the authors' Office-31 script, whose diversity term is doubled; β and λ are their generic defaults.
Departures: SHOT's, and the last epoch is reported, where their code reports the best on target labels.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Run, method, setting
from sfgda.methods.core.banks import interior
from sfgda.methods.core.information import information_loss
from sfgda.methods.shot import SHOT


def early_learning_loss(p: Tensor, rows: Tensor, averages: Tensor, beta: float) -> Tensor:
    """Move `averages[rows]` towards `p`, then reward agreement with them."""
    p = interior(p)
    targets = F.normalize(p.detach(), p=1).lerp(averages[rows], beta)
    averages.index_copy_(0, rows, targets)
    return (1 - (targets * p).sum(1)).log().mean()


@method("sfda_lln", title="SFDA_LLN", paper="Yi et al., ICLR 2023")
class SFDALLN(SHOT):
    beta: float = setting(0.7, "Momentum of the running averages", low=0, high=1)
    lambda_elr: float = setting(3, "Weight of the early-learning regulariser", low=0)
    diversity: float = setting(2, "Weight of the entropy of the mean prediction", low=0)

    def unsupervised_loss(self, run: Run) -> Callable[[Tensor, Tensor], Tensor]:
        averages = torch.zeros(len(run.target), run.classes, device=run.device)

        def loss(p: Tensor, rows: Tensor) -> Tensor:
            regulariser = early_learning_loss(p, rows, averages, self.beta)
            return information_loss(p, self.diversity) + self.lambda_elr * regulariser

        return loss
