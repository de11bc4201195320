"""Each of S²PLR's equations on a case worked on paper, and its rearranged loop against Algorithm 1 as printed."""

import copy
from math import e, log

import numpy as np
import pytest
import torch
from support import DEVICE, adapted, double_precision, random_domain, started

from sfgda.benchmark import scoring
from sfgda.benchmark.grid import studies
from sfgda.methods import Shape
from sfgda.methods.core.augment import augment
from sfgda.methods.core.loader import evaluate
from sfgda.methods.core.neighbours import cosine_neighbours
from sfgda.methods.encoders.gin import GIN
from sfgda.methods.s2plr import Votes, consistency, contrastive_loss, hard_loss, soft_loss

# Two experts on four graphs, as the probability of class 0.
FIRST_CLASS = torch.tensor([[0.9, 1.0, 0.6, 0.1], [0.9, 0.7, 0.6, 0.2]], dtype=torch.float64)
VOTES = Votes.of(torch.stack([FIRST_CLASS, 1 - FIRST_CLASS], 2))
LOG_P = torch.tensor([[0.8, 0.2], [0.5, 0.5], [0.1, 0.9]]).log()


def test_consensus_label_and_confidence():  # Eq. 10
    assert VOTES.consensus[:, 0].tolist() == pytest.approx([0.9, 0.85, 0.6, 0.15])
    assert VOTES.label.tolist() == [0, 0, 0, 1]
    assert VOTES.confidence.tolist() == pytest.approx([0.9, 0.85, 0.6, 0.85])


def test_variance():  # Eq. 11: both experts are 0.15 off in both classes on graph 1
    assert VOTES.variance.tolist() == pytest.approx([0, 2 * 0.15**2, 0, 2 * 0.05**2])


def test_candidates_pass_both_filters():  # Eq. 12: the median variance is 0.0025, and the 75th percentile 0.015
    assert VOTES.candidates(0.8, 50).tolist() == [True, False, False, False]
    assert VOTES.candidates(0.8, 75).tolist() == [True, False, False, True]
    assert VOTES.candidates(0.5, 50).tolist() == [True, False, True, False]


def test_a_single_expert_is_filtered_by_confidence_alone():
    assert Votes.of(VOTES.consensus[None]).candidates(0.8, 50).tolist() == [True, True, False, True]


def test_contrastive_loss():  # Eq. 13 and 14: each anchor has its partner at cosine 1, and two others at 0
    loss = contrastive_loss(torch.tensor([[2.0, 0], [0, 3]]), torch.tensor([[5.0, 0], [0, 1]]), tau=0.5)
    assert loss.item() == pytest.approx(-log(e**2 / (e**2 + 2)))


def test_consistency_counts_neighbours_that_agree_and_are_candidates():  # Eq. 15
    label, candidate = torch.tensor([0, 0, 0, 1]), torch.tensor([True, True, False, True])
    neighbours = torch.tensor([[1, 2], [0, 3], [0, 1], [0, 1]])
    assert consistency(label, candidate, neighbours).tolist() == [0.5, 0.5, 1, 0]


@pytest.mark.parametrize("agreeing", range(11))
def test_a_share_equal_to_the_threshold_reaches_it(agreeing):  # Eq. 16
    share = consistency(torch.zeros(10), torch.arange(10) < agreeing, torch.arange(10).expand(10, -1))
    assert (share >= agreeing / 10).all()


def test_soft_loss():  # Eq. 17 and 18
    consensus, uncertain = torch.tensor([[0.5, 0.5], [1, 0], [0.5, 0.5]]), torch.tensor([True, True, False])
    first = -0.8 * log(0.8) - 0.2 * log(0.2) + 2 * (0.5 * log(0.5 / 0.8) + 0.5 * log(0.5 / 0.2))
    assert soft_loss(LOG_P, consensus, uncertain, lambda_kl=2).item() == pytest.approx((first + 3 * log(2)) / 2)


def test_hard_loss():  # Eq. 19
    label = torch.tensor([0, 0, 0])
    assert hard_loss(LOG_P, label, torch.tensor([True, False, True])).item() == pytest.approx(-log(0.8 * 0.1) / 2)
    assert hard_loss(LOG_P, label, torch.zeros(3, dtype=torch.bool)).item() == 0


