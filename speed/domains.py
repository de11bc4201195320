"""The benchmark's inputs, in the product's form and as lists of PyG graphs."""

import numpy as np
import torch

from sfgda.tasks import cache
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.registry import Domain, all_tasks
from sfgda.tasks.settings import DataSettings

# A task whose source is a middling domain of each data set.
TUNED = {
    "Mutagenicity": "Mutagenicity/node/M1-M0",
    "NCI1": "NCI1/node/N1-N0",
    "DD": "DD/node/D1-D0",
    "ogbg-molhiv": "ogbg-molhiv/node/H2-H0",
    "MNIST": "MNIST/edge/S1-S0",
    "CIFAR10": "CIFAR10/edge/C1-C0",
}
# No profiling or tuning of the code looks at these.
UNTUNED = {"Tox21_ARE": "Tox21_ARE/node/T2-T0", "DHFR": "DHFR/node/D1-D0"}
TASKS = {dataset: all_tasks()[task] for dataset, task in (TUNED | UNTUNED).items()}


def prepared(domain: Domain, most: int = 0) -> Labelled:
    settings = DataSettings(max_graphs=most)
    for error in cache.prepare([domain], settings).values():
        raise error
    return cache.load(domain, settings)


def as_fields(data: Labelled) -> list[dict[str, torch.Tensor]]:
    """Each graph as the fields of a PyG Data."""
    singles = (data.graphs.take(np.array([graph])) for graph in range(len(data.graphs)))
    return [
        {
            "x": torch.from_numpy(graph.features[graph.codes]),
            "edge_index": torch.from_numpy(np.stack([graph.neighbours, graph.receivers])).long(),
            "y": torch.tensor([label]),
        }
        for graph, label in zip(singles, data.labels.tolist())
    ]
