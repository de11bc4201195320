"""The base methods, against their definitions."""

import copy

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.neighbors import KNeighborsClassifier
from support import DEVICE, random_domain, started, whole_batch

from sfgda.benchmark import scoring
from sfgda.methods.matcha import graphpatcher
from sfgda.methods.matcha.adanpc import votes
from sfgda.methods.matcha.backbones import GPRGNN
from sfgda.methods.matcha.egos import Egos
from sfgda.methods.matcha.network import Network, whole
from sfgda.methods.matcha.soga import partners
from sfgda.methods.matcha.t3a import prototypes
from sfgda.tasks.graphs import Graphs
from sfgda.tasks.specimens import network


def finished(stage, run):
    """The last prediction, and the names of the primary model's tensors that changed."""
    before = copy.deepcopy(run.model.state_dict())
    *_, last = scoring.adapt(stage, run).values()
    return last, {name for name, tensor in run.model.state_dict().items() if not torch.equal(tensor, before[name])}


@pytest.mark.parametrize("supports", [0, 1, 4])
def test_t3a_prototypes_are_unit_sums_of_the_surest_candidates(supports, doubles):
    torch.manual_seed(0)
    z, classifier = torch.randn(30, 5), torch.nn.Linear(5, 4).requires_grad_(False)
    classifier.bias[3] = -100  # no candidate has this class
    candidates = torch.cat([classifier.weight, z])
    logits = classifier(candidates)
    doubt = torch.distributions.Categorical(logits=logits).entropy()
    found = prototypes(z, classifier, supports)
    for label in range(3):
        members = sorted((logits.argmax(1) == label).nonzero()[:, 0], key=lambda row: doubt[row])[: supports or None]
        total = sum(candidates[row] / candidates[row].norm() for row in members)
        torch.testing.assert_close(found[label], total / total.norm())
    assert found.norm(dim=1).tolist() == pytest.approx([1, 1, 1, 0])


def test_tent_on_nodes_changes_only_batch_norm_and_equals_the_plain_loop(node_run):
    stage, run = node_run("tent", {"tent.steps": 5, "tent.rate": 1})
    plain, batch = copy.deepcopy(run.model), whole(run.target)
    plain.norm.train()
    optimiser = torch.optim.SGD(plain.norm.parameters(), 1)
    for _ in range(5):
        optimiser.zero_grad()
        torch.distributions.Categorical(logits=plain.outputs(batch)[1]).entropy().mean().backward()
        optimiser.step()
    last, changed = finished(stage, run)
    assert changed == {"norm.weight", "norm.bias", "norm.running_mean", "norm.running_var"}
    torch.testing.assert_close(last.probabilities, plain(batch).softmax(1), atol=1e-3, rtol=0)


def test_tent_on_graphs_changes_only_batch_norm_and_takes_the_targets_statistics():
    target = random_domain(1, count=30, continuous=True)
    stage, run = started("tent", random_domain(0, continuous=True), target)
    changed = finished(stage, run)[1]
    assert {"entry_norm.weight", "norms.2.bias"} < changed and all("norm" in name for name in changed)
    torch.testing.assert_close(run.model.entry_norm.running_mean, run.model.entry(whole(run.target).x).mean(0))


@pytest.mark.parametrize("k", [1, 5])
def test_adanpc_is_a_weighted_nearest_neighbour_vote(k, doubles):
    torch.manual_seed(0)
    z, keys, labels = torch.randn(40, 5), F.normalize(torch.randn(60, 5)), torch.arange(60) % 3
    knn = KNeighborsClassifier(k, metric="cosine", weights=lambda distances: np.exp(-distances / 0.1))
    expected = knn.fit(keys, labels).predict_proba(z)
    np.testing.assert_allclose(votes(z, keys, F.one_hot(labels).double(), k, 0.1), expected, atol=1e-4)


def test_adanpc_remembers_only_labelled_source_nodes(node_run):
    labels = network(0, 0.8).labels
    assert node_run("adanpc")[1].artefacts["memory"]["labels"].tolist() == labels[labels >= 0].tolist()


@pytest.mark.parametrize(("budget", "steps"), [(0, 5), (0.05, 4), (0.05, 5), (0.3, 10)])
def test_gtrans_deletes_whole_edges_within_its_budget_and_leaves_the_model(budget, steps, node_run, monkeypatch):
    stage, run = node_run("gtrans", {"gtrans.budget": budget, "gtrans.steps": steps, "gtrans.edge_rate": 0.5})
    used, weighted = [], Network.weighted
    monkeypatch.setattr(Network, "weighted", lambda self, weights: used.append(weights) or weighted(self, weights))
    assert not finished(stage, run)[1]
    kept = run.target.graphs.adjacency()
    kept.data = used[-1].cpu().numpy()
    deleted, allowed = (kept.data == 0).sum() // 2, int(budget * kept.nnz / 2) * (steps > 4)
    assert set(kept.data) <= {0, 1} and not (kept != kept.T).nnz
    assert min(allowed, 1) <= deleted <= allowed


