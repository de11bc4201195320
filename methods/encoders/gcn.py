"""GCN (Kipf and Welling, ICLR 2017): PyG's GCNConv, batch norm and ReLU in each layer, then the mean of the nodes."""

from collections.abc import Iterator

from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.colours import Colours
from sfgda.methods.core.convolution import Convolution
from sfgda.methods.core.encoder import Head, Shape
from sfgda.methods.core.layers import Norm
from sfgda.methods.core.registry import encoder


@encoder("gcn", title="GCN", paper="Kipf and Welling, ICLR 2017")
class GCN(Head):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.convs = nn.ModuleList(Convolution(width, shape.width) for width in shape.input_widths)
        self.norms = nn.ModuleList(Norm(shape.width) for _ in self.convs)
        for weight, bias in (conv.parameters() for conv in self.convs):
            nn.init.xavier_uniform_(weight)
            nn.init.zeros_(bias)

    def layers(self, batch: Batch) -> Iterator[tuple[Tensor, Colours]]:
        hops = batch.hops("gcn", self.shape.layers)
        h = batch.inputs(hops[0].before)
        for hop, conv, norm in zip(hops, self.convs, self.norms):
            h = norm(conv(h, hop), hop.after).relu_()
            yield h, hop.after

    def readout(self, batch: Batch) -> Tensor:
        *_, last = self.layers(batch)
        return batch.pool(*last, mean=True)
