"""The subtree kernel against worked values and PyG, and its SVM against one on the full count vectors."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.svm import LinearSVC
from support import adapted, graphs_of, random_domain, random_graphs, started, whole_batch
from torch_geometric.nn import WLConv

from sfgda.methods.core.subtrees import subtree_counts
from sfgda.methods.wl import Basis, fit, vectors
from sfgda.tasks.graphs import Labelled


def count_vectors(graphs, depth):
    parts = subtree_counts(graphs, depth)
    columns = [np.unique(part.colour, return_inverse=True)[1] for part in parts]
    return sparse.hstack([sparse.coo_array((p.count, (p.graph, c))) for p, c in zip(parts, columns)]).toarray()


def kernel(graphs, depth):
    counts = count_vectors(graphs, depth)
    return counts @ counts.T


def test_a_path_and_a_triangle_by_hand():
    found = kernel(graphs_of([(0, 1), (1, 2)], [(0, 1), (1, 2), (0, 2)]), 1)
    assert found.tolist() == [[14, 12], [12, 18]]
    assert found[0, 1] / np.sqrt(found[0, 0] * found[1, 1]) == pytest.approx(0.7559, abs=5e-5)


def test_a_hexagon_looks_like_two_triangles():
    hexagon, triangles = [(v, (v + 1) % 6) for v in range(6)], [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5)]
    np.testing.assert_array_equal(*count_vectors(graphs_of(hexagon, triangles), 5))


@pytest.mark.parametrize("seed", range(2))
def test_the_kernel_equals_pygs(seed):
    graphs = random_graphs(seed)
    data = whole_batch(graphs).pyg().cpu()
    colours = data.x.argmax(1)
    histograms = [torch.zeros(len(graphs), 3, dtype=torch.long).index_add(0, data.batch, data.x.long())]
    for conv in (WLConv() for _ in range(3)):
        colours = conv(colours, data.edge_index)
        histograms.append(conv.histogram(colours, data.batch))
    counts = torch.cat(histograms, 1).numpy()
    np.testing.assert_array_equal(kernel(graphs, 3), counts @ counts.T)


def test_shared_axes_give_the_svm_of_the_full_count_vectors():
    data, is_training = random_domain(0, count=60), np.arange(60) < 40
    counts, full = subtree_counts(data.graphs, 3), count_vectors(data.graphs, 3)
    x = vectors([Basis.of(part, is_training).project(part, 60) for part in counts], counts)
    full = full / np.linalg.norm(full, axis=1, keepdims=True)
    assert x.shape[1] < full[:40].any(0).sum()
    np.testing.assert_allclose((x @ x[:40].T).toarray(), full @ full[:40].T, atol=1e-6)
    weights, bias = fit(x[:40], data.labels[:40], 2, cost=1, seed=0)
    expected = LinearSVC(tol=1e-8, dual=False).fit(full[:40], data.labels[:40]).decision_function(full)
    np.testing.assert_allclose((x @ weights + bias) @ [-1, 1], expected, atol=0.03)  # the solver's tolerance


def test_it_learns_though_the_target_numbers_its_features_differently():
    source, target = random_domain(0, count=200), random_domain(1, count=100)
    renumbered = replace(target.graphs, features=target.graphs.features[::-1].copy(), codes=2 - target.graphs.codes)
    found = adapted("wl", source, replace(target, graphs=renumbered)).probabilities
    assert torch.equal(found, adapted("wl", source, target).probabilities)
    assert np.mean(found.argmax(1).cpu().numpy() == target.labels) > 0.75


@pytest.mark.parametrize("continuous", [False, True])
def test_the_source_decides_whether_degrees_replace_features(continuous):
    _, run = started("wl", random_domain(0, continuous=continuous), random_domain(1, continuous=not continuous))
    assert run.artefacts["wl_svm"]["by_degree"].item() == continuous


@pytest.mark.parametrize("labels", [[2, 2], [0, 2], [0, 1, 3]])
def test_classes_that_the_source_lacks_get_no_probability(labels):
    source = Labelled(random_graphs(0), np.resize(labels, 40), 4)
    lone_node = Labelled(graphs_of([], sizes=[1], features=[[0, 0, 0]]), np.zeros(1, int), 4)
    assert adapted("wl", source, lone_node).probabilities[0].nonzero().flatten().tolist() == sorted(set(labels))
