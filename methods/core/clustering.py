"""AaD's loss, which SF(DA)², NVC_LLN and UCon-SFDA build on, and their consistency under augmentation."""

import numpy as np
from torch import Tensor

from sfgda.methods.core.augment import augment
from sfgda.methods.core.banks import Banks
from sfgda.methods.core.batch import Batch
from sfgda.methods.core.encoder import Encoder
from sfgda.methods.core.information import cross_entropy, smoothed
from sfgda.methods.core.norms import norm_momentum

COMPANIONS = 63  # in the authors' batches of 64, for which the repulsion's weight was chosen


def repulsion(p: Tensor, power: int = 1) -> Tensor:
    """The mean over i of Σ_{j≠i} (p_i·p_j)^power, scaled to a batch of 64."""
    return (p @ p.T).triu(1).pow(power).sum() * (2 * COMPANIONS / (len(p) * max(len(p) - 1, 1)))


def decayed(progress: float, beta: float) -> float:
    return (1 + 10 * progress) ** -beta


def attract_and_disperse(p: Tensor, rows: Tensor, banks: Banks, k: int, alpha: float, power: int = 1) -> Tensor:
    """Draw each prediction towards those of its k neighbours in the banks, and away from the rest of the batch."""
    attraction = (p * banks.predictions[banks.neighbours(rows, k)].sum(1)).sum(1).mean()
    return alpha * repulsion(p, power) - attraction


def view_loss(model: Encoder, batch: Batch, p: Tensor, rng: np.random.Generator, rate: float) -> Tensor:
    """The cross-entropy of one augmented view against the smoothed predictions `p` on the batch itself."""
    with norm_momentum(model, 0):  # prediction is on whole graphs, so views must not set the statistics
        view = model(augment(batch, rng, rate, rate)).softmax(1)
    return cross_entropy(smoothed(p.detach()), view).mean()