@pytest.mark.parametrize("steps", [0, 3])
def test_gtrans_equals_the_plain_loop_on_shifted_features(steps, node_run, doubles):
    stage, run = node_run("gtrans", {"gtrans.steps": steps, "gtrans.feature_rate": 0.05})
    model, batch = copy.deepcopy(run.model), whole(run.target)
    offset, ones = torch.zeros_like(batch.x, requires_grad=True), batch.x.new_ones(len(batch.graphs.neighbours))
    optimiser = torch.optim.Adam([offset], 0.05)
    for step in range(steps):
        rng, x = run.streams.numpy("gtrans", step), batch.x + offset
        dropped = batch.edited(x, ones * ones.new_tensor(rng.random(len(ones)) >= 0.05))
        z, z_drop, z_shuffle = map(model.embed, (batch.edited(x), dropped, batch.edited(x[rng.permutation(90)])))
        optimiser.zero_grad()
        (F.cosine_similarity(z, z_shuffle) - F.cosine_similarity(z_drop, z)).mean().backward()
        optimiser.step()
    expected = model(batch.edited(batch.x + offset)).softmax(1)
    torch.testing.assert_close(finished(stage, run)[0].probabilities, expected, atol=1e-4, rtol=0)


def test_soga_pairs_a_node_with_a_neighbour_and_draws_negatives_by_degree():
    star = Graphs.from_edges(np.ones((400, 1)), np.stack([np.zeros(398, int), np.arange(1, 399)]), np.array([400]))
    drawn = partners(star, np.random.default_rng(0))
    assert 1 <= drawn[0, 0] <= 398 and not drawn[1:399, 0].any() and drawn[399, 0] == 399
    assert np.mean(drawn[:, 1:] == 0) == pytest.approx(0.5, abs=0.04) and 399 not in drawn[:, 1:]


def test_soga_updates_every_parameter(node_run):
    stage, run = node_run("soga")
    assert finished(stage, run)[1] >= {"entry.weight", "norm.weight", "classifier.weight", "hop_weights"}


@pytest.mark.parametrize("removal", [0, 0.5, 1])
def test_ego_graphs_equal_networkx(removal):
    adjacency = network(0, 0.5, directed=True).graphs.adjacency()
    graph, anchors = nx.from_scipy_sparse_array(adjacency, create_using=nx.DiGraph), np.tile(np.arange(90), 2)
    egos = Egos.around(adjacency, anchors, removal, np.random.default_rng(0))
    blocks, gone = nx.from_scipy_sparse_array(egos.adjacency, create_using=nx.DiGraph), []
    for anchor, centre in zip(anchors, egos.centres):
        found = nx.relabel_nodes(nx.ego_graph(blocks, centre, 99), dict(enumerate(egos.nodes)))
        removed = set(graph[anchor]) - set(found)
        gone += [node in removed for node in graph[anchor]]
        expected = nx.ego_graph(nx.restricted_view(graph, removed, []), anchor, 2)
        assert egos.nodes[centre] == anchor and set(found.edges) == set(expected.edges)
        rows, left = list(nx.ego_graph(blocks, centre, 99)), nx.restricted_view(graph, removed, [])
        degrees = [blocks.out_degree(row) + egos.outside[row] for row in rows]
        assert degrees == [left.out_degree(node) for node in egos.nodes[rows]]
    assert np.mean(gone) == pytest.approx(removal, abs=0.1)


def test_patched_ego_graphs_give_what_patching_the_whole_graph_does_within_two_hops(perturbed, doubles):
    graphs, model = network(0, 0.5).graphs, perturbed(GPRGNN, layers=2)
    batch, anchors = whole_batch(graphs), np.array([3, 50, 7])
    generator, virtual = graphpatcher.Generator(8, 16).to(DEVICE).eval(), list(torch.randn(2, 3, 8, device=DEVICE))
    egos = Egos.around(graphs.adjacency(), anchors).patched().patched()
    h, *of_virtual = (model.activate(model.entry(x)) for x in [batch.x, *virtual])
    logits, generated = graphpatcher.Reader(egos, DEVICE)(model, h, of_virtual), generator(egos, batch.x, virtual)
    for place, anchor in enumerate(anchors):
        x = torch.cat([batch.x, *(added[[place]] for added in virtual)])
        edges = np.hstack([[graphs.neighbours, graphs.receivers], [[90, 91], [anchor, anchor]]])
        patched = Graphs.from_edges(np.zeros(x.shape), edges, np.array([len(x)]), directed=True)
        torch.testing.assert_close(logits[place], model(whole_batch(patched).edited(x))[anchor])
        means = F.normalize(torch.tensor(patched.adjacency().toarray() + np.eye(len(x)), device=DEVICE), p=1)
        hidden = generator.second(means @ generator.first(means @ x).relu()).relu()
        torch.testing.assert_close(generated[place], generator.mlp(torch.cat([hidden, x], 1))[anchor])


def test_graphpatchers_generator_lowers_its_divergence(node_run, monkeypatch):
    run, losses, divergence = node_run("erm", {"node.epochs": 100})[1], [], F.kl_div
    monkeypatch.setattr(F, "kl_div", lambda *both, **how: losses.append(divergence(*both, **how)) or losses[-1])
    for rate in (0, 0.01):
        run.streams.seed_torch("dropout")
        assert graphpatcher.patches(run, steps=25, rate=rate, width=16)["virtual"].shape == (3, 90, 8)
    untrained, trained = torch.stack(losses).view(2, -1)[:, -15:].sum(1)  # on the same anchors
    assert trained < 0.97 * untrained
