"""What tests in several folders share."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from sfgda.benchmark import compute, scoring
from sfgda.benchmark.catalog import load_catalog
from sfgda.benchmark.plan import Planner, with_inputs
from sfgda.methods import Loader
from sfgda.tasks.graphs import Graphs, Labelled
from sfgda.tasks.registry import all_tasks

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SFGDA = [sys.executable, "-P", "-c", "from sfgda.benchmark.cli import main; main()"]


def sfgda(*arguments, cwd=None, env=None):
    """The command line, in a process of its own."""
    return subprocess.run([*SFGDA, *map(str, arguments)], cwd=cwd, env=env, capture_output=True, text=True)


@contextmanager
def double_precision():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def graphs_of(*edge_lists, sizes=None, features=None):
    """Graphs from lists of undirected edges, each numbering its nodes from 0. Features are constant by default."""
    sizes = np.array(sizes or [np.max(edges) + 1 for edges in edge_lists])
    starts = np.cumsum(sizes) - sizes
    edges = np.concatenate([np.array(edges, int).reshape(-1, 2) + start for edges, start in zip(edge_lists, starts)]).T
    if features is None:
        return Graphs.from_edges(np.ones((1, 1)), edges, sizes, np.zeros(sizes.sum(), int))
    return Graphs.from_edges(np.array(features, float), edges, sizes)


def random_graphs(seed, count=40, largest=12, types=3, continuous=False):
    """Sparse graphs like small molecules, with lone nodes and many equal neighbourhoods."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, largest + 1, count)
    edge_lists = [[(node, rng.integers(node)) for node in range(1, size) if rng.random() < 0.9] for size in sizes]
    edge_lists = [edges + [rng.integers(size, size=2)] for edges, size in zip(edge_lists, sizes)]
    if continuous:
        return graphs_of(*edge_lists, sizes=list(sizes), features=rng.normal(size=(sizes.sum(), types)))
    bare = graphs_of(*edge_lists, sizes=list(sizes))
    codes = np.minimum(rng.geometric(0.7, sizes.sum()) - 1, types - 1).astype(np.int32)
    return Graphs(np.eye(types, dtype=np.float32), codes, bare.node_ptr, bare.edge_ptr, bare.neighbours)


def random_domain(seed, **options):
    """Two classes that can be learnt: whether most of a graph's nodes have a large first feature."""
    graphs = random_graphs(seed, **options)
    means = np.bincount(graphs.owners, graphs.features[graphs.codes, 0]) / graphs.sizes
    return Labelled(graphs, (means > np.median(means)).astype(np.int64), 2)


def whole_batch(graphs):
    return Loader(graphs, DEVICE).batch(np.arange(len(graphs)))


def started(method, source, target, settings=None, seed=0, task="digits/edge/G0-G1", plugins=()):
    """A smoke-profile stage and its Run on these domains, with source models and artefacts made in this process."""
    planner = Planner(load_catalog(map(Path, plugins), imported=True), "smoke")
    stage = planner.run(all_tasks()[task], method, seed, settings or {})
    made = {}
    for needed in with_inputs(stage.inputs):
        data = source if needed.side == "source" else target
        inputs = [made[other.key] for other in needed.inputs]
        made[needed.key] = compute.shared(needed, Loader(data.graphs, DEVICE), data, inputs)
    inputs = [made[needed.key] for needed in stage.inputs]
    return stage, compute.new_run(stage, Loader(target.graphs, DEVICE), target.classes, inputs)


def adapted(method, source, target, settings=None, **options):
    """The method's last prediction."""
    return list(scoring.adapt(*started(method, source, target, settings, **options)).values())[-1]
