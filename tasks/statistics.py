"""Tables VIII and IX and Figure 4, computed from whole domains.

Each function prepares the data that it needs, caches its answer, and raises SfgdaError if that data cannot be had.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sfgda.tasks.archives import data_home
from sfgda.tasks.cache import load, prepare
from sfgda.tasks.catalogue import IMAGES
from sfgda.tasks.domains import SIZE_SHIFTS, Domain
from sfgda.tasks.errors import unknown
from sfgda.tasks.files import digest, write_whole
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.partitions import size_key
from sfgda.tasks.registry import select_tasks
from sfgda.tasks.settings import DataSettings

Row = dict[str, Any]

TABLE_VIII_DATASETS = (
    *("DD", "NCI1", "Mutagenicity", "FRANKENSTEIN", "ogbg-molhiv", "CIFAR10", "MNIST"),
    *("PROTEINS", "COX2", "COX2_MD", "BZR", "BZR_MD"),
)
TABLE_IX_DATASETS = ("Mutagenicity", "NCI1", "FRANKENSTEIN", "DD", "ogbg-molhiv", "MNIST", "CIFAR10")
# FRANKENSTEIN's attributes change no statistic, and not every archive has them.
WHOLE = DataSettings(frankenstein="degree")
# Table VIII gives the images' edges as those of the directed graph to this many nearest neighbours.
IMAGE_NEIGHBOURS = 8


def dataset_statistics(dataset: str) -> list[Row]:
    """The data set's row of Table VIII: dataset, graphs, mean_nodes, mean_edges, classes."""
    if dataset not in TABLE_VIII_DATASETS:
        raise unknown("data set", dataset, TABLE_VIII_DATASETS)
    domains = _domains(dataset, "edge") or [_feature_domain(dataset)]
    parts = [_cached(_totals, domain) for domain in _prepared(domains, _totals)]
    graphs, nodes, edges = (
        sum(part[total] for part in parts)
        for total in ("graphs", "nodes", "nearest_edges" if dataset in IMAGES else "edges")
    )
    means = {"mean_nodes": nodes / graphs, "mean_edges": edges / graphs}
    return [{"dataset": dataset, "graphs": graphs, **means, "classes": len(parts[0]["class_counts"])}]


def domain_statistics(dataset: str) -> list[Row]:
    """The data set's rows of Table IX: dataset, shift, domain, graphs, class0, class1, mean, std.

    Mean and standard deviation are of the count that the shift names. The images' class counts are None.
    """
    if dataset not in TABLE_IX_DATASETS:
        raise unknown("data set", dataset, TABLE_IX_DATASETS)
    shifts = {domain: shift for shift in SIZE_SHIFTS for domain in _domains(dataset, shift)}
    rows = []
    for domain in _prepared(list(shifts), _totals):
        totals, shift = _cached(_totals, domain), shifts[domain]
        class0, class1 = (None, None) if dataset in IMAGES else totals["class_counts"]
        counts = {"graphs": totals["graphs"], "class0": class0, "class1": class1}
        spread = {"mean": totals[f"{shift}s"] / totals["graphs"], "std": totals[f"{shift}_std"]}
        rows.append({"dataset": dataset, "shift": shift, "domain": domain.name, **counts, **spread})
    return rows


def size_histograms(dataset: str = "Mutagenicity") -> dict[str, dict[str, list[int]]]:
    """Figure 4a and 4b. `result[shift][domain][n]` is the number of graphs with n nodes, or n edges."""
    return {
        shift: {
            domain.name: _cached(_histograms, domain)[shift]
            for domain in _prepared(_domains(dataset, shift), _histograms)
        }
        for shift in SIZE_SHIFTS
    }


def feature_distributions() -> dict[str, list[float]]:
    """Figure 4c. For PROTEINS and DD, the share of nodes in each of the 89 one-hot columns."""
    domains = _prepared(_domains("PROTEINS", "feature"), _feature_means)
    return {domain.name: _cached(_feature_means, domain) for domain in domains}


def _totals(data: Labelled) -> Row:
    sizes, edges = data.graphs.sizes, data.graphs.edge_counts
    return {
        "graphs": len(sizes),
        "nodes": int(sizes.sum()),
        "edges": int(edges.sum()),
        "nearest_edges": int(sizes @ (sizes - 1).clip(max=IMAGE_NEIGHBOURS)),
        "node_std": float(sizes.std()),
        "edge_std": float(edges.std()),
        "class_counts": np.bincount(data.labels, minlength=data.classes).tolist(),
    }


def _histograms(data: Labelled) -> Row:
    return {shift: np.bincount(size_key(data.graphs, shift)).tolist() for shift in SIZE_SHIFTS}


def _feature_means(data: Labelled) -> list[float]:
    graphs = data.graphs
    return (np.bincount(graphs.codes) @ graphs.features / len(graphs.codes)).tolist()


def _domains(dataset: str, shift: str) -> list[Domain]:
    tasks = [task for task in select_tasks([]) if (task.dataset, task.shift) == (dataset, shift)]
    return list(dict.fromkeys(task.source for task in tasks))


def _feature_domain(name: str) -> Domain:
    return next(task.source for task in select_tasks(["*/feature/*"]) if task.source.name == name)


def _path(measure: Callable[[Labelled], Any], domain: Domain) -> Path:
    return data_home() / "statistics" / f"{digest([measure.__name__, domain.identity(WHOLE)])}.json"


def _prepared(domains: list[Domain], measure: Callable[[Labelled], Any]) -> list[Domain]:
    """Prepares together all that `measure` has not met, so that their archive is parsed once."""
    for error in prepare([domain for domain in domains if not _path(measure, domain).is_file()], WHOLE).values():
        raise error
    return domains


def _cached(measure: Callable[[Labelled], Any], domain: Domain) -> Any:
    path = _path(measure, domain)
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    answer = measure(load(domain, WHOLE))
    write_whole(path, json.dumps(answer))
    return answer
