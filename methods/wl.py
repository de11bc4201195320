"""The Weisfeiler-Lehman subtree kernel with an SVM (Shervashidze et al., JMLR 2011).

Departures: the SVM is LIBLINEAR's (squared hinge, one class against the rest) on the kernel's own unit-length count
vectors, so there is no n × n matrix. Depth and cost are chosen on the source's validation split. Where the source's
features are continuous, degrees take their place. Probabilities are a softmax of the decision values, uncalibrated.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse, special
from torch import Tensor

from sfgda.methods import Method, Outcome, Run, Source, artefact, method, setting
from sfgda.methods.core.linear_models import fitted_weights
from sfgda.methods.core.subtrees import Counts, has_continuous_features, subtree_counts

COSTS = np.logspace(-3, 3, 7)


class Basis(NamedTuple):
    """Orthonormal axes that span one depth's training vectors, and so keep every kernel value with them.

    A colour of several training graphs has an axis to itself. Those of one graph alone share an axis: at the greater
    depths they are nearly all the colours that there are.
    """

    colour: np.ndarray  # ascending
    axis: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, counts: Counts, is_training: np.ndarray) -> "Basis":
        kept = np.flatnonzero(is_training[counts.graph])
        colour, first, holders = np.unique(counts.colour[kept], return_index=True, return_counts=True)
        graph, count = counts.graph[kept[first]], counts.count[kept[first]]
        axis = np.unique(np.where(holders == 1, -1 - graph, np.arange(len(colour))), return_inverse=True)[1]
        scale = count / np.sqrt(np.bincount(axis, count.astype(float) ** 2))[axis]
        return cls(colour, axis.astype(np.int32), scale.astype(np.float32))

    def project(self, counts: Counts, graphs: int) -> sparse.csr_array:
        places = self.colour.searchsorted(counts.colour).clip(max=len(self.colour) - 1)
        known = self.colour[places] == counts.colour
        entries = counts.count[known] * self.scale[places[known]], (counts.graph[known], self.axis[places[known]])
        return sparse.csr_array(entries, shape=(graphs, self.axis.max() + 1))


def vectors(parts: list[sparse.csr_array], counts: list[Counts]) -> sparse.csr_array:
    """The depths' projections side by side, over the length of the whole count vector, unseen colours included."""
    joined = sparse.hstack(parts, format="csr")
    lengths = np.sqrt(np.sum([part.squares(joined.shape[0]) for part in counts], axis=0))
    joined.data = joined.data / np.repeat(lengths, np.diff(joined.indptr))
    return joined


def fit(x: sparse.csr_array, labels: np.ndarray, classes: int, cost: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    dual = x.shape[1] > x.shape[0]  # the smaller problem, each at LIBLINEAR's own tolerance
    svm = LinearSVC(C=cost, dual=dual, tol=0.1 if dual else 0.01, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fitted_weights(svm, x, labels, classes)


@artefact("wl_svm", side="source", about="SVM on subtree counts", uses=("source",))
def wl_svm(source: Source, *, max_depth: int) -> dict[str, Tensor]:
    graphs, (training, validation) = source.graphs.graphs, source.split
    by_degree = has_continuous_features(graphs)
    counts = subtree_counts(graphs, max_depth, by_degree)
    bases = [Basis.of(part, np.isin(np.arange(len(graphs)), training)) for part in counts]
    parts = [basis.project(part, len(graphs)) for basis, part in zip(bases, counts)]
    seed = int(source.streams.numpy("svm").integers(2**31))

    def trials() -> Iterator[tuple[float, int, np.ndarray, np.ndarray]]:
        for depth in range(1, max_depth + 1):
            x = vectors(parts[: depth + 1], counts[: depth + 1])
            taught, held_out = x[training], x[validation]
            for cost in COSTS:
                weights, bias = fit(taught, source.labels[training], source.classes, cost, seed)
                score = source.validation_score(special.softmax(held_out @ weights + bias, axis=1))
                yield score or 0, depth, weights, bias

    _, depth, weights, bias = max(trials(), key=lambda trial: trial[0])  # of equals, the shallowest and smoothest
    released = {"by_degree": np.array([by_degree]), "depth": np.array([depth]), "weights": weights, "bias": bias}
    for level, basis in enumerate(bases[: depth + 1]):
        released |= {f"{name}{level}": array for name, array in basis._asdict().items()}
    return {name: torch.from_numpy(array) for name, array in released.items()}


@method("wl", title="WL", paper="Shervashidze et al., JMLR 2011", family="source-only", needs=[wl_svm], uses=())
class WL(Method):
    committee: str = ""
    max_depth: int = setting(5, "Depths from 1 to this are tried", low=1)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        svm = {name: tensor.cpu().numpy() for name, tensor in run.artefacts["wl_svm"].items()}
        counts = subtree_counts(run.target.graphs, svm["depth"].item(), svm["by_degree"].item())
        bases = [Basis(*(svm[f"{name}{level}"] for name in Basis._fields)) for level in range(len(counts))]
        x = vectors([basis.project(part, len(run.target)) for basis, part in zip(bases, counts)], counts)
        # Double precision, so that close decision values do not become ties in ROC-AUC.
        yield torch.from_numpy(x @ svm["weights"] + svm["bias"]).softmax(1).to(run.device)
