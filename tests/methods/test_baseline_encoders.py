"""GraphSAGE, RandomWalkNN and CIN against stock PyG, closed forms and plain cell-by-cell versions."""

import copy
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import DEVICE, double_precision, graphs_of, random_graphs, whole_batch
from torch import nn
from torch_geometric.nn import SAGEConv, global_mean_pool

from sfgda.methods import Loader, Shape
from sfgda.methods.core import rings
from sfgda.methods.encoders.cin import CIN
from sfgda.methods.encoders.gin import GIN
from sfgda.methods.encoders.rwnn import RandomWalkNN
from sfgda.methods.encoders.sage import GraphSAGE

ENCODERS = [GraphSAGE, RandomWalkNN, CIN]
HEXAGON, TRIANGLES = list(nx.cycle_graph(6).edges), [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5)]


def perturbed(kind, features=3):
    torch.manual_seed(0)
    model = kind(Shape(features, width=8, layers=3, classes=2)).to(DEVICE)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def assert_equals_plain(model, plain, batch):
    twin = copy.deepcopy(model)
    found, expected = model(batch), plain(twin, batch)
    torch.testing.assert_close(found, expected)
    (found.sin().sum() + expected.sin().sum()).backward()
    torch.testing.assert_close(*([parameter.grad for parameter in m.parameters()] for m in (model, twin)))
    torch.testing.assert_close(model.eval()(batch), plain(twin.eval(), batch))


def pygs_sage(model, batch):
    data = batch.pyg()
    h = data.x
    for conv, root, norm in zip(model.convs, model.roots, model.norms):
        weights = {"lin_l.weight": conv.weight, "lin_l.bias": conv.bias, "lin_r.weight": root.weight}
        h = torch.func.functional_call(SAGEConv(h.shape[1], 8), weights, (h, data.edge_index))
        h = nn.BatchNorm1d.forward(norm, h).relu()
    return model.classifier(model.hidden(global_mean_pool(h, data.batch)).relu())


@pytest.mark.parametrize("continuous", [False, True])
@double_precision()
def test_graphsage_equals_pygs(continuous):
    batch = whole_batch(random_graphs(1, count=120, largest=7, continuous=continuous))
    assert batch.hops("neighbour_mean", 3)[1].after.is_plain == (continuous or DEVICE.type != "cpu")
    assert_equals_plain(perturbed(GraphSAGE), pygs_sage, batch)


def test_graphsage_on_one_edge_by_hand():
    batch = whole_batch(graphs_of([(0, 1)], features=[[1], [0]]))
    assert (batch.x + batch.hops("neighbour_mean", 1)[0].operator @ batch.x).flatten().tolist() == [1, 1]


@pytest.mark.parametrize("kind", [GraphSAGE, RandomWalkNN])
@double_precision()
def test_neutral_edits_change_nothing_and_get_gradients(kind):
    batch, model = whole_batch(random_graphs(2)), perturbed(kind).eval()
    x, weights = batch.x.requires_grad_(), torch.ones(len(batch.graphs.neighbours), device=DEVICE, requires_grad=True)
    logits = model(batch.edited(x, weights))
    torch.testing.assert_close(logits, model(batch))
    assert all(gradient.abs().sum() > 0 for gradient in torch.autograd.grad(logits.sum(), (x, weights)))


@double_precision()
def test_random_walk_kernels_count_walks_on_the_product_graph():
    loader, model = Loader(random_graphs(3, count=5), DEVICE), perturbed(RandomWalkNN).eval()
    found = model.kernels(loader.batch(np.arange(5))).unflatten(1, (2, 16))
    for graph in range(5):
        batch = loader.batch(np.array([graph]))
        x, a = model.projection(batch.x).sigmoid(), torch.tensor(batch.graphs.adjacency().toarray()).to(found)
        for hidden, (w, z) in enumerate(zip(model.hidden_adjacency(), model.features)):
            assert torch.equal(w, w.T) and not w.diagonal().any()
            v = (z @ x.T).flatten()
            expected = torch.stack([v @ torch.kron(w.contiguous(), a).matrix_power(s) @ v for s in (0, 1)])
            torch.testing.assert_close(found[graph, :, hidden] * len(x), expected)


def rings_of(graphs):
    """Each ring as the set of its vertices."""
    cells = rings.lift(graphs)
    ends = cells.edges.boundaries(graphs.sizes)[1].reshape(-1, 2)
    pointer, faces = cells.rings.boundaries(cells.edges.counts)
    return [frozenset(ends[faces[start:end]].ravel()) for start, end in zip(pointer, pointer[1:])]


@pytest.mark.parametrize(
    "graph, count",
    [
        (nx.complete_graph(4), 4),
        (nx.cycle_graph(6), 1),
        (nx.cycle_graph(7), 0),
        (nx.complete_graph(21), 1330),
        (nx.complete_graph(26), 2600),
    ],
)
def test_ring_counts(graph, count):
    assert len(rings_of(graphs_of(list(graph.edges)))) == count


