"""The compressed path against stock PyG and torch layers."""

import copy

import networkx as nx
import numpy as np
import pytest
import torch
from support import DEVICE, double_precision, graphs_of, random_graphs, whole_batch
from torch import nn

from sfgda.methods import Loader, Shape
from sfgda.methods.core import layers
from sfgda.methods.core.augment import augment
from sfgda.methods.core.paths import shortest_paths
from sfgda.methods.encoders.gcn import GCN
from sfgda.methods.encoders.gin import GIN
from sfgda.methods.encoders.gmt import GMT
from sfgda.methods.encoders.pathnn import PathNN
from speed.ordinary import Network, weights_from

SHAPE = Shape(features=3, width=16, layers=3, classes=2)
ENCODERS = {"gcn": GCN, "gin": GIN, "gmt": GMT, "pathnn": PathNN}


def perturbed(kind):
    """With no bias left at zero, which would hide a misplaced one."""
    torch.manual_seed(0)
    model = ENCODERS[kind](SHAPE).to(DEVICE)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def batch_for(case, seed):
    batch = whole_batch(
        random_graphs(seed, count=120, largest=40 if case == "uneven" else 7, continuous=case == "real")
    )
    return augment(batch, np.random.default_rng(seed), 0.2, 0.2, 0.8) if case == "augmented" else batch


def backward(logits):
    logits.sin().sum().backward()
    return logits


@pytest.mark.parametrize("case", ["discrete", "uneven", "real", "augmented"])
@pytest.mark.parametrize("kind", ["gcn", "gin", "gmt"])
@double_precision()
def test_outputs_gradients_and_running_statistics_equal_pygs(kind, case):
    batch, ours = batch_for(case, seed=1), perturbed(kind)
    assert batch.hops("gcn", 3)[1].after.is_plain == (case == "real" or DEVICE.type != "cpu") or case == "uneven"
    stock = Network(kind, 3, 16, 2).to(DEVICE)
    stock.load_state_dict(weights_from(ours.state_dict()))

    torch.testing.assert_close(backward(ours(batch)), backward(stock(batch.pyg())))

    gradients = weights_from({name: parameter.grad for name, parameter in ours.named_parameters()})
    for name, parameter in stock.named_parameters():
        torch.testing.assert_close(gradients[name], parameter.grad, msg=name)
    torch.testing.assert_close(ours.eval()(batch), stock.eval()(batch.pyg()))


@double_precision()
def test_edge_weights_and_feature_offsets_get_pygs_gradients():
    batch, ours = batch_for("discrete", seed=2), perturbed("gcn")
    stock = Network("gcn", 3, 16, 2).to(DEVICE)
    stock.load_state_dict(weights_from(ours.state_dict()))
    x = (batch.x + 0.1 * torch.randn_like(batch.x)).requires_grad_()
    weights = torch.rand(len(batch.graphs.neighbours), device=DEVICE, requires_grad=True)
    edited = batch.edited(x, weights)
    found = torch.autograd.grad(ours(edited).sin().sum(), (x, weights))
    expected = torch.autograd.grad(stock(edited.pyg()).sin().sum(), (x, weights))
    torch.testing.assert_close(found, expected)


def pathnn_path_by_path(model, batch):
    lstm = nn.LSTM(16, 16, batch_first=True).to(DEVICE)
    weights = {f"{name}_l0": parameter for name, parameter in model.lstm.named_parameters()}
    h = batch.x
    for layer, norm in zip(model.inputs, model.input_norms):
        h = nn.BatchNorm1d.forward(norm, layer(h)).relu()
    for paths, norm in zip(shortest_paths(batch.graphs, 3).lengths, model.norms):
        nodes = torch.from_numpy(paths.nodes()).long().to(DEVICE)
        with torch.backends.cudnn.flags(enabled=False):
            readings = torch.func.functional_call(lstm, weights, h[nodes])[1][0][0]
        scale = torch.from_numpy(paths.found / np.diff(paths.pointer).clip(1)).to(DEVICE)[:, None]
        h = nn.BatchNorm1d.forward(norm, h + scale * torch.zeros_like(h).index_add(0, nodes[:, -1], readings)).relu()
    pooled = h.new_zeros(len(batch), 16).index_add(0, batch.pyg().batch, h)
    return model.classifier(model.hidden(pooled).relu())


