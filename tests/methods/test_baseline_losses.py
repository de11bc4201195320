"""The adaptation baselines' formulas, against worked values, and against the same sums written as loops."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pytest import approx
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from support import double_precision, graphs_of
from torch.testing import assert_close

from sfgda.methods import Prediction, graphcta, nrc, nvc_lln, sfda2, sfda_lln, shot, soga, ucon_sfda
from sfgda.methods.core.banks import Banks, MomentumBanks, members, sharpened
from sfgda.methods.core.budget import project
from sfgda.methods.core.clustering import attract_and_disperse, decayed, repulsion
from sfgda.methods.core.information import entropy, information_loss, nce
from sfgda.methods.core.mixing import sparsemax

T = torch.tensor


def drawn(count=30, classes=3, seed=0):
    torch.manual_seed(seed)
    return Prediction((2 * torch.randn(count, classes)).softmax(1), torch.randn(count, 4))


def cosine_ranking(queries, bank):
    return (cdist(queries, bank, "cosine") + 9 * np.eye(len(bank))).argsort(1)


@pytest.mark.parametrize("classes", [2, 10])
def test_information_loss_is_lowest_when_balanced_and_zero_when_rows_are_equal(classes):
    assert information_loss(torch.eye(classes).repeat(3, 1)) == approx(-math.log(classes), abs=2e-4)
    assert information_loss(drawn(1, classes).probabilities.expand(7, -1)) == approx(0, abs=1e-6)


def test_shot_relabels_by_centroid_and_never_gives_a_class_that_nothing_is_predicted_as():
    z = T([[9.0, 0], [9, 1], [9, -1], [0, 9], [1, 9], [-9, -9]])
    first, second, torn = [0.9, 0.1, 0], [0.1, 0.9, 0], [0.35, 0.33, 0.32]
    labels = shot.centroid_labels(Prediction(T([first, first, [0.4, 0.6, 0], second, second, torn]), z))
    assert labels[:5].tolist() == [0, 0, 0, 1, 1] and labels[5] != 2


def test_nrc_with_identical_predictions_and_reciprocal_neighbours():
    p = T([[1.0, 0]]).repeat(6, 1)
    banks = Banks(Prediction(p, drawn(6).embeddings))
    assert nrc.neighbourhood_loss(p, torch.arange(6), banks, 5, 5) == approx(-5 * (1 + 0.1 * 5), abs=1e-4)


def test_nrc_and_aad_equal_their_sums():
    source, rows = drawn(), T([3, 17, 4, 29])
    p, bank, ranked = drawn(4, seed=1).probabilities, source.probabilities, cosine_ranking(*[source.embeddings] * 2)
    pulled = sum(
        (1 if i in ranked[j, :2] else 0.1) * own @ bank[j] + sum(0.1 * own @ bank[k] for k in ranked[j, :2])
        for i, own in zip(rows.tolist(), p)
        for j in ranked[i, :3]
    )
    assert_close(nrc.neighbourhood_loss(p, rows, Banks(source), 3, 2), -pulled / 4 - entropy(p.mean(0)))
    attracted = sum(own @ bank[j] for i, own in zip(rows, p) for j in ranked[i, :3])
    for power in (1, 2):
        repelled = sum((p[i] @ p[j]) ** power for i in range(4) for j in range(4) if i != j) * 63 / 3
        assert_close(attract_and_disperse(p, rows, Banks(source), 3, 0.5, power), (0.5 * repelled - attracted) / 4)


@pytest.mark.parametrize("size", [2, 64, 128])
def test_repulsion_has_its_closed_form_at_a_batch_of_64_and_is_scaled_to_it(size):
    p = drawn(size).probabilities
    assert_close(repulsion(p), (size * p.mean(0).square().sum() - p.square().sum(1).mean()) * 63 / (size - 1))
    assert (decayed(0, 5), decayed(0.1, 5)) == (1, 1 / 32)


def test_banks_overwrite_their_own_copy_and_exclude_a_graph_by_id():
    source = Prediction(T([[0.5, 0.5]]).repeat(3, 1), T([[1.0, 0], [1, 0], [0, 1]]))
    banks = Banks(source)
    assert banks.neighbours(T([0, 1]), 9).tolist() == [[1, 2], [0, 2]]
    banks.store(T([2]), T([[3.0, 4]]), T([[1.0, 0]]))
    assert_close((banks.embeddings[2], banks.predictions[2]), (T([0.6, 0.8]), T([1.0, 0])))
    assert source.probabilities[2, 0] == 0.5


def test_early_learning_at_the_first_visit():
    averages = torch.zeros(2, 2)
    assert sfda_lln.early_learning_loss(T([[0.8, 0.2]]), T([1]), averages, 0.6) == approx(-0.31745, abs=1e-5)
    assert_close(averages, T([[0, 0], [0.32, 0.08]]))


@double_precision()
def test_streaming_covariances_and_their_gradient_equal_the_one_shot_ones():
    source, statistics = drawn(40), sfda2.ClassCovariances(4, 4, torch.device("cpu"))
    z, predicted = source.embeddings.requires_grad_(), F.pad(members(source.probabilities), (0, 1))
    for part in torch.arange(40).split([1, 2, 20, 17]):
        streamed = statistics.update(z[part], predicted[part])
    whole = torch.stack([z[predicted[:, c] > 0].T.cov(correction=0) for c in range(3)] + [torch.zeros(4, 4)])
    assert_close(streamed, whole)
    ours, theirs = (torch.autograd.grad(each.sin().sum(), z)[0] for each in (streamed, whole))
    assert_close(ours[23:], theirs[23:])


def test_implicit_augmentation():
    blank = sfda2.augmentation_loss(torch.zeros(2, 2), torch.eye(2), torch.ones(2, 4), torch.zeros(2, 4, 4), 5)
    assert blank == approx(4 * math.log(2))
    logits, w, roots = drawn(5).probabilities.log(), torch.randn(3, 4), torch.randn(3, 4, 4)
    sigma = roots @ roots.mT
    expected = sum(
        2
        * T([row[k] - row[c] + 0.15 * (w[k] - w[c]) @ sigma[row.argmax()] @ (w[k] - w[c]) for k in range(3)]).logsumexp(
            0
        )
        for row in logits
        for c in range(3)
    )
    assert_close(sfda2.augmentation_loss(logits, members(logits), w, sigma, 0.3), expected / 5)


def test_disentanglement():
    p, across, along = T([[0.8, 0.2], [0.4, 0.6]]), torch.diag(T([1.0, 0])), torch.diag(T([0.0, 1]))
    assert sfda2.disentanglement_loss(torch.stack([across, 3 * across]), p) == approx(0)
    assert sfda2.disentanglement_loss(torch.stack([across, along]), p) == approx(-0.44)
    assert sfda2.disentanglement_loss(torch.stack([across, along]), p[:1]) == 0


def test_nvc_weights_and_generalised_cross_entropy():
    p = T([[0.8, 0.2]])
    assert nvc_lln.certainty(p) == approx(0.27807, abs=5e-5)
    assert nvc_lln.robust_loss(p, 0.2) == approx(0.21824, abs=1e-5)
    assert nvc_lln.robust_loss(T([[0.8, 0.2], [0, 1]]), 0.2) == approx(0.27807 * 0.21824 / 2, abs=1e-5)


def test_ucon_flags_and_candidates_only_grow():
    partial, rows = ucon_sfda.PartialLabels(T([[0.52, 0.48], [0.6, 0.4]]), 1, 1.1), T([0, 1])
    assert partial.uncertain.tolist() == [True, False]
    assert_close(partial.targets(rows[:1]), T([[0.95, 0.05]]))
    later = T([[0.1, 0.9], [0.9, 0.1]])
    partial.observe(rows, later)
    assert partial.uncertain.tolist() == [True, False]
    assert_close(partial.targets(rows), T([[0.5, 0.5], [0.95, 0.05]]))
    assert partial.loss(rows, later) == approx(-math.log(0.09) / 2, abs=1e-4)
    assert partial.loss(rows[1:], later[1:]) == 0


def test_nce():
    p, (one, other) = T([[0.3, 0.7]]), torch.eye(2)[:, None]
    assert nce(p, p, p.expand(1, 5, 2)) == approx(math.log(5))
    assert nce(one, one, other.expand(1, 5, 2)) == approx(math.log(5) - 1)


def test_soga_links_graphs_of_like_role():
    path, star = ([(i, i + 1) for i in range(n)] for n in (11, 12)), ([(0, i + 1) for i in range(n)] for n in (11, 12))
    descriptors = soga.role_descriptors(graphs_of(*path, *star))
    assert soga.euclidean_neighbours(T(descriptors), 1).flatten().tolist() == [1, 0, 3, 2]
    points = drawn().embeddings
    assert np.array_equal(soga.euclidean_neighbours(points, 5), cdist(points, points).argsort(1)[:, 1:6])


def test_soga_draws_positives_among_links_and_negatives_among_others_by_degree():
    links, ids, rng = soga.Links(T([[1], [0], [0], [0]])), np.array([2, 0, 1]), np.random.default_rng(0)
    positives = np.array([links.positives(ids, rng) for _ in range(50)])
    assert [set(column) for column in positives.T] == [{0}, {1, 2, 3}, {0}]
    negatives = np.hstack([links.negatives(ids, rng) for _ in range(400)])
    shares = np.array([np.bincount(row, minlength=4) / len(row) for row in negatives])
    assert shares == approx(np.array([[0.75, 0.25, 0, 0], [0, 0.5, 0.5, 0], [0.75, 0, 0.25, 0]]), abs=0.03)
    assert (negatives != ids[:, None]).all()


def test_projection_onto_a_budget():
    assert_close(project(T([0.9, 0.8, 0.1]), 1), T([0.55, 0.45, 0]))
    assert project(T([1.5, -1, 0.25]), 2).tolist() == [1, 0, 0.25]
    assert project(T([]), 1).tolist() == []


@pytest.mark.parametrize("seed", range(3))
def test_projection_for_each_graph_equals_a_solvers(seed):
    rng = np.random.default_rng(seed)
    delta, owners, budgets = rng.normal(0.5, 0.7, 20), rng.integers(4, size=20), np.array([0, 0.7, 2, 9, 1])
    within = {"type": "ineq", "fun": lambda x: budgets - np.bincount(owners, x, 5)}
    solved = minimize(lambda x: ((x - delta) ** 2).sum(), 0 * delta, bounds=[(0, 1)] * 20, constraints=within, tol=1e-9)
    assert project(T(delta), T(budgets), T(owners)).numpy() == approx(solved.x, abs=1e-4)


def test_momentum_banks_favour_the_new_and_sharpen_over_graphs():
    old, new = drawn(), drawn(seed=1)
    assert_close(sharpened(new.probabilities).sum(0), torch.ones(3))
    banks, squares = MomentumBanks(old), new.probabilities**2
    banks.refresh(new)
    assert_close(banks.embeddings, 0.1 * old.embeddings + 0.9 * new.embeddings)
    assert_close(banks.predictions, 0.1 * old.probabilities + 0.9 * squares / squares.sum(0))
    near = cosine_ranking(new.embeddings, banks.embeddings)[:, :5]
    assert torch.equal(banks.votes(5).argmax(1), banks.predictions[near].mean(1).argmax(1))


def test_graphcta_model_losses_equal_their_sums():
    source = drawn(6)
    z, logits, labels, prototypes = (
        source.embeddings.abs(),
        source.probabilities.log(),
        T([0, 1, 2] * 2),
        torch.rand(3, 4),
    )
    s, among = 1 - cdist(z, prototypes, "cosine"), 1 - cdist(z, z, "cosine")
    w = s[range(6), labels]
    rivals = [np.exp(5 * np.append(np.delete(s[i], i % 3), np.delete(among[i], i))).sum() for i in range(6)]
    weighted, contrast = graphcta.model_losses(z, logits, torch.eye(3)[labels], prototypes, 0.2)
    assert weighted == approx(-w @ logits[range(6), labels].numpy() / w.sum(), abs=1e-5)
    assert contrast == approx(-np.log(np.exp(5 * w) / rivals).mean(), abs=1e-5)


@double_precision()
def test_graphcta_loss_on_the_edits_equals_its_sum():
    source = drawn(100)
    p, z, every = source.probabilities, source.embeddings, torch.arange(100)
    h, labels, chosen = entropy(p), p.argmax(1), []
    for c in range(3):
        ranked = sorted(every[labels == c].tolist(), key=lambda i: h[i])
        chosen += ranked[: len(ranked) * int((h < h.mean()).sum()) // 500]
    assert every[graphcta.confident(p)].tolist() == sorted(chosen) != []
    near = (z @ z.T).fill_diagonal_(-math.inf).topk(5).indices
    bank_terms = sum((z[labels != labels[i]] @ z[i]).mean() - (z[near[i]] @ z[i]).mean() for i in every) / 100
    expected = F.cross_entropy(p.log()[chosen], labels[chosen]) + 0.1 * bank_terms
    assert_close(graphcta.graph_loss(MomentumBanks(source), 5, 0.1)(every, z, p.log()), 100 * expected)


def test_sparsemax():
    assert sparsemax(T([[0.5, 0], [2, 0]])).tolist() == [[0.75, 0.25], [1, 0]]
    assert torch.autograd.gradcheck(sparsemax, drawn().embeddings.double().requires_grad_())
