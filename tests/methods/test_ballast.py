"""Ballast's parts on cases with known answers, and its two branches."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from support import adapted, graphs_of, random_domain, started

from sfgda.methods.ballast import members_of, mixed, mixture_weights, reweighted, with_shares
from sfgda.methods.core.count_model import CountModel
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.scores import score

TRAINED = {"source.epochs": 10, "source.rate": 0.01}


def test_mixture_weights_count_the_graphs_that_each_member_explains():
    likelihoods = torch.tensor([[1.0] * 30 + [0] * 10, [0.0] * 30 + [1] * 10])
    assert mixture_weights(likelihoods).tolist() == pytest.approx([(30 + 2) / 44, (10 + 2) / 44])


def test_a_change_of_prior_follows_bayes_rule():
    found = reweighted(torch.tensor([[0.6, 0.4]]), torch.tensor([0.2, 0.8]), torch.tensor([0.5, 0.5]))
    assert found[0].tolist() == pytest.approx([0.12 / 0.44, 0.32 / 0.44])


@pytest.mark.parametrize("seed", range(3))
def test_alignment_reaches_the_shares_by_a_bias_alone(seed):
    p = torch.randn(200, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)).softmax(1)
    aligned = with_shares(p, torch.tensor([0.7, 0.2, 0.1]))
    assert aligned.mean(0).tolist() == pytest.approx([0.7, 0.2, 0.1], abs=1e-4)
    bias = aligned.log() - p.log()
    assert (bias - bias[:, :1]).std(0).max() < 1e-9


def test_the_count_model_keeps_no_subtree_of_a_single_graph():
    path, star = [(0, 1), (1, 2)], [(0, 1), (0, 2), (0, 3), (0, 4)]
    of_paths = set(CountModel.unfitted(graphs_of(path, path)).colours)
    assert set(CountModel.unfitted(graphs_of(path, path, star)).colours) == of_paths and len(of_paths) == 1 + 2 * 3


def test_the_released_count_model_predicts_as_scikit_learn_does():
    source, target = random_domain(0, count=100), random_domain(1)
    model = CountModel.unfitted(source.graphs)
    taught, asked = model.design(source.graphs), model.design(target.graphs)
    released = CountModel.from_tensors(model.fitted(taught, source.labels, 2).tensors())
    expected = LogisticRegression().fit(taught, source.labels).predict_proba(asked)
    np.testing.assert_allclose(released.probabilities(released.design(target.graphs)), expected, atol=1e-9)


def test_moved_features_are_met_with_the_targets_statistics():
    source, target = (random_domain(seed, count=200, continuous=True) for seed in (0, 1))
    moved = replace(target, graphs=replace(target.graphs, features=target.graphs.features + np.float32([3, 0, 0])))
    before, after = (
        score("accuracy", target.labels, adapted(name, source, moved, TRAINED).probabilities.cpu().numpy())
        for name in ("ballast_committee", "ballast")
    )
    assert before < 65 and after > 75


def test_a_moved_prior_is_followed_further_than_the_committee_follows_it():
    source, whole = random_domain(0, count=200), random_domain(1, count=300)
    kept = np.flatnonzero((whole.labels == 1) | (np.arange(300) < 40))
    target = Labelled(whole.graphs.take(kept), whole.labels[kept], 2)
    _, run = started("ballast", source, target, TRAINED)
    before = mixed(run, members_of(run))
    assert before[:, 1].mean() + 0.02 < adapted("ballast", source, target, TRAINED).probabilities[:, 1].mean()
    off = {"ballast.margin": 10, "ballast.align": False, "ballast.prior_steps": 0}
    for settings in (off, {"ballast.least_confidence": 1}):
        torch.testing.assert_close(adapted("ballast", source, target, TRAINED | settings).probabilities, before)
