"""Batches, views, neighbours, scores and the source loop."""

from dataclasses import dataclass, field

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from support import DEVICE, graphs_of, random_domain, random_graphs, whole_batch

from sfgda.benchmark import compute
from sfgda.benchmark.catalog import load_catalog
from sfgda.benchmark.plan import Planner
from sfgda.methods import Loader, Source
from sfgda.methods.core import neighbours
from sfgda.methods.core.augment import augment
from sfgda.methods.core.settings import Settings
from sfgda.methods.core.streams import Streams
from sfgda.tasks.registry import all_tasks
from sfgda.tasks.scores import score


@pytest.mark.parametrize("count, sizes", [(1, []), (2, [2]), (8, [4, 4]), (9, [4, 4]), (10, [4, 4, 2])])
def test_training_batches_leave_out_only_a_last_lone_graph(count, sizes):
    loader = Loader(random_graphs(0, count=count), DEVICE)
    assert [len(batch) for batch in loader.training_batches(np.arange(count), 4)] == sizes


def test_a_graph_above_the_load_limit_goes_alone():
    batches = Loader(random_graphs(0, count=6), DEVICE).training_batches(
        np.arange(6), 4, np.array([0, 0, 3, 0.5, 0.5, 0])
    )
    assert [batch.ids.tolist() for batch in batches] == [[0, 1], [2], [3, 4], [5]]


@pytest.mark.parametrize("seed", range(3))
def test_colours_are_networkxs_weisfeiler_lehman_classes(seed):
    graphs = random_graphs(seed, count=300, largest=6)
    graph = nx.from_scipy_sparse_array(graphs.adjacency())
    nx.set_node_attributes(graph, dict(enumerate(map(str, graphs.codes))), "type")
    hashes = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="type", iterations=2)
    for depth, hop in enumerate(Loader(graphs, torch.device("cpu")).batch(np.arange(300)).hops("sum", 2)):
        theirs = [hashes[node][depth] for node in graph]
        assert len(set(zip(theirs, hop.after.of_node))) == len(set(theirs)) == len(hop.after)


def test_a_view_drops_its_shares_and_stays_undirected():
    batch = whole_batch(graphs_of(*[list(nx.cycle_graph(20).edges)] * 300))
    view = augment(batch, np.random.default_rng(0), drop_edges=0.1, mask_nodes=0.3)
    adjacency = view.graphs.adjacency()
    assert (adjacency != adjacency.T).nnz == 0 and (adjacency > batch.graphs.adjacency()).nnz == 0
    assert adjacency.nnz / 12_000 == pytest.approx(0.9, abs=0.02)
    assert view.x.mean().item() == pytest.approx(0.7, abs=0.02)


def test_a_sampled_subgraph_is_connected():
    view = augment(whole_batch(graphs_of(*[list(nx.cycle_graph(20).edges)] * 30)), np.random.default_rng(0), 0, 0, 0.6)
    assert set(view.graphs.sizes) == {12} and set(view.graphs.edge_counts) == {11}


def test_blocked_neighbours_are_scikit_learns(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK_ENTRIES", {"cpu": 700})
    monkeypatch.setattr(neighbours, "LEAST_ROWS", 1)
    points = np.random.default_rng(0).normal(size=(100, 8))
    expected = NearestNeighbors(n_neighbors=5, metric="cosine").fit(points).kneighbors(return_distance=False)
    assert (neighbours.cosine_neighbours(torch.from_numpy(points).to(DEVICE), 5).cpu().numpy() == expected).all()


def test_a_graph_is_not_its_own_neighbour_even_among_duplicates():
    found = neighbours.cosine_neighbours(torch.ones(3, 2), 10)
    assert found.sort().values.tolist() == [[1, 2], [0, 2], [0, 1]]


@pytest.mark.parametrize("seed", range(5))
def test_roc_auc_is_scikit_learns_with_ties(seed):
    rng = np.random.default_rng(seed)
    labels, positive = rng.integers(2, size=200), rng.random(200).round(1)
    assert score("roc_auc", labels, np.c_[1 - positive, positive]) == pytest.approx(
        100 * roc_auc_score(labels, positive)
    )


def test_roc_auc_ranks_probabilities_that_round_to_one():
    saturated = torch.tensor([[0.0, 20], [0, 30]]).softmax(1).numpy()
    assert saturated[:, 1].tolist() == [1, 1] and score("roc_auc", np.array([0, 1]), saturated) == 100


def test_the_validation_split_is_stratified():
    labels = np.repeat([0, 1, 2], [100, 20, 1])
    training, validation = Source(None, labels, 3, "accuracy", Settings({"source.validation": 0.2}), Streams(0)).split
    assert np.bincount(labels[validation], minlength=3).tolist() == [20, 4, 0]
    assert sorted([*training, *validation]) == list(range(121))


def trained(settings, checkpoint=None):
    planner, data = Planner(load_catalog(imported=True), "smoke"), random_domain(0, count=120)
    stage = planner.run(all_tasks()["digits/edge/G0-G1"], "gcn", 0, {"source.rate": 0.02} | settings).inputs[0]
    return compute.shared(stage, Loader(data.graphs, DEVICE), data, [], checkpoint).info


@dataclass
class Recorder:
    """A checkpoint that keeps every epoch's state."""

    start: dict | None = None
    states: list = field(default_factory=list)
    seconds = 0

    def load(self):
        return self.start

    def save(self, state):
        self.states.append({name: tensor.cpu().clone() for name, tensor in state.items()})


def test_the_source_model_learns_and_is_the_best_validation_epochs():
    recorder = Recorder()
    result = trained({"source.epochs": 60, "source.patience": 4}, recorder)
    last, best, _ = recorder.states[-1]["counters/all"].tolist()
    assert result["validation"] > 80 and last == best + 4 < 60
    assert result["hash"] == trained({"source.epochs": int(best)})["hash"]


def test_training_resumed_from_a_checkpoint_gives_the_same_weights():
    recorder = Recorder()
    unbroken = trained({"source.epochs": 8}, recorder)
    resumed = Recorder(recorder.states[1])
    assert trained({"source.epochs": 8}, resumed)["hash"] == unbroken["hash"]
    assert len(resumed.states) == 6 and recorder.states[-1]["counters/all"][1] > 2
