"""scikit-learn's bundled 8 × 8 digits as graphs, with a node for each inked pixel. They need no download."""

import numpy as np
from sklearn.datasets import load_digits

from sfgda.tasks.features import continuous
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.points import joined, nearest_edges

SIDE = 8
FULL_INK = 16
CLASSES = 10


def pixel_third(part: int, k: int) -> Labelled:
    """Every third digit. A node has its intensity in its own pixel's column, which a GNN learns in a few steps."""
    digits = load_digits()
    images = digits.images[part::3] / FULL_INK
    features = [np.diag(image.ravel())[image.ravel() > 0] * SIDE for image in images]
    graphs = joined(features, [nearest_edges(np.argwhere(image), k) for image in images])
    return Labelled(continuous(graphs, graphs.features), digits.target[part::3].astype(np.int64), CLASSES)
