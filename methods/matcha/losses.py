"""Matcha's loss and the three that its paper compares with it, on a representation that the hop weights decide."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods.core.information import entropy
from sfgda.methods.core.loader import Loader
from sfgda.methods.matcha.hop_encoder import HopEncoder

EMPTY = 1e-12  # a class with less weight than this has no centroid


def scatter(centred: Tensor) -> Tensor:
    """The inner products of states × rows × width, state by state."""
    flat = centred.flatten(1)
    return flat @ flat.T


def between_scatter(centred: Tensor, p: Tensor) -> Tensor:
    """The same for their class centroids, weighted by the classes' sizes."""
    sizes = p.sum(0)
    return scatter((p * (sizes >= EMPTY) * sizes.clamp(min=EMPTY).rsqrt()).T @ centred)


class Afresh:
    """The target's representation Z, propagated anew after each update of the hop weights."""

    def __init__(self, model: HopEncoder, target: Loader) -> None:
        self.model, self.batches = model, list(target.prediction_batches(model))
        self.update()

    def update(self) -> None:
        self._z = torch.cat([self.model.embed(batch) for batch in self.batches])

    def embeddings(self) -> Tensor:
        return self._z.detach()

    def logits(self) -> Tensor:
        """Classes × rows, since a softmax along rows of two or three entries is slow."""
        return self.model.classifier(self._z).T

    def variances(self, p: Tensor) -> tuple[Tensor, Tensor]:
        """V_inter and V_total."""
        centred = (self._z - self._z.mean(0))[None]
        return between_scatter(centred, p)[0, 0], scatter(centred)[0, 0]


class Cached:
    """The same from states that are computed once. Both variances are quadratic forms in γ."""

    def __init__(self, model: HopEncoder, target: Loader) -> None:
        self.model = model
        with torch.no_grad():
            states = torch.cat([model.states(batch) for batch in target.prediction_batches(model)], 1)
            self._logits = (model.classifier.weight @ states.mT).contiguous()
            self._means = states.mean(1, keepdim=True)
            self._centred = states.sub_(self._means)
            self._total = scatter(self._centred)
        self.update()

    def update(self) -> None:
        self._gamma = self.model.gamma()

    @torch.no_grad()
    def embeddings(self) -> Tensor:
        return torch.tensordot(self._gamma, self._centred, 1) + torch.tensordot(self._gamma, self._means, 1)

    def logits(self) -> Tensor:
        mixed, bias = torch.tensordot(self._gamma, self._logits, 1), self.model.classifier.bias
        return mixed if bias is None else mixed + bias[:, None]

    def variances(self, p: Tensor) -> tuple[Tensor, Tensor]:
        gamma = self._gamma
        return gamma @ between_scatter(self._centred, p) @ gamma, gamma @ self._total @ gamma


Representation = Afresh | Cached


def pic(z: Representation, p: Tensor) -> Tensor:
    """The prediction-informed clustering loss V_intra / V_total. It is NaN where all rows coincide."""
    inter, total = z.variances(p)
    return 1 - inter / total


def difference(z: Representation, p: Tensor) -> Tensor:
    inter, total = z.variances(p)
    return (total - 2 * inter) / len(p)


def own_entropy(z: Representation, p: Tensor) -> Tensor:
    return entropy(z.logits().softmax(0).T).mean()


def pseudo_label(z: Representation, p: Tensor) -> Tensor:
    return F.nll_loss(z.logits().log_softmax(0).T, p.argmax(1))


LOSSES: dict[str, Callable[[Representation, Tensor], Tensor]] = {
    "pic": pic,
    "entropy": own_entropy,
    "pseudo_label": pseudo_label,
    "difference": difference,
}
