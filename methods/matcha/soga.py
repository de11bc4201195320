"""SOGA (Mao et al., WSDM 2024) on nodes: information maximisation, and agreement between neighbours.

Its second contrast is meant for a graph of structurally similar nodes, which its own code never connects. As there,
both contrasts sample the ordinary graph. Matcha's code gives the rate and the steps but no optimiser; we use SGD.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from sfgda.methods import Batch, Outcome, Run, method, setting
from sfgda.methods.core.information import information_loss, nce
from sfgda.methods.core.operator import Operator
from sfgda.methods.core.steps import descend
from sfgda.methods.matcha.bases import NodeMethod
from sfgda.methods.matcha.network import whole
from sfgda.tasks.graphs import Graphs

NEGATIVES = 5


def partners(graphs: Graphs, rng: np.random.Generator) -> np.ndarray:
    """A row per node: one of its neighbours, or itself if it has none, then nodes drawn in proportion to degree."""
    nodes, linked = np.arange(len(graphs.codes)), graphs.degrees > 0
    positives = nodes.copy()
    positives[linked] = graphs.neighbours[graphs.edge_ptr[:-1][linked] + rng.integers(graphs.degrees[linked])]
    negatives = rng.choice(graphs.receivers if linked.any() else nodes, (len(nodes), NEGATIVES))
    return np.column_stack([positives, negatives])


@method("soga", title="SOGA", paper="Mao et al., WSDM 2024", level="node")
class NodeSOGA(NodeMethod):
    rate: float = setting(0.1, "SGD's learning rate", low=0)
    steps: int = setting(1, "Steps, each on the whole graph", low=0)
    lambda_neighbour: float = setting(1, "Weight of the first contrast", low=0)
    lambda_structure: float = setting(1, "Weight of the second", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model, graphs, rng = run.model.train(), run.target.graphs, run.streams.numpy("soga partners")
        contrasts = [
            (weight, Operator.gather(partners(graphs, rng).ravel(), len(graphs.codes), run.device))
            for weight in (self.lambda_neighbour, self.lambda_structure)
        ]

        def loss(batch: Batch) -> Tensor:
            p = model(batch).softmax(1)
            drawn = ((weight, (gather @ p).view(len(p), 1 + NEGATIVES, -1)) for weight, gather in contrasts)
            return information_loss(p) + sum(weight * nce(p, rows[:, 0], rows[:, 1:]) for weight, rows in drawn)

        descend(torch.optim.SGD(model.parameters(), self.rate), loss, [whole(run.target)] * self.steps)
        yield run.prediction(model.eval())
