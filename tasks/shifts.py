"""Artificial shifts of features and class priors, from which the development tasks are made."""

from dataclasses import replace

import numpy as np

from sfgda.tasks.features import continuous, with_classes
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.partitions import fixed_random, size_split, subset
from sfgda.tasks.points import joined
from sfgda.tasks.tu import TUSet

SIZE_BANDS = 12


def standardised_attributes(data: TUSet) -> Labelled:
    assert data.attributes is not None
    rows = (data.attributes - data.attributes.mean(0)) / data.attributes.std(0)
    return with_classes(continuous(data.structure, rows), data.graph_labels)


def random_part(data: Labelled, parts: int, part: int) -> Labelled:
    return subset(data, np.sort(fixed_random().permutation(len(data.labels))[part::parts]))


def _with_rows(data: Labelled, rows: np.ndarray) -> Labelled:
    return replace(data, graphs=continuous(data.graphs, rows))


def distorted(data: Labelled, strength: float) -> Labelled:
    """As if another instrument had measured the features: each has its own gain and offset, and some noise."""
    rows = data.graphs.features[data.graphs.codes]
    mean, spread, random = rows.mean(0), rows.std(0), fixed_random()
    gain, offset = random.normal(0, strength, (2, len(mean)))
    noise = random.normal(0, strength / 2, rows.shape)
    return _with_rows(data, mean + (rows - mean) * np.exp(gain) + spread * (offset + noise))


def slanted(data: Labelled, slope: float) -> Labelled:
    """Shear the positions, which are the last two features, like italics."""
    rows = data.graphs.features[data.graphs.codes]
    rows[:, -1] -= slope * (rows[:, -2] - 0.5)
    return _with_rows(data, rows)


def complete_without(data: Labelled, column: int) -> Labelled:
    """Drop the nodes of one type and join all the others, as the _MD sets drop hydrogen and join all atoms."""
    graphs = data.graphs
    per_graph = np.split(graphs.features[graphs.codes], graphs.node_ptr[1:-1])
    kept = [rows[rows[:, column] == 0] for rows in per_graph]
    complete = joined(kept, [np.array(np.triu_indices(len(rows), 1)) for rows in kept])
    return replace(data, graphs=continuous(complete, complete.features))


def _shuffled_classes(labels: np.ndarray, ids: np.ndarray, classes: int) -> list[np.ndarray]:
    random = fixed_random()
    return [random.permutation(ids[labels[ids] == label]) for label in range(classes)]


def prior_part(data: Labelled, part: int) -> Labelled:
    """Balance the classes, then deal them out: part 0 gets 80% of the first class down to 20% of the last."""
    by_class = _shuffled_classes(data.labels, np.arange(len(data.labels)), data.classes)
    each = min(map(len, by_class))
    cuts = np.rint(each * np.linspace(0.8, 0.2, data.classes)).astype(int)
    chosen = [np.split(ids[:each], [cut])[part] for ids, cut in zip(by_class, cuts)]
    return subset(data, np.sort(np.concatenate(chosen)))


def prior_by_size(data: Labelled, smallest: float, largest: float) -> Labelled:
    """As many graphs of two classes as lets class 1's share run from `smallest` to `largest` with the node count."""
    bands = size_split(data.graphs, "node", "even", SIZE_BANDS)
    chosen = []
    for band, share in enumerate(np.linspace(smallest, largest, SIZE_BANDS)):
        negative, positive = _shuffled_classes(data.labels, np.flatnonzero(bands == band), 2)
        total = min(len(negative) / (1 - share), len(positive) / share)
        chosen += [negative[: round(total * (1 - share))], positive[: round(total * share)]]
    return subset(data, np.sort(np.concatenate(chosen)))
