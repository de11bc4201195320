"""The wrapper: its loop, its stopping rule, and what it leaves alone."""

import copy

import numpy as np
import pytest
import torch
from support import adapted, random_domain, started

from sfgda.benchmark import compute, scoring
from sfgda.benchmark.grid import Grid
from sfgda.benchmark.plan import plan
from sfgda.methods import Prediction
from sfgda.methods.matcha.matcha import Matcha, Round, can_cluster
from sfgda.methods.matcha.network import whole
from sfgda.methods.matcha.tent import GraphTent
from sfgda.tasks import nodes
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.specimens import network, relabelled

BASES = ["erm", "t3a", "tent", "adanpc", "gtrans", "soga", "graphpatcher"]
FIXED = {"matcha.rule": "fixed", "matcha.steps": 3}

PLUGIN = """
from sfgda.methods import method
from sfgda.methods.matcha.bases import NodeMethod

@method("vandal", level="node")
class Vandal(NodeMethod):
    def adapt(self, run):
        prediction = run.target.predict(run.model).probabilities
        for parameter in run.model.parameters():
            parameter.data.zero_()
        yield prediction
"""


def on_graphs(method, settings=None, count=60):
    return adapted(method, random_domain(0), random_domain(1, count=count, largest=20), settings)


@pytest.mark.parametrize("base", ["erm", "t3a", "tent"])
def test_the_fixed_rule_is_the_published_loop(base, node_run, on_nodes, doubles):
    stage, run = node_run(base)
    model, batch = run.model, whole(run.target)

    def predict():
        disposable = copy.deepcopy(model)
        run.models, run.source_predictions = [disposable], [run.target.predict(disposable)]
        return scoring.adapt(stage, run)[1].probabilities

    for _ in range(3):
        p, z = predict(), model.embed(batch)
        centroids = p.T @ z / p.sum(0)[:, None]
        loss = (p * (z[:, None] - centroids).square().sum(2)).sum() / (z - z.mean(0)).square().sum()
        model.hop_weights.data -= 0.5 * torch.autograd.grad(loss, model.hop_weights)[0]
    torch.testing.assert_close(on_nodes(f"{base}+matcha", FIXED | {"matcha.rate": 0.5}).probabilities, predict())


@pytest.mark.parametrize("base", BASES)
def test_no_steps_or_no_rate_give_the_base_and_a_tiny_rate_nearly_so(base, on_nodes):
    alone = on_nodes(base).probabilities
    for settings in ({"matcha.steps": 0}, {"matcha.rate": 0}):
        assert torch.equal(on_nodes(f"{base}+matcha", settings).probabilities, alone)
    barely = on_nodes(f"{base}+matcha", FIXED | {"matcha.rate": 1e-9}).probabilities
    torch.testing.assert_close(barely, alone, atol=1e-3, rtol=0)


@pytest.mark.parametrize("base", BASES)
def test_only_the_hop_weights_change_and_labels_play_no_part(base, node_run, on_nodes):
    stage, run = node_run(f"{base}+matcha", FIXED)
    before = copy.deepcopy(run.model.state_dict())
    *_, last = scoring.adapt(stage, run).values()
    assert [name for name, now in run.model.state_dict().items() if not torch.equal(now, before[name])] == [
        "hop_weights"
    ]
    masked = relabelled(network(1, 0.2))
    assert (masked.labels < 0).any()
    assert torch.equal(on_nodes(f"{base}+matcha", FIXED, masked).probabilities, last.probabilities)


def test_a_plug_in_is_wrapped_and_gets_a_fresh_copy_each_round(on_nodes, tmp_path):
    (tmp_path / "vandal.py").write_text(PLUGIN)
    wrapped = on_nodes("vandal+matcha", FIXED, plugins=[tmp_path / "vandal.py"])
    torch.testing.assert_close(wrapped.probabilities, on_nodes("erm+matcha", FIXED).probabilities)


@pytest.mark.parametrize(
    ("pics", "minorities", "kept", "seen"),
    [
        ([9, 8, 7, 8, 9, 1], [50] * 6, 2, 5),  # patience ends it
        ([9, 8, 8.5, 7, 6], [50] * 5, 4, 5),  # a brief rise does not
        ([9, 9.1, 9.2, 1], [50] * 4, 0, 3),
        ([9, 8, 7, 6], [50, 48, 40, 50], 1, 3),  # one class takes over
        ([9, 8, 7, 6], [10, 20, 40, 50], 3, 4),  # the classes even out
    ],
)
def test_the_guarded_rule(pics, minorities, kept, seen):
    predictions = (Prediction(torch.eye(2)[(torch.arange(100) < count).long()]) for count in minorities)
    rounds = map(Round, range(len(pics)), predictions, pics)
    *_, last = Matcha(patience=2)._kept(rounds)
    assert (last.hop_weights, len(pics) - len(list(rounds))) == (kept, seen)