@pytest.mark.parametrize("case", ["discrete", "real", "sampled"])
@double_precision()
def test_pathnn_equals_torchs_lstm_run_on_every_path(case):
    dense = graphs_of(list(nx.random_regular_graph(8, 90, seed=0).edges), [(0, 1)], features=np.eye(3)[[0, 1] * 46])
    batch, ours = whole_batch(dense) if case == "sampled" else batch_for(case, seed=3), perturbed("pathnn")
    plain = copy.deepcopy(ours)
    torch.testing.assert_close(backward(ours(batch)), backward(pathnn_path_by_path(plain, batch)))
    for found, expected in zip(ours.parameters(), plain.parameters()):
        torch.testing.assert_close(found.grad, expected.grad)


@pytest.mark.parametrize(
    "graph, counts",
    [(nx.path_graph(4), [6, 4, 2]), (nx.complete_graph(4), [12, 0, 0]), (nx.cycle_graph(6), [12, 12, 6])],
)
def test_shortest_path_counts(graph, counts):
    assert [len(paths.steps) for paths in shortest_paths(graphs_of(list(graph.edges)), 3).lengths] == counts


@pytest.mark.parametrize("seed", range(3))
def test_paths_are_networkxs_shortest_ones_and_at_most_32_are_kept(seed):
    graph = nx.gnm_random_graph(80, 240, seed=seed)
    distances = nx.floyd_warshall_numpy(graph)
    for length, paths in enumerate(shortest_paths(graphs_of(list(graph.edges), sizes=[80]), 3).lengths, 1):
        assert (paths.found == (distances == length).sum(1)).all()
        assert (np.diff(paths.pointer) == (paths.found if length == 1 else paths.found.clip(max=32))).all()
        assert all(nx.is_path(graph, path) and distances[path[0], path[-1]] == length for path in paths.nodes())


@pytest.mark.parametrize("kind", ENCODERS)
@double_precision()
def test_a_prediction_does_not_depend_on_its_batch_companions(kind):
    loader, model = Loader(random_graphs(4, count=12), DEVICE), perturbed(kind).eval()
    alone = torch.cat([model(loader.batch(np.array([graph]))) for graph in range(12)])
    torch.testing.assert_close(loader.predict(model).probabilities, alone.softmax(1))


@pytest.mark.parametrize("kind", ENCODERS)
@double_precision()
def test_node_order_changes_nothing(kind):
    rng, model = np.random.default_rng(0), perturbed(kind).eval()
    # PathNN's choice among equally short paths depends on the numbering, so it gets a tree.
    graph = nx.balanced_tree(2, 3) if kind == "pathnn" else nx.gnm_random_graph(15, 25, seed=0)
    edges, features, order = np.array(graph.edges), rng.random((15, 3)), rng.permutation(15)
    renumbered = graphs_of(order[edges], sizes=[15], features=features[order.argsort()])
    original = graphs_of(edges, sizes=[15], features=features)
    torch.testing.assert_close(model(whole_batch(renumbered)), model(whole_batch(original)))


def test_one_edge_by_hand():
    batch = whole_batch(graphs_of([(0, 1)], features=[[1], [0]]))
    assert (batch.hops("gcn", 1)[0].operator @ batch.x).flatten().tolist() == pytest.approx([0.5, 0.5])
    assert (batch.hops("sum", 1)[0].operator @ batch.x).flatten().tolist() == [1, 1]


def test_gmts_readout_has_pygs_parameter_count():
    model = GMT(Shape(3, 256, 3, 2))
    parts = (model.pma1, model.among_seeds, model.pma2)
    layer_norms = 3 * 2 * 2 * 256  # which the published count is without
    assert sum(parameter.numel() for part in parts for parameter in part.parameters()) == 1_121_280 + layer_norms


@pytest.mark.parametrize("rows", [1, 31, 256, 1001])
def test_the_onednn_product_equals_torchs(rows, monkeypatch):
    monkeypatch.setattr(layers, "_HAS_ONEDNN", True)
    monkeypatch.setattr(layers, "_ONEDNN_PAYS_FROM", 0)
    torch.manual_seed(rows)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((rows, 24), (40, 24), (40,))]
    found, expected = layers.linear(*inputs), nn.functional.linear(*inputs)
    gradient = torch.randn_like(found)
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(output, inputs, gradient) for output in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_a_plain_and_a_compressed_pass_share_one_backward_pass():
    model = perturbed("gin")
    backward(model(batch_for("real", seed=0)) + model(batch_for("discrete", seed=0)))
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
