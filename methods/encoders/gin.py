"""GIN (Xu et al., ICLR 2019): PyG's GINConv with ε = 0, batch norm and ReLU in each layer, then the nodes' sum."""

from collections.abc import Iterator

from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.colours import Colours
from sfgda.methods.core.convolution import Convolution
from sfgda.methods.core.encoder import Head, Shape
from sfgda.methods.core.layers import Linear, Norm
from sfgda.methods.core.registry import encoder


@encoder("gin", title="GIN", paper="Xu et al., ICLR 2019")
class GIN(Head):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.convs = nn.ModuleList(Convolution(width, shape.width) for width in shape.input_widths)
        self.mixes = nn.ModuleList(Linear(shape.width, shape.width) for _ in self.convs)
        self.norms = nn.ModuleList(Norm(shape.width) for _ in self.convs)

    def layers(self, batch: Batch) -> Iterator[tuple[Tensor, Colours]]:
        hops = batch.hops("sum", self.shape.layers)
        h = batch.inputs(hops[0].before)
        for hop, conv, mix, norm in zip(hops, self.convs, self.mixes, self.norms):
            h = norm(mix(conv(h, hop).relu()), hop.after).relu_()
            yield h, hop.after

    def readout(self, batch: Batch) -> Tensor:
        *_, last = self.layers(batch)
        return batch.pool(*last)
