"""GTrans (Jin et al., ICLR 2023): the model stays frozen, and the target's features are shifted and edges deleted.

The model's first layer is linear and works row by row, so X + Δ is never formed, and rows are shuffled after it.
"""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Outcome, Prediction, Run, method, setting
from sfgda.methods.core.budget import project
from sfgda.methods.core.operator import Operator, upload
from sfgda.methods.core.steps import adam
from sfgda.methods.matcha.bases import NodeMethod, backbone
from sfgda.methods.matcha.network import Network, whole
from sfgda.tasks.graphs import Graphs

START = 1e-7
FEATURE_STEPS = 4  # before each step on the edges
DROPPED = 0.05
DRAWS = 4


def undirected_pairs(graphs: Graphs) -> tuple[int, np.ndarray]:
    """The number of pairs of nodes that are joined either way, and the pair of each entry of `neighbours`."""
    low, high = np.sort([graphs.neighbours, graphs.receivers], 0).astype(np.int64)
    pairs, of_entry = np.unique(low * len(graphs.codes) + high, return_inverse=True)
    return len(pairs), of_entry


def deletions(scores: np.ndarray, budget: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Masks to choose from: the highest scores, and those of a few Bernoulli draws that are within the budget."""
    highest = np.zeros(len(scores), bool)
    highest[np.argsort(-scores, kind="stable")[:budget]] = True
    return [highest, *(drawn for drawn in rng.random((DRAWS, len(scores))) < scores if drawn.sum() <= budget)]


def distance(first: Tensor, second: Tensor) -> Tensor:
    return 1 - F.cosine_similarity(first, second).mean()


@method("gtrans", title="GTrans", paper="Jin et al., ICLR 2023", level="node")
class GTrans(NodeMethod):
    steps: int = setting(5, "Steps in all: four on the features, then one on the edges, and so on", low=0)
    feature_rate: float = setting(1e-5, "Adam's learning rate for the feature offset", low=0)
    edge_rate: float = setting(0.01, "The same for the deletion scores", low=0)
    budget: float = setting(0.05, "The share of the edges that may be deleted", low=0, high=1)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model, batch = backbone(run).eval().requires_grad_(False), whole(run.target)
        network, projected, weight = Network.of(batch), model.project(batch), model.entry.weight
        (pairs, pair_of_entry), nodes = run.target.derived(undirected_pairs), len(projected)
        per_entry, budget = Operator.gather(pair_of_entry, pairs, run.device), int(self.budget * pairs)

        def kept(deleted: Tensor) -> Tensor:
            return 1 - (per_entry @ deleted[:, None])[:, 0]

        def loss(h: Tensor, deleted: Tensor, step: int) -> Tensor:
            rng, weights = run.streams.numpy("gtrans", step), kept(deleted)
            surviving = upload(rng.random(len(weights)) >= DROPPED, run.device)
            shuffled = Operator.gather(rng.permutation(nodes), nodes, run.device) @ h
            propagate = network.weighted(weights)
            z, z_drop = model.represent(h, propagate), model.represent(h, network.weighted(weights * surviving))
            return distance(z_drop, z) - distance(z, model.represent(shuffled, propagate))

        offset = projected.new_full((nodes, weight.shape[1]), START).requires_grad_()
        scores = projected.new_full((pairs,), START)
        optimiser = adam([offset], self.feature_rate, 0)
        h = model.activate(torch.addmm(projected, offset, weight.T))
        for step in range(self.steps):
            if step % (FEATURE_STEPS + 1) < FEATURE_STEPS:
                optimiser.zero_grad()
                loss(h, scores, step).backward()
                optimiser.step()
                h = model.activate(torch.addmm(projected, offset, weight.T))
            elif pairs:
                afresh = adam([scores.requires_grad_()], self.edge_rate, 0)
                loss(h.detach(), scores, step).backward()
                afresh.step()
                scores = project(scores, budget)

        with torch.no_grad():
            learnt = budget if self.steps > FEATURE_STEPS else 0
            masks = deletions(scores.cpu().numpy(), learnt, run.streams.numpy("gtrans deletions"))
            candidates = [upload(mask, run.device, h.dtype) for mask in masks]
            best = min(candidates, key=lambda deleted: loss(h, deleted, self.steps).item())
            z = model.represent(h, network.weighted(kept(best)))
        yield Prediction(model.classifier(z).softmax(1), z)