@pytest.mark.parametrize("continuous", [False, True])
def test_rings_are_networkxs_chordless_cycles_within_the_bounds(continuous, monkeypatch):
    monkeypatch.setattr(rings, "SEARCH_EDGES", 300)
    parts = [nx.gnm_random_graph(24, edges, seed=edges) for edges in (0, 20, 45, 70, 85, 120, 220)]
    expected, longest = [], []
    for place, part in enumerate(parts):
        cycles = [frozenset(24 * place + v for v in cycle) for cycle in nx.chordless_cycles(part, 6)]
        fits = [n for n in (4, 5, 6) if sum(len(cycle) <= n for cycle in cycles) <= 16 * 24]
        longest.append(3 if continuous and 2 * len(part.edges) >= 5 * 24 else max(fits, default=3))
        expected += [cycle for cycle in cycles if len(cycle) <= longest[-1]]
    features = np.full((24 * len(parts), 1), 0.5 if continuous else 1)
    found = rings_of(graphs_of(*(list(part.edges) for part in parts), sizes=[24] * len(parts), features=features))
    assert len(found) == len(expected) and set(found) == set(expected)
    assert set(longest) == ({3, 6} if continuous else {3, 4, 5, 6})


def cin_message_by_message(model, batch):
    graphs, x = batch.graphs, batch.x
    graph = nx.from_scipy_sparse_array(graphs.adjacency())
    cells = [[{v} for v in graph], [set(e) for e in graph.edges], [set(c) for c in nx.chordless_cycles(graph, 6)]]
    faces = [None] + [[[i for i, face in enumerate(cells[d]) if face <= c] for c in cells[d + 1]] for d in (0, 1)]

    def perceptron(module, h):
        for layer, norm in zip(module.maps, module.norms):
            h = nn.BatchNorm1d.forward(norm, layer(h)).relu()
        return h

    def update(layer, hs, d):
        upper = boundary = hs[d]
        if d > 0:
            boundary = boundary + torch.stack([hs[d - 1][own].sum(0) for own in faces[d]])
        if d < 2:
            triples = [(*pair, shared) for shared, own in enumerate(faces[d + 1]) for pair in permutations(own, 2)]
            to, sender, shared = torch.tensor(triples, device=DEVICE).T
            upper = upper.index_add(0, to, layer.message(torch.cat([hs[d][sender], hs[d + 1][shared]], 1)).relu())
        both = [perceptron(layer.of_upper, upper), perceptron(layer.of_boundary, boundary)]
        return perceptron(layer.combine, torch.cat(both, 1))

    history = [[torch.stack([x[list(cell)].mean(0) for cell in part]) for part in cells]]
    for depth in range(3):
        history.append([update(model.cell_layers[3 * depth + d], history[-1], d) for d in range(3)])
    z = 0
    for d, readout in enumerate(model.readouts):
        owners = F.one_hot(torch.tensor([graphs.owners[min(cell)] for cell in cells[d]]), len(graphs)).to(x)
        z = z + readout(owners.T @ torch.cat([hs[d] for hs in history[1:]], 1)).relu()
    return model.classifier(z)


@pytest.mark.parametrize("case", ["repeated", "mixed", "continuous"])
@double_precision()
def test_cin_equals_a_version_that_sends_every_message(case):
    loader = Loader(random_graphs(5, count=40, continuous=case == "continuous"), DEVICE)
    ids = np.arange(40)[::-1]
    assert_equals_plain(perturbed(CIN), cin_message_by_message, loader.batch(np.tile(ids, 1 + (case == "repeated"))))


def test_cin_tells_a_hexagon_from_two_triangles_and_gin_does_not():
    batch = whole_batch(graphs_of(HEXAGON, TRIANGLES))
    torch.testing.assert_close(*perturbed(GIN, 1).eval().embed(batch))
    assert not torch.allclose(*perturbed(CIN, 1).eval().embed(batch), atol=1e-3)


def test_cins_batches_are_bounded_by_messages():
    loader = Loader(graphs_of(HEXAGON, TRIANGLES), DEVICE)
    assert perturbed(CIN, 1).loads(loader) * 200_000 == pytest.approx([12 + 30, 12 + 12])


@pytest.mark.parametrize("kind", ENCODERS)
@double_precision()
def test_a_prediction_does_not_depend_on_its_batch_companions(kind):
    loader, model = Loader(random_graphs(4, count=12), DEVICE), perturbed(kind).eval()
    alone = torch.cat([model(loader.batch(np.array([graph]))) for graph in range(12)])
    torch.testing.assert_close(loader.predict(model).probabilities, alone.softmax(1))


@pytest.mark.parametrize("kind", ENCODERS)
@pytest.mark.parametrize("edges, sizes", [([[]], [1]), ([[], []], [3, 1]), ([[(0, 1)]], [2]), ([HEXAGON], [6])])
def test_training_survives_graphs_with_few_cells(kind, edges, sizes):
    model = perturbed(kind, 1)
    model(whole_batch(graphs_of(*edges, sizes=sizes))).sum().backward()
    tensors = [*model.buffers(), *(parameter.grad for parameter in model.parameters() if parameter.grad is not None)]
    assert all(tensor.isfinite().all() for tensor in tensors)
