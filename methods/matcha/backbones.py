"""Node classifiers with hop weights: H₀ = ReLU(BN(XW₁ᵀ + b₁)), some rounds of propagation, and a linear classifier.

GPRGNN is Matcha's own, and propagates before the classifier. Its authors name the other three and have not released
them, so their hop weights are our choice.
"""

import math
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.encoder import Shape
from sfgda.methods.core.layers import Linear, Norm, linear
from sfgda.methods.core.operator import upload
from sfgda.methods.core.registry import encoder
from sfgda.methods.core.source import Source
from sfgda.methods.core.steps import adam, descend
from sfgda.methods.matcha.hop_encoder import HopEncoder
from sfgda.methods.matcha.network import Network, Propagate, thinned, whole
from sfgda.tasks.errors import SfgdaError


class Backbone(HopEncoder):
    """Its stages are apart, so that a base method repeats only those that it changes."""

    def __init__(self, shape: Shape, hop_weights: Tensor) -> None:
        super().__init__(shape)
        self.entry, self.norm = nn.Linear(shape.features, shape.width), Norm(shape.width)
        self.classifier = nn.Linear(shape.width, shape.classes, bias=False)
        self.hop_weights = nn.Parameter(hop_weights)

    def project(self, batch: Batch) -> Tensor:
        """XW₁ᵀ + b₁, in training with dropout 0.5 on X."""
        if batch.node_features is not None:
            return linear(F.dropout(batch.node_features, 0.5, self.training), self.entry.weight, self.entry.bias)
        return Network.of(batch).product(self.entry.weight, dropout=self.training) + self.entry.bias

    def activate(self, projected: Tensor) -> Tensor:
        """H₀, in training with dropout 0.5 twice over, as in Matcha's code."""
        h = self.norm(projected).relu()
        return 4 * thinned(thinned(h)) if self.training else h

    def layers(self, h: Tensor, propagate: Propagate) -> list[Tensor]:
        """H₀ … H_K."""
        raise NotImplementedError

    def represent(self, h: Tensor, propagate: Propagate) -> Tensor:
        """Z, from H₀."""
        return torch.tensordot(self.gamma(), torch.stack(self.layers(h, propagate)), 1)

    def classify(self, h: Tensor, propagate: Propagate) -> Tensor:
        """The logits, from H₀."""
        return self.classifier(self.represent(h, propagate))

    def states(self, batch: Batch) -> Tensor:
        return torch.stack(self.layers(*self._start(batch)))

    def embed(self, batch: Batch) -> Tensor:
        return self.represent(*self._start(batch))

    def forward(self, batch: Batch) -> Tensor:
        return self.classify(*self._start(batch))

    def fit(self, source: Source) -> None:
        """Full-batch cross-entropy on the labelled nodes. The last epoch is kept, so there is no validation score."""
        if source.labels.max() < 0:
            raise SfgdaError("The source has no labelled node.")
        settings, labels = source.settings.node, upload(source.labels, source.graphs.device)
        self.train()
        descend(
            adam(self.parameters(), settings.rate, settings.decay),
            lambda batch: F.cross_entropy(self(batch), labels, ignore_index=-1),
            [whole(source.graphs)] * settings.epochs,
        )
        if not all(tensor.isfinite().all() for tensor in self.state_dict().values()):
            raise SfgdaError("Source training diverged. Lower node.rate.")

    def _start(self, batch: Batch) -> tuple[Tensor, Propagate]:
        network, weights = Network.of(batch), batch.edge_weights
        return self.activate(self.project(batch)), network.propagate if weights is None else network.weighted(weights)


class LinearHops(Backbone):
    """H_k = ÂH_{k−1}."""

    def layers(self, h: Tensor, propagate: Propagate) -> list[Tensor]:
        return list(accumulate(range(self.shape.layers), lambda state, _: propagate(state), initial=h))

    def classify(self, h: Tensor, propagate: Propagate) -> Tensor:
        """The classifier commutes with linear hops, and its output is narrower than its input."""
        return self.represent(self.classifier(h), propagate)


@encoder("gprgnn", level="node", row=False)
class GPRGNN(LinearHops):
    """Chien et al., ICLR 2021. γ is free, and starts at (1, 0, …, 0)."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, torch.eye(shape.layers + 1)[0].clone())


@encoder("appnp", level="node", row=False)
class APPNP(LinearHops):
    """Gasteiger et al., ICLR 2019. The one hop weight is the teleport probability α."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, torch.tensor([0.1]))

    def gamma(self) -> Tensor:
        alpha = self.hop_weights
        reach = (1 - alpha) ** torch.arange(self.shape.layers + 1, device=alpha.device)
        return torch.cat([alpha * reach[:-1], reach[-1:]])


@encoder("jknet", level="node", row=False)
class JKNet(Backbone):
    """Xu et al., ICML 2018, as a weighted sum of GCN layers."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, torch.full((shape.layers + 1,), 1 / (shape.layers + 1)))
        self.maps = nn.ModuleList(Linear(shape.width, shape.width) for _ in range(shape.layers))

    def layers(self, h: Tensor, propagate: Propagate) -> list[Tensor]:
        return list(accumulate(self.maps, lambda state, layer: layer(propagate(state)).relu(), initial=h))


@encoder("gcnii", level="node", row=False)
class GCNII(Backbone):
    """Chen et al., ICML 2020. The hop weights are each layer's share α_k of H₀."""

    mixes_fixed_states = False

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, torch.full((shape.layers,), 0.1))
        self.maps = nn.ModuleList(Linear(shape.width, shape.width, bias=False) for _ in range(shape.layers))

    def represent(self, h: Tensor, propagate: Propagate) -> Tensor:
        state = h
        for depth, (alpha, layer) in enumerate(zip(self.hop_weights, self.maps), 1):
            mixed = propagate(state).lerp(h, alpha)
            state = mixed.lerp(layer(mixed), math.log(1 + 0.5 / depth)).relu()
        return state
