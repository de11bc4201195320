"""Small generated domains, ordinary and awkward, on which `sfgda check` tries a method."""

from dataclasses import replace

import numpy as np

from sfgda.tasks.features import one_hot
from sfgda.tasks.graphs import Graphs, Labelled
from sfgda.tasks.partitions import fixed_random
from sfgda.tasks.tu import bare_graphs

CLASSES, NODE_TYPES, NODE_FEATURES = 3, 4, 8
NOISE = 0.25  # the share of labels drawn afresh, so that no prediction can equal them by skill


def molecules(seed: int, count: int = 40, largest: int = 10) -> Labelled:
    """Trees with a few rings and lone nodes. A graph's class is its commonest node type."""
    random = fixed_random(seed)
    classes, sizes = np.arange(count) % CLASSES, random.randint(1, largest + 1, count)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    nodes = np.arange(sizes.sum())
    bonds = [
        np.stack([nodes, random.randint(starts, np.maximum(nodes, starts + 1))])[:, random.rand(len(nodes)) < chance]
        for chance in (0.9, 0.25)
    ]
    types = _noisy(np.repeat(classes, sizes), NODE_TYPES, random)
    graphs = one_hot(bare_graphs(np.hstack(bonds), sizes), types, np.arange(NODE_TYPES))
    return Labelled(graphs, _noisy(classes, CLASSES, random), CLASSES)


def network(seed: int, homophily: float, directed: bool = False, nodes: int = 90) -> Labelled:
    """One graph whose nodes' features tell their classes. A tenth of them have no label."""
    random = fixed_random(seed)
    classes = np.arange(nodes) % CLASSES
    features = np.eye(CLASSES, NODE_FEATURES)[classes] + random.normal(0, 0.5, (nodes, NODE_FEATURES))
    edges = random.randint(nodes, size=(2, 5 * nodes))
    alike = classes[edges[0]] == classes[edges[1]]
    edges = edges[:, random.rand(len(alike)) < np.where(alike, homophily, (1 - homophily) / 2)]
    labels = np.where(random.rand(nodes) < 0.1, -1, _noisy(classes, CLASSES, random))
    return Labelled(Graphs.from_edges(features, edges, np.array([nodes]), directed=directed), labels, CLASSES)


def without_edges(data: Labelled) -> Labelled:
    graphs = replace(data.graphs, edge_ptr=np.zeros_like(data.graphs.edge_ptr), neighbours=data.graphs.neighbours[:0])
    return replace(data, graphs=graphs)


def uniform_ring(data: Labelled) -> Labelled:
    """A network whose nodes no model can tell apart."""
    nodes = np.arange(len(data.labels))
    features = data.graphs.features[np.zeros_like(nodes)]
    return replace(data, graphs=Graphs.from_edges(features, np.stack([nodes, np.roll(nodes, 1)]), data.graphs.sizes))


def relabelled(data: Labelled) -> Labelled:
    """The labels shuffled and the classes rotated, so that their shares change too."""
    shuffled = fixed_random().permutation(data.labels)
    return replace(data, labels=np.where(shuffled < 0, shuffled, (shuffled + 1) % data.classes))


def _noisy(values: np.ndarray, kinds: int, random: np.random.RandomState) -> np.ndarray:
    return np.where(random.rand(len(values)) < NOISE, random.randint(kinds, size=len(values)), values)
