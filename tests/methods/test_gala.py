"""GALA's parts against closed forms, networkx and plain one-graph-at-a-time versions, and the method end to end."""

import copy
import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import DEVICE, adapted, double_precision, graphs_of, random_domain, random_graphs, started

from sfgda.benchmark import scoring
from sfgda.methods import Loader, gala
from sfgda.methods.core import pgsn
from sfgda.methods.core.blocks import Blocks, Stack
from sfgda.methods.core.diffusion import Preset, learn_score, marginal, reconstruct
from sfgda.methods.core.jigsaw import jigsaw
from sfgda.methods.core.louvain import communities
from sfgda.methods.core.streams import Streams
from sfgda.tasks.graphs import Labelled


def packed(*parts):
    """Each node's feature is its number across the graphs."""
    sizes = [len(part) for part in parts]
    return graphs_of(*(list(part.edges) for part in parts), sizes=sizes, features=np.arange(sum(sizes))[:, None])


def mixed_sizes():
    return packed(nx.path_graph(150), nx.empty_graph(1), nx.gnm_random_graph(70, 60, seed=0), nx.complete_graph(5))


def perturbed_network():
    torch.manual_seed(0)
    network = pgsn.PGSN(16, 2).to(DEVICE).eval()
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def test_the_marginal_by_hand():
    assert [value.item() for value in marginal(torch.tensor(0.1))] == pytest.approx([0.94672, 0.32205], abs=1e-5)


def test_blocks_are_even_grown_breadth_first_and_within_one_graph():
    order = np.append(0, 1 + np.random.default_rng(0).permutation(149))
    blocks = Blocks.of(packed(nx.Graph(zip(order, order[1:]))))
    assert set(blocks.nodes[:50]) == set(order[:50])
    graphs = mixed_sizes()
    blocks = Blocks.of(graphs)
    assert blocks.sizes.tolist() == [50, 50, 50, 1, 35, 35, 5]
    np.testing.assert_array_equal(graphs.owners[blocks.nodes], graphs.owners)


def plain_network(network, a, time):
    """One block as dense matrices, with every ordered pair computed."""
    n, eye = len(a), torch.eye(len(a), device=DEVICE)
    edges = (a > 0) * (1 - eye)
    powers = torch.stack([(edges / edges.sum(1, keepdim=True).clamp(min=1)).matrix_power(k) for k in range(2, 18)], 2)
    degrees = (((a + 1) / 2).clamp(min=0) * (1 - eye)).sum(1).long().clamp(max=63)
    for_nodes, for_pairs = network.of_time(pgsn.sinusoid(999 * time[None], 16)).chunk(2, 1)
    h = network.of_nodes(torch.cat([F.one_hot(degrees, 64), powers.diagonal().T], 1)) + for_nodes
    e = initial = network.of_pairs(torch.cat([a[..., None], F.one_hot((powers == 0).sum(2), 17)], 2)) + for_pairs
    for layer in network.layers:
        q, k, v = layer.projections(h).view(n, 3, 8, 2).unbind(1)
        scores = torch.einsum("uhc,vhc,uvhc->uvh", q, k, layer.key_gates(e).view(n, n, 8, 2)) / math.sqrt(2)
        attended = ((a > -1) & (eye == 0))[..., None]
        weights = scores.masked_fill(~attended, -1e30).softmax(1) * attended
        h = h + torch.einsum("uvh,vhc,uvhc->uhc", weights, v, layer.value_gates(e).view(n, n, 8, 2)).flatten(1)
        h = layer.norms[0](h)
        h = layer.norms[1](h + layer.feed_forward(h))
        e = (e + F.silu(layer.to_pairs(h[:, None] + h))) / math.sqrt(2)
    values = network.evidence(network.output(network.of_initial(initial) + network.of_final(e)))[..., 0]
    return (values + values.T) / 2