SOURCE, TARGET = random_domain(0, count=80), random_domain(1, count=70, largest=16)
TRAINED = {"source.epochs": 8, "source.rate": 0.01, "adapt.rate": 0.01, "s2plr.zeta": 0.6, "s2plr.rho_min": 0.3}


@double_precision()
def test_the_shared_structure_artefact_gives_algorithm_1s_result():  # Eq. 20, with one optimiser for both networks
    stage, run = started("s2plr", SOURCE, TARGET, TRAINED | {"adapt.epochs": 3})
    model, experts = copy.deepcopy(run.model), copy.deepcopy(run.models)
    with run.streams.initialising("structure init"):
        structure = GIN(Shape(3, 16, 3, 16)).to(DEVICE)
    optimiser = torch.optim.Adam([*model.parameters(), *structure.parameters()], 0.01, weight_decay=1e-12)

    def steps(stream, epoch, classifier_loss):
        rng = run.streams.numpy(f"{stream} augmentation", epoch)
        for batch in run.batches(epoch, stream=stream):
            views = [structure(augment(batch, rng, 0.1, 0.1, 0.9)) for _ in range(2)]
            optimiser.zero_grad()
            (classifier_loss(batch) + contrastive_loss(*views, 0.2)).backward()
            optimiser.step()

    def on_both_sets(batch):
        log_p, hard = model.train()(batch).log_softmax(1), safe[batch.index]
        soft = soft_loss(log_p, votes.consensus[batch.index], ~hard, 1)
        return hard_loss(log_p, votes.label[batch.index], hard) + 0.5 * soft

    for epoch in range(2):
        steps("warm-up", epoch, lambda batch: 0)
    for epoch in range(3):
        votes = Votes.of(torch.stack([run.target.predict(expert).probabilities for expert in experts]))
        candidate = votes.candidates(0.6, 50)
        neighbours = cosine_neighbours(evaluate(structure, run.target.prediction_batches(structure))[1], 10)
        safe = candidate & (consistency(votes.label, candidate, neighbours) >= 0.3)
        steps("order", epoch, on_both_sets)

    found = scoring.adapt(stage, run)[3]
    assert 0 < safe.sum() < candidate.sum() and torch.equal(found.masks["safe"], safe)
    torch.testing.assert_close(found.probabilities, run.target.predict(model).probabilities)


def test_each_ablation_switches_off_just_its_own_component():
    ablations = [grid["set"] for grid in studies()["ablations"]["grids"][1:]]
    full, me, cf, ts, nc, sr = (adapted("s2plr", SOURCE, TARGET, TRAINED | off) for off in [{}, *ablations])
    _, run = started("s2plr", SOURCE, TARGET, TRAINED)
    primary, votes = run.source_predictions[0], Votes.of(torch.stack([p.probabilities for p in run.source_predictions]))
    learnt = run.artefacts["structure"]["neighbours"][-1].long()
    confident, steady = votes.confidence >= 0.6, votes.variance <= votes.variance.quantile(0.5)

    def selects(prediction, label, candidate, neighbours):
        safe = candidate if neighbours is None else candidate & (consistency(label, candidate, neighbours) >= 0.3)
        return torch.equal(prediction.masks["candidate"], candidate) and torch.equal(prediction.masks["safe"], safe)

    assert selects(full, votes.label, confident & steady, learnt)
    assert selects(me, primary.probabilities.argmax(1), primary.probabilities.amax(1) >= 0.6, learnt)
    assert selects(cf, votes.label, steady, learnt)
    assert selects(ts, votes.label, confident & steady, cosine_neighbours(primary.embeddings, 10))
    assert selects(nc, votes.label, confident & steady, None)
    assert selects(sr, votes.label, confident & steady, learnt)
    assert not any(np.allclose(full.probabilities.cpu(), other.probabilities.cpu()) for other in (me, cf, ts, nc, sr))
    # Without the soft loss nothing is learnt from uncertain graphs, so with no safe ones the weights stay put.
    stage, run = started("s2plr", SOURCE, TARGET, TRAINED | ablations[-1] | {"s2plr.zeta": 1, "adapt.decay": 0})
    before = run.model.classifier.weight.clone()
    scoring.adapt(stage, run)
    assert torch.equal(before, run.model.classifier.weight)
