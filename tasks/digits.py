"""scikit-learn's bundled 8 × 8 digits as graphs, with a node for each inked pixel. They need no download."""

import numpy as np
from sklearn.datasets import load_digits

from sfgda.tasks.features import continuous
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.partitions import fixed_random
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


def point_digits(k: int) -> Labelled:
    """All the digits, with features like the superpixel graphs': intensity, and a jittered row and column."""
    digits, random = load_digits(), fixed_random()
    nodes = []
    for image in digits.images:
        pixels = np.argwhere(image)
        positions = (pixels + random.uniform(0.25, 0.75, pixels.shape)) / SIDE
        nodes.append(np.column_stack([image[image > 0] / FULL_INK, positions]))
    graphs = joined(nodes, [nearest_edges(rows[:, 1:], k) for rows in nodes])
    return Labelled(graphs, digits.target.astype(np.int64), CLASSES)