@double_precision()
def test_the_stacked_network_equals_a_dense_one_on_each_block():
    sizes, network = [9, 2, 5, 2], perturbed_network()
    plain = copy.deepcopy(network)
    stack = Stack(Blocks.of(packed(*map(nx.path_graph, sizes))), np.arange(4), DEVICE)
    noisy, times = 0.8 * stack.signs + torch.randn_like(stack.signs), torch.rand(4, device=DEVICE)
    noisy[-1] = -2  # two nodes that attend to nothing
    expected = []
    for block, n in enumerate(sizes):
        lower = tuple(torch.tril_indices(n, n, -1, device=DEVICE))
        a = noisy.new_zeros(n, n).index_put(lower, noisy[stack.owners == block])
        expected.append(plain_network(plain, a + a.T, times[block])[lower])
    found, expected = network(stack, noisy, times), torch.cat(expected)
    torch.testing.assert_close(found, expected)
    (found.sin().sum() + expected.sin().sum()).backward()
    torch.testing.assert_close(*([parameter.grad for parameter in m.parameters()] for m in (network, plain)))


@pytest.mark.parametrize("t0", [0, 0.3])
def test_reconstruction_is_symmetric_and_loop_free_and_from_time_zero_the_identity(t0):
    target = Loader(mixed_sizes(), DEVICE)
    before, after = target.graphs, reconstruct(target, perturbed_network(), t0, 2, Streams(0)).graphs
    adjacency = after.adjacency().toarray()
    assert (adjacency == adjacency.T).all() and not adjacency.diagonal().any()
    assert (adjacency == before.adjacency().toarray()).all() == (t0 == 0)
    assert adjacency[49, 50] == adjacency[99, 100] == 1  # between blocks
    np.testing.assert_array_equal(after.owners[after.neighbours], after.owners[after.receivers])
    np.testing.assert_array_equal(after.features[after.codes], before.features[before.codes])


def test_the_exact_score_of_independent_edges_gives_their_density_from_pure_noise():
    def half_log_odds(stack, noisy, time):
        return math.log(0.2 / 0.8) / 2

    drawn = reconstruct(Loader(packed(*[nx.empty_graph(64)] * 4), DEVICE), half_log_odds, 1, 200, Streams(0))
    assert drawn.graphs.edge_counts.mean() / math.comb(64, 2) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("style, density", [(nx.complete_graph, 1), (nx.empty_graph, 0)])
def test_a_trained_network_redraws_graphs_in_the_sources_style(style, density):
    preset = Preset(width=16, layers=1, steps=100, batch=8, rate=1e-2, reverse_steps=20)
    network = learn_score(Loader(packed(style(8)), DEVICE), preset, Streams(0))
    target = Loader(packed(*(nx.gnm_random_graph(8, 14, seed=seed) for seed in range(10))), DEVICE)
    redrawn = reconstruct(target, network, 0.6, preset.reverse_steps, Streams(0))
    assert redrawn.graphs.edge_counts.mean() / 28 == pytest.approx(density, abs=0.1)


def sequential_louvain(graph):
    weights, found = nx.to_numpy_array(graph), np.arange(len(graph))
    while True:
        degrees, community, moved = weights.sum(1), np.arange(len(weights)), True
        while moved:
            moved = False
            for node in range(len(weights)):
                own, community[node] = community[node], -1
                options = [own, *sorted(set(community[weights[node] > 0]) - {-1})]
                gains = [(weights[node] * degrees.sum() - degrees * degrees[node]) @ (community == c) for c in options]
                community[node] = options[np.argmax(gains)]
                moved |= community[node] != own
        founders, merged = np.unique(community, return_inverse=True)
        if len(founders) == len(weights):
            return found
        members = np.eye(len(founders))[merged]
        weights, found = members.T @ weights @ members, merged[found]


def test_communities_are_sequential_louvains():
    parts = [nx.gnm_random_graph(n, m, seed=m) for n, m in [(1, 0), (5, 0), (12, 11), (30, 35), (64, 200), (9, 36)]]
    graphs = packed(*parts)
    for part, found in zip(parts, np.split(communities(graphs), graphs.node_ptr[1:-1])):
        np.testing.assert_array_equal(found - found.min(), sequential_louvain(part))


