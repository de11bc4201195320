"""SOGA: Mao et al., "Source Free Graph Unsupervised Domain Adaptation", WSDM 2024.

Information maximisation, with predictions that agree along two kinds of link. The paper classifies the nodes of one
graph. Here each target graph is a node, linked to its nearest graphs by source embedding (neighbours) and by size and
degree histogram (roles). Other departures: the protocol's optimiser and mini-batches, negatives from the batch, fresh
samples at each step, and role links that are used, where the authors' code samples the neighbours twice.
"""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, method, setting
from sfgda.methods.core.banks import embeddings_of
from sfgda.methods.core.committees import apart
from sfgda.methods.core.information import information_loss, nce
from sfgda.methods.core.neighbours import cosine_neighbours, nearest
from sfgda.methods.core.operator import Operator, upload
from sfgda.tasks.graphs import Graphs

NEGATIVES = 5
DEGREE_BINS = 11  # 0 to 9, and the rest


def role_descriptors(graphs: Graphs) -> np.ndarray:
    """Standardised: ln |V|, ln(1 + |E|), and the share of the nodes that has each degree."""
    bins = graphs.owners * DEGREE_BINS + graphs.degrees.clip(max=DEGREE_BINS - 1)
    histograms = np.bincount(bins, minlength=len(graphs) * DEGREE_BINS).reshape(-1, DEGREE_BINS)
    sizes = graphs.sizes.clip(1)
    columns = np.column_stack([np.log(sizes), np.log1p(graphs.edge_counts), histograms / sizes[:, None]])
    return (columns - columns.mean(0)) / columns.std(0).clip(1e-8)


def euclidean_neighbours(points: Tensor, k: int) -> Tensor:
    """The nearest y to x has the largest x·y - |y|²/2."""
    bank = torch.cat([points, points.square().sum(1, keepdim=True) / -2], 1)
    return nearest(F.pad(points, (0, 1), value=1), bank, k, torch.arange(len(points), device=points.device))


class Links:
    """A symmetrised nearest-neighbour graph over the target's graphs, sampled on the host."""

    def __init__(self, neighbours: Tensor) -> None:
        count, k = neighbours.shape
        rows = (np.ones(count * k, bool), neighbours.cpu().numpy().ravel(), np.arange(count + 1) * k)
        chosen = sparse.csr_array(rows, shape=(count, count)).sorted_indices()
        self.links = chosen + chosen.T
        self.degrees = np.diff(self.links.indptr)

    def positives(self, ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One linked graph for each of `ids`."""
        return self.links.indices[self.links.indptr[ids] + rng.integers(self.degrees[ids])]

    def negatives(self, ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """NEGATIVES others of `ids` for each one, in proportion to their degrees. A lone graph draws itself."""
        degrees = self.degrees[ids]
        ends, own = degrees.cumsum(), degrees[:, None]
        draws = rng.integers((ends[-1] - own).clip(1), size=(len(ids), NEGATIVES))
        draws += own * (draws >= ends[:, None] - own)  # step over the graph's own share
        return ids[ends[:-1].searchsorted(draws, "right")]


@method("soga", title="SOGA", paper="Mao et al., WSDM 2024")
class SOGA(Method):
    committee: str = setting("gmt", "Source encoders joined by +; each is adapted apart, and they are averaged")
    k: int = setting(5, "Nearest graphs that each graph is linked to", low=1)
    lambda_neighbour: float = setting(1, "Weight of the contrast along neighbour links", low=0)
    lambda_role: float = setting(1, "Weight of the contrast along role links", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        descriptors = upload(role_descriptors(run.target.graphs), run.device, torch.get_default_dtype())
        roles = Links(euclidean_neighbours(descriptors, self.k))
        return apart(run, lambda member: self._adapt_one(member, roles))

    def _adapt_one(self, run: Run, roles: Links) -> Iterator[Outcome]:
        neighbours = Links(cosine_neighbours(embeddings_of(run.source_predictions[0]), self.k))
        rng = run.streams.numpy("samples")

        def loss(batch: Batch) -> Tensor:
            ids = batch.ids
            drawn = [draw(ids, rng) for links in (neighbours, roles) for draw in (links.positives, links.negatives)]
            distinct, places = np.unique(np.column_stack([ids, *drawn]).ravel(), return_inverse=True)
            once = run.model(run.target.batch(distinct)).softmax(1)  # however often a graph was drawn
            p = (Operator.gather(places, len(distinct), run.device) @ once).view(len(ids), -1, run.classes)
            near, alike = (nce(p[:, 0], part[:, 0], part[:, 1:]) for part in p[:, 1:].chunk(2, 1))
            return information_loss(p[:, 0]) + self.lambda_neighbour * near + self.lambda_role * alike

        return run.fine_tune(loss)
