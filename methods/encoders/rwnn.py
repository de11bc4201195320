"""RandomWalkNN (Nikolentzos and Vazirgiannis, NeurIPS 2020): random-walk kernels against learnt hidden graphs.

Departures: kernels are divided by the number of nodes, an option of the authors' that suits a shift in size; z has the
shared width; the optimiser is the protocol's. The other sizes are the authors', whatever `model.layers` is.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.encoder import Encoder, Shape
from sfgda.methods.core.layers import Linear, Norm, linear
from sfgda.methods.core.operator import Operator
from sfgda.methods.core.registry import encoder

HIDDEN_GRAPHS, HIDDEN_NODES, HIDDEN_FEATURES = 16, 5, 4
STEPS = 2  # walks of 0 and 1 edges
DROPOUT = 0.2


@encoder("rwnn", title="RandomWalkNN", paper="Nikolentzos and Vazirgiannis, NeurIPS 2020")
class RandomWalkNN(Encoder):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        # Only the upper triangles are read.
        self.links = nn.Parameter(torch.empty(HIDDEN_GRAPHS, HIDDEN_NODES, HIDDEN_NODES).uniform_(-1, 1))
        self.features = nn.Parameter(torch.rand(HIDDEN_GRAPHS, HIDDEN_NODES, HIDDEN_FEATURES))
        self.projection = Linear(shape.features, HIDDEN_FEATURES)
        self.norm = Norm(HIDDEN_GRAPHS * STEPS)
        self.hidden = nn.Linear(HIDDEN_GRAPHS * STEPS, shape.width)
        self.classifier = nn.Linear(shape.width, shape.classes)

    def hidden_adjacency(self) -> Tensor:
        upper = self.links.relu().triu(1)
        return upper + upper.mT

    def kernels(self, batch: Batch) -> Tensor:
        """Graphs × (steps × hidden graphs), divided by each graph's size."""
        graphs, colours, nodes = batch.graphs, batch.colours(), batch.nodes
        adjacency = Operator(graphs.edge_ptr, graphs.neighbours, len(nodes), batch.device, batch.edge_weights, True)
        x = colours.spread(self.projection(batch.inputs(colours)).sigmoid(), nodes)
        z: Tensor = self.features
        start = walked = linear(x, z.flatten(0, 1))
        kernels = []
        for step in range(STEPS):
            if step:
                x, z = adjacency @ x, self.hidden_adjacency() @ z
                walked = linear(x, z.flatten(0, 1))
            pooled = batch.pool(start * F.dropout(walked, DROPOUT, self.training), nodes, mean=True)
            kernels.append(pooled.unflatten(1, (HIDDEN_GRAPHS, HIDDEN_NODES)).sum(2))
        return torch.cat(kernels, 1)

    def embed(self, batch: Batch) -> Tensor:
        return self.hidden(self.norm(self.kernels(batch))).relu()

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        z = self.embed(batch)
        return z, self.classifier(F.dropout(z, DROPOUT, self.training))
