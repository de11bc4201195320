"""An encoder and a method in ordinary PyG code."""

import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import GAT, global_mean_pool
from torch_geometric.utils import mask_feature

from sfgda.methods import Encoder, Method, encoder, method


@encoder("gat", title="GAT")
class Attention(Encoder):
    def __init__(self, shape):
        super().__init__(shape)
        self.layers = GAT(shape.features, shape.width, shape.layers)
        self.classifier = nn.Linear(shape.width, shape.classes)

    def embed(self, batch):
        data = batch.pyg()
        return global_mean_pool(self.layers(data.x, data.edge_index), data.batch)


@method("consistency")
class Consistency(Method):
    committee: str = "gat"
    masked: float = 0.2

    def adapt(self, run):
        def loss(batch):
            x, _ = mask_feature(batch.pyg().x, self.masked, mode="row")
            return F.cross_entropy(run.model(batch.edited(x=x)), run.model(batch).softmax(1).detach())

        yield from run.fine_tune(loss)
