"""GraphSAGE (Hamilton et al., NeurIPS 2017): PyG's SAGEConv, batch norm and ReLU in each layer, then the nodes' mean.

Departures: every neighbour is used, not a sample, and batch norm takes the place of scaling rows to unit length.
The head is GCN's, without dropout.
"""

from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.convolution import Convolution
from sfgda.methods.core.encoder import Head, Shape
from sfgda.methods.core.layers import Linear, Norm
from sfgda.methods.core.registry import encoder


@encoder("sage", title="GraphSAGE", paper="Hamilton et al., NeurIPS 2017")
class GraphSAGE(Head):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.convs = nn.ModuleList(Convolution(width, shape.width) for width in shape.input_widths)
        self.roots = nn.ModuleList(Linear(width, shape.width, bias=False) for width in shape.input_widths)
        self.norms = nn.ModuleList(Norm(shape.width) for _ in self.convs)

    def readout(self, batch: Batch) -> Tensor:
        hops = batch.hops("neighbour_mean", self.shape.layers)
        h = batch.inputs(hops[0].before)
        for hop, conv, root, norm in zip(hops, self.convs, self.roots, self.norms):
            h = norm(conv(h, hop) + hop.before.spread(root(h), hop.after), hop.after).relu_()
        return batch.pool(h, hops[-1].after, mean=True)
