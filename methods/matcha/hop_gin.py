"""GIN with hop weights, for Matcha at graph level: z mixes each layer's mean over a graph's nodes.

The layers are nonlinear because the means of linear hops coincide on regular graphs, and nearly so on molecules.
Sums would let a graph's size dominate the variances that Matcha compares.
"""

import torch
from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.encoder import Shape
from sfgda.methods.core.layers import Linear, Norm
from sfgda.methods.core.registry import encoder
from sfgda.methods.encoders.gin import GIN
from sfgda.methods.matcha.hop_encoder import HopEncoder


@encoder("hop_gin", row=False)
class HopGIN(HopEncoder, GIN):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        del self.hidden
        self.classifier = nn.Linear(shape.width, shape.classes, bias=False)
        self.entry, self.entry_norm = Linear(shape.features, shape.width), Norm(shape.width)
        self.hop_weights = nn.Parameter(torch.full((shape.layers + 1,), 1 / (shape.layers + 1)))

    def states(self, batch: Batch) -> Tensor:
        colours = batch.hops("sum", self.shape.layers)[0].before
        own = self.entry_norm(self.entry(batch.inputs(colours)), colours).relu_()
        return torch.stack([batch.pool(*layer, mean=True) for layer in [(own, colours), *self.layers(batch)]])