def test_the_model_that_is_handed_back_is_the_kept_round(node_run):
    stage, run = node_run("erm+matcha", {"matcha.steps": 300, "matcha.imbalance": 1, "node.epochs": 60})
    before = run.model.hop_weights.clone()
    *earlier, last = compute.outcomes(stage, run)
    assert 5 <= len(earlier) < 299 and not torch.equal(before, last.model.hop_weights)
    own = run.target.predict(last.model)
    torch.testing.assert_close((last.probabilities, last.embeddings), (own.probabilities, own.embeddings))


def test_a_diverging_loss_ends_at_its_last_finite_round(on_nodes):
    settings = {"matcha.loss": "difference", "matcha.rule": "fixed", "matcha.steps": 100, "matcha.rate": 1e3}
    assert on_nodes("erm+matcha", settings).model.hop_weights.isfinite().all()


@pytest.mark.parametrize("base", ["erm", "t3a", "tent"])
def test_on_graphs_it_adapts_unless_they_are_too_few(base):
    assert not torch.equal(on_graphs(f"{base}+matcha", FIXED).probabilities, on_graphs(base).probabilities)
    assert torch.equal(on_graphs(f"{base}+matcha", FIXED, 31).probabilities, on_graphs(base, count=31).probabilities)


def test_clusters_need_two_classes_and_two_rows_for_each():
    assert can_cluster(torch.eye(2).repeat(16, 1)) and can_cluster(torch.eye(20).repeat(2, 1))
    assert not can_cluster(torch.tensor([[0.99, 0.01]] * 40)) and not can_cluster(torch.eye(20).repeat(2, 1)[:39])


def test_on_graphs_tent_runs_once_and_the_hop_weights_keep_their_norm(monkeypatch):
    alone, calls, adapt = on_graphs("tent").model, [], GraphTent.adapt
    monkeypatch.setattr(GraphTent, "adapt", lambda *arguments: calls.append(1) or adapt(*arguments))
    wrapped = on_graphs("tent+matcha", FIXED | {"matcha.rate": 10}).model
    assert len(calls) == 1 and torch.equal(wrapped.norms[0].weight, alone.norms[0].weight)
    assert not torch.allclose(wrapped.hop_weights, alone.hop_weights)
    torch.testing.assert_close(wrapped.hop_weights.norm(), alone.hop_weights.norm())


def test_pic_is_taken_over_all_graphs_whatever_the_batches(monkeypatch):
    together = on_graphs("erm+matcha", FIXED).probabilities
    monkeypatch.setattr("sfgda.methods.core.loader.PREDICTION_NODES", {"cpu": 50})
    torch.testing.assert_close(on_graphs("erm+matcha", FIXED).probabilities, together)


@pytest.mark.parametrize(
    ("method", "settings"), [("gcn", {}), ("source_majority", {}), ("t3a", {"t3a.committee": "gin"})]
)
def test_a_model_without_hop_weights_is_refused(method, settings):
    with pytest.raises(SfgdaError, match="hop weights.*hop_gin"):
        scoring.adapt(*started(f"{method}+matcha", random_domain(0), random_domain(1), settings))


def test_the_studies_cover_their_tables():
    assert len(plan(Grid(study="matcha", seeds=1)).runs) == 4 * 14
    assert len(plan(Grid(study="matcha-losses", seeds=1)).runs) == 4 * 6


@pytest.mark.full
def test_csbm_from_homophily_to_heterophily_is_near_the_published_figures():
    source, target = nodes.csbm(5, 0.8, 0, 0), nodes.csbm(5, 0.2, 0, 1)
    settings = {"node.epochs": 500, "matcha.rule": "fixed", "matcha.steps": 50}
    stage, run = started("erm+matcha", source, target, settings, task="CSBM/structure/homo-hetero")
    before, after = (
        100 * np.mean(prediction.probabilities.argmax(1).cpu().numpy() == target.labels)
        for prediction in (run.source_predictions[0], scoring.adapt(stage, run)[50])
    )
    assert 72 <= before <= 76 and 88 <= after <= 91
