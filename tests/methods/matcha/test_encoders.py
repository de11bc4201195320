"""The encoders with hop weights, against stock PyG and their definitions."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import DEVICE, graphs_of, random_graphs, whole_batch
from torch_geometric import nn as gnn

from sfgda.methods import Loader, Shape
from sfgda.methods.matcha.backbones import APPNP, GCNII, GPRGNN, JKNet
from sfgda.methods.matcha.hop_gin import HopGIN
from sfgda.methods.matcha.network import Network
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Graphs
from sfgda.tasks.specimens import network, without_edges


def in_pyg(model, batch):
    data = batch.pyg()
    h = model.norm(model.entry(data.x)).relu()
    edges, states = (data.edge_index, data.edge_weight), [h]
    if isinstance(model, APPNP):
        return gnn.APPNP(model.shape.layers, model.hop_weights)(h, *edges)
    for depth in range(model.shape.layers):
        if isinstance(model, GCNII):
            layer = gnn.GCN2Conv(model.shape.width, model.hop_weights[depth], theta=0.5, layer=depth + 1)
            del layer.weight1
            layer.weight1 = model.maps[depth].weight.T
            states.append(layer(states[-1], h, *edges).relu())
        else:
            hop = gnn.APPNP(K=1, alpha=0)(states[-1], *edges)
            states.append(model.maps[depth](hop).relu() if isinstance(model, JKNet) else hop)
    return states[-1] if isinstance(model, GCNII) else sum(g * h for g, h in zip(model.hop_weights, states))


@pytest.mark.parametrize("case", ["dense", "sparse", "edited"])
@pytest.mark.parametrize("kind", [GPRGNN, APPNP, JKNet, GCNII])
def test_backbones_equal_pyg_on_a_directed_graph(kind, case, perturbed, doubles):
    graphs = network(0, 0.5, directed=True).graphs
    if case == "sparse":
        graphs = replace(graphs, features=graphs.features * (graphs.features > 1.5))
    model, batch = perturbed(kind), whole_batch(graphs)
    inputs = list(model.parameters())
    if case == "edited":
        inputs += [
            torch.rand(size, device=DEVICE, requires_grad=True) for size in (batch.x.shape, len(graphs.neighbours))
        ]
        batch = batch.edited(*inputs[-2:])
    expected = in_pyg(model, batch)
    torch.testing.assert_close(model.embed(batch), expected)
    losses = model(batch).square().sum(), model.classifier(expected).square().sum()
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in losses))


def test_the_initial_gprgnn_ignores_edges():
    model, data = GPRGNN(Shape(8, 6, 3, 3)).to(DEVICE).eval(), network(0, 0.5)
    torch.testing.assert_close(model(whole_batch(data.graphs)), model(whole_batch(without_edges(data).graphs)))


@pytest.mark.parametrize("density", [0.02, 1])
def test_dropout_halves_the_features_and_quarters_the_hidden_layer(density):
    torch.manual_seed(0)
    x = (np.random.default_rng(0).random((2000, 50)) < density).astype(np.float32)
    graph = Network(Graphs.from_edges(x, np.zeros((2, 0), int), np.array([2000])), DEVICE)
    first, second = (graph.product(torch.eye(50, device=DEVICE), dropout=True).cpu().numpy() for _ in "12")
    assert set(first[x == 1]) == {0, 2} and not first[x == 0].any()
    assert np.mean(first[x == 1]) == pytest.approx(1, abs=0.08)
    assert np.mean((first == second)[x == 1]) == pytest.approx(0.5, abs=0.04)
    model = GPRGNN(Shape(50, 50, 1, 2)).to(DEVICE)
    model.norm = torch.nn.Identity()
    h = model.activate(torch.ones(2000, 50, device=DEVICE))
    assert h.unique().tolist() == [0, 4] and h.mean().item() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("committee", ["gprgnn", "appnp", "jknet", "gcnii"])
def test_each_backbone_learns_its_source_and_matcha_moves_it(committee, on_nodes):
    source, settings = network(0, 0.8), {"erm.committee": committee, "node.epochs": 60}
    predicted = on_nodes("erm", settings, source).probabilities.argmax(1).cpu().numpy()
    assert np.mean((predicted == source.labels)[source.labels >= 0]) > 0.65  # a quarter of the labels are noise
    before, after = (on_nodes(name, settings | {"matcha.rule": "fixed"}).model for name in ("erm", "erm+matcha"))
    assert not torch.equal(before.hop_weights, after.hop_weights)


def test_diverged_training_is_reported(on_nodes):
    with pytest.raises(SfgdaError, match="Lower node.rate"):
        on_nodes("erm", {"node.rate": 1e30})


def test_pooling_then_mixing_equals_mixing_then_pooling(perturbed, doubles):
    model, batch = perturbed(HopGIN, features=3), whole_batch(random_graphs(0))
    layers = [colours.spread(h, batch.nodes) for h, colours in model.layers(batch)]
    states = [model.entry_norm(model.entry(batch.x)).relu(), *layers]
    mixed = sum(gamma * h for gamma, h in zip(model.hop_weights, states))
    torch.testing.assert_close(model.embed(batch), gnn.global_mean_pool(mixed, batch.pyg().batch))


def test_graph_states_do_not_depend_on_the_batch_or_the_order_of_nodes(perturbed, doubles):
    model, graphs = perturbed(HopGIN, features=3), random_graphs(0)
    expected, loader = model.states(whole_batch(graphs)), Loader(graphs, DEVICE)
    parts = [model.states(loader.batch(ids)) for ids in np.array_split(np.arange(len(graphs)), 7)]
    torch.testing.assert_close(torch.cat(parts, 1), expected)
    order = np.lexsort((np.random.default_rng(0).random(len(graphs.codes)), graphs.owners))
    edges = order.argsort()[np.stack([graphs.neighbours, graphs.receivers])]
    shuffled = Graphs.from_edges(graphs.features, edges, graphs.sizes, graphs.codes[order])
    torch.testing.assert_close(model.states(whole_batch(shuffled)), expected)


def test_on_a_cycle_pooled_linear_hops_coincide_and_gins_layers_do_not(perturbed, doubles):
    features = np.random.default_rng(0).normal(size=(7, 8))
    batch = whole_batch(graphs_of([(i, (i + 1) % 7) for i in range(7)], features=features))
    linear, nonlinear = perturbed(GPRGNN).states(batch).mean(1), perturbed(HopGIN).states(batch)[:, 0]
    torch.testing.assert_close(linear, linear[:1].expand_as(linear))
    assert torch.pdist(nonlinear).min() > 0.1
