"""What Figures 1 and 2 draw, small enough to keep in a record."""

from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from sfgda.tasks.graphs import Graphs

POINTS = 600
WRONG_GRAPHS = 6
LEGIBLE_NODES = 60


def points(
    graphs: Graphs,
    labels: np.ndarray,
    probabilities: np.ndarray,
    embeddings: np.ndarray | None,
    source_probabilities: np.ndarray | None,
) -> dict[str, Any]:
    """A t-SNE of a fixed sample of the target, and the graphs that the source model gets most confidently wrong."""
    labelled = np.flatnonzero(labels >= 0)
    sample = np.sort(np.random.default_rng(0).permutation(labelled)[:POINTS])
    vectors = (probabilities if embeddings is None else embeddings)[sample]
    pseudo_labeller = probabilities if source_probabilities is None else source_probabilities
    return {
        "space": "probabilities" if embeddings is None else "embeddings",
        "xy": _tsne(vectors).round(1).tolist(),
        "labels": labels[sample].tolist(),
        "wrong": _confidently_wrong(graphs, labels, pseudo_labeller) if len(graphs) == len(labels) else [],
    }


def _tsne(vectors: np.ndarray) -> np.ndarray:
    if len(vectors) < 4:
        return np.zeros((len(vectors), 2))
    # A random start, because PCA's divides by zero when a model has collapsed to one point.
    tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), init="random", random_state=0)
    return tsne.fit_transform(vectors).astype(float)


def _confidently_wrong(graphs: Graphs, labels: np.ndarray, probabilities: np.ndarray) -> list[dict[str, Any]]:
    predicted, confidence = probabilities.argmax(1), probabilities.max(1)
    wrong = np.flatnonzero((predicted != labels) & (graphs.sizes <= LEGIBLE_NODES))
    found = []
    for index in wrong[np.argsort(-confidence[wrong], kind="stable")[:WRONG_GRAPHS]]:
        graph = graphs.take(np.array([index]))
        edges = np.stack([graph.neighbours, graph.receivers], 1)
        found.append(
            {
                "index": int(index),
                "label": int(labels[index]),
                "predicted": int(predicted[index]),
                "confidence": round(float(confidence[index]), 4),
                "types": graph.features[graph.codes].argmax(1).tolist(),
                "edges": edges[edges[:, 0] < edges[:, 1]].tolist(),
            }
        )
    return found