def test_a_large_graphs_communities_are_as_modular_as_networkxs():
    graph = nx.random_geometric_graph(600, 0.06, seed=0)
    found = communities(packed(graph))
    ours = nx.community.modularity(graph, [set(np.flatnonzero(found == c)) for c in np.unique(found)])
    assert ours > nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=0)) - 0.01


@pytest.mark.parametrize("seed", range(3))
def test_jigsaw_swaps_features_and_induced_edges_and_keeps_the_others(seed):
    loader = Loader(packed(nx.barbell_graph(5, 0), nx.disjoint_union(nx.star_graph(3), nx.star_graph(3))), DEVICE)
    mixed = jigsaw(loader, np.array([0]), np.array([1]), np.random.default_rng(seed)).graphs
    assert sorted(mixed.codes) == list(range(18))
    first, second = np.flatnonzero(mixed.codes != np.arange(18)).reshape(2, 4)
    assert first[0] in (0, 5) and second[0] in (10, 14)
    before = loader.graphs.adjacency().toarray()
    expected = before.copy()
    expected[np.ix_(first, first)], expected[np.ix_(second, second)] = before[np.ix_(second, second)], 1 - np.eye(4)
    np.testing.assert_array_equal(mixed.adjacency().toarray(), expected)


@pytest.mark.parametrize("partner", [nx.complete_graph(6), nx.path_graph(4), nx.empty_graph(1)])
def test_jigsaw_skips_a_single_community_and_small_pieces(partner):
    loader = Loader(packed(nx.barbell_graph(5, 0), partner), DEVICE)
    mixed = jigsaw(loader, np.array([0]), np.array([1]), np.random.default_rng(0)).graphs
    np.testing.assert_array_equal(mixed.codes, loader.graphs.codes)
    np.testing.assert_array_equal(mixed.neighbours, loader.graphs.neighbours)


def test_each_class_has_its_own_threshold():
    p = torch.tensor([[1, 0], [0.96, 0.04], [0.9, 0.1], [0.4, 0.6], [0.42, 0.58], [0.45, 0.55]])
    assert gala.confident_graphs(p, 0.95).tolist() == [True, True, False, True, True, False]


@pytest.mark.parametrize("method", ["gala", "gala_released"])
def test_a_run_adapts_and_repeats(method):
    source, target = random_domain(0, count=65, largest=20), random_domain(1, count=33, largest=20)
    settings = {"source.rate": 0.02, "source.epochs": 6}
    found = adapted(method, source, target, settings)
    assert torch.equal(found.probabilities, adapted(method, source, target, settings).probabilities)
    assert not torch.equal(
        found.probabilities, adapted(method, source, target, settings | {"adapt.rate": 0}).probabilities
    )
    assert found.masks["confident"].sum() in ([16] if method == "gala_released" else range(1, 33))


def test_a_committee_shares_one_reconstruction(monkeypatch):
    calls = []
    monkeypatch.setattr(gala, "reconstruct", lambda *given: calls.append(given) or reconstruct(*given))
    stage, run = started("gala", random_domain(0), random_domain(1), {"gala.committee": "gin+sage+gmt"})
    before = copy.deepcopy(run.models)
    scoring.adapt(stage, run)
    assert len(calls) == 1
    assert all(not torch.equal(a.classifier.weight, b.classifier.weight) for a, b in zip(before, run.models))


@pytest.mark.parametrize("method", ["gala", "gala_released"])
@pytest.mark.parametrize("sizes", [[1], [4], [1, 3, 1]])
def test_lone_nodes_and_no_edges(method, sizes):
    source = random_domain(0, largest=1)
    bare = replace(graphs_of(*[[]] * len(sizes), sizes=sizes), features=random_graphs(0).features)
    assert adapted(method, source, Labelled(bare, np.zeros(len(sizes), int), 2)).probabilities.shape == (len(sizes), 2)
