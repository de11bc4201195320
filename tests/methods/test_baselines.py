"""The adaptation baselines as wholes: GraphCTA's edits, GraphATA's mixture, and what each method trains."""

import copy

import numpy as np
import pytest
import torch
from support import DEVICE, double_precision, random_graphs
from torch.testing import assert_close
from torch_geometric.data import Data

from sfgda.methods import Loader, Run, Shape
from sfgda.methods.aad import AaD
from sfgda.methods.core import loader, mixing
from sfgda.methods.core.edits import Edits, reversed_entries
from sfgda.methods.core.run import resolve
from sfgda.methods.core.settings import Settings
from sfgda.methods.core.streams import Streams
from sfgda.methods.encoders.gcn import GCN
from sfgda.methods.encoders.gin import GIN
from sfgda.methods.encoders.gmt import GMT
from sfgda.methods.encoders.sage import GraphSAGE
from sfgda.methods.graphata import GraphATA
from sfgda.methods.graphcta import GraphCTA
from sfgda.methods.nrc import NRC
from sfgda.methods.nvc_lln import NVCLLN
from sfgda.methods.sfda2 import SFDA2
from sfgda.methods.sfda_lln import SFDALLN
from sfgda.methods.shot import SHOT
from sfgda.methods.soga import SOGA
from sfgda.methods.ucon_sfda import UConSFDA
from speed import ordinary_graphata
from speed.ordinary import Network, weights_from

SHAPE = Shape(features=3, width=8, layers=3, classes=3)
METHODS = [SHOT, NRC, AaD, SFDALLN, SFDA2, NVCLLN, UConSFDA, SOGA, GraphCTA, GraphATA]
HETERO = [GIN, GraphSAGE, GMT]


def models_of(kinds):
    """With positive shifts, so that no unit is dead, which would leave its match a tie."""
    torch.manual_seed(0)
    models = [kind(SHAPE).to(DEVICE).eval() for kind in kinds]
    for norm in (norm for model in models for norm in model.norms):
        norm.weight.data.uniform_(0.2, 0.6)
        norm.bias.data.uniform_(0.3, 0.6)
    return models


def run_of(kinds, graphs, batch=16, epochs=4):
    target, models = Loader(graphs, DEVICE), models_of(kinds)
    settings = Settings({"adapt.batch": batch, "adapt.epochs": epochs})
    return Run(target, SHAPE.classes, settings, Streams(0), models, [target.predict(model) for model in models])


def whole(target):
    return target.batch(np.arange(len(target)))


def stock_copy(gcn):
    stock = Network("gcn", SHAPE.features, SHAPE.width, SHAPE.classes).to(DEVICE)
    stock.load_state_dict(weights_from(gcn.state_dict()))
    return stock


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_the_protocols_steps_and_only_shot_freezes_the_classifier(method, monkeypatch):
    run, optimisers, make = run_of([GCN], random_graphs(0, count=33)), [], Run.optimiser
    monkeypatch.setattr(Run, "optimiser", lambda *given: optimisers.append(make(*given)) or optimisers[-1])
    before = run.model.classifier.weight.clone()
    outcomes = [resolve(outcome).probabilities for outcome in method().adapt(run)]
    assert len(outcomes) == 4 and not torch.equal(outcomes[0], outcomes[-1])
    assert {int(state["step"]) for state in optimisers[0].state.values()} == {8}
    assert torch.equal(before, run.model.classifier.weight) == issubclass(method, SHOT)
    if method is GraphCTA:  # two rounds, the second cut short
        assert [int(state["step"]) for state in optimisers[1].state.values()] == [4, 2]


@pytest.mark.parametrize("count", [1, 2, 17])
@pytest.mark.parametrize("method", [SOGA, GraphCTA, GraphATA])
def test_a_committee_of_three_kinds_adapts_and_repeats(method, count):
    runs = [run_of(HETERO, random_graphs(1, count=count)) for _ in "12"]
    first, second = (resolve(list(method().adapt(run))[-1]).probabilities for run in runs)
    assert torch.equal(first, second)
    assert_close(first.sum(1), torch.ones(count, device=DEVICE))
    moved = [
        not torch.equal(new.hidden.weight, old.hidden.weight) for new, old in zip(runs[0].models, models_of(HETERO))
    ]
    assert (any if method is GraphATA else all)(moved) == (count > 1)  # sparse attention can leave a member out


@pytest.mark.parametrize("method", [NVCLLN, UConSFDA])
def test_views_leave_the_running_statistics_alone(method):
    runs = [run_of([GCN], random_graphs(0), batch=64, epochs=1) for _ in "12"]
    for run, each in zip(runs, (method, AaD)):
        next(each().adapt(run))
    assert_close(*(list(run.model.buffers()) for run in runs))


@pytest.mark.parametrize("kind", HETERO)
def test_edits_of_zero_change_no_prediction(kind):
    run = run_of([kind], random_graphs(2))
    edits = Edits(run.target, 0.2)
    edits.step_offsets(torch.optim.SGD([edits.offsets], 0), run.model, lambda rows, z, logits: logits.sum())
    assert edits.applied(whole(run.target)).edge_weights is not None
    assert_close(edits.predict(run.model).probabilities, run.source_predictions[0].probabilities)


@double_precision()
def test_edits_step_on_pygs_full_batch_gradient_and_keep_each_graphs_budget(monkeypatch):
    monkeypatch.setitem(loader.PREDICTION_NODES, DEVICE.type, 40)
    run = run_of([GCN], random_graphs(3))
    graphs, edits, plain = run.target.graphs, Edits(run.target, 0.2), whole(run.target).pyg()
    back = reversed_entries(graphs)
    assert np.array_equal(graphs.neighbours[back], graphs.receivers)
    offsets, deletions = (torch.zeros_like(tensor, requires_grad=True) for tensor in (edits.offsets, edits.deletions))
    plain.x, plain.edge_weight = plain.x + offsets, 1 - deletions - deletions[back]
    stock_copy(run.model).eval()(plain).sin().sum().backward()

    def share(rows, z, logits):
        return logits.sin().sum()

    edits.step_offsets(torch.optim.SGD([edits.offsets], 1), run.model, share)
    assert_close(edits.offsets, -offsets.grad)
    edits.offsets.data.zero_()
    edits.step_deletions(torch.optim.SGD([edits.deletions], 1), run.model, share)
    assert_close(edits.deletions, (-deletions.grad).relu())
    edits.step_deletions(torch.optim.SGD([edits.deletions], 1e6), run.model, share)
    spent = np.bincount(graphs.owners[graphs.receivers], edits.deletions.detach().cpu(), len(graphs)) / 2
    assert (spent - 0.2 * graphs.edge_counts).max() == pytest.approx(0, abs=1e-6) and spent.max() > 0.5
    assert all(parameter.requires_grad and parameter.grad is None for parameter in run.model.parameters())


@double_precision()
def test_a_mixture_of_one_source_and_its_renumbered_copy_does_not_depend_on_the_attention():
    (first,), batch = models_of([GCN]), whole(Loader(random_graphs(4), DEVICE))
    second = copy.deepcopy(first)
    for conv, norm, reader in zip(second.convs, second.norms, [*second.convs[1:], second.hidden]):
        order = torch.randperm(SHAPE.width)
        for tensor in (*conv.parameters(), *norm.parameters()):
            tensor.data = tensor.data[order]
        reader.weight.data = reader.weight.data[:, order]
    model = mixing.NodeMixture([first, second], batch).eval()
    before = model(batch)
    for part in (*model.layers, model.gate):
        part.attention.data.normal_(0, 5)
    assert_close(model(batch), before)


@pytest.mark.parametrize("continuous", [False, True])
@double_precision()
def test_the_mixtures_outputs_and_gradients_equal_ordinary_pygs(continuous):
    batch = whole(Loader(random_graphs(5, count=120, largest=7, continuous=continuous), DEVICE))
    assert batch.hops("mean", 3)[-1].after.is_plain == (continuous or DEVICE.type != "cpu")
    sources = models_of([GCN] * 3)
    copies = [stock_copy(source) for source in sources]
    with Streams(0).initialising():
        ours = mixing.NodeMixture(sources, batch)
    with Streams(0).initialising():
        stock = ordinary_graphata.Mixture(copies, batch.pyg())
    found, expected = ours.outputs(batch), stock(batch.pyg())
    assert_close(found, expected)
    (found[1].sin().sum() + expected[1].sin().sum()).backward()
    for layer, other in zip(ours.layers, stock.layers):
        assert_close(layer.weights.grad, torch.stack([lin.weight.grad for lin in other.maps]))
        assert_close(layer.norm.weight.grad, torch.cat([norm.weight.grad for norm in other.norms]))
        assert_close((layer.attention.grad, layer.own.grad), (other.attention.grad, other.own.grad))
    assert_close(ours.gate.attention.grad, stock.attention.grad)
    assert_close([p.grad for p in ours.heads.parameters()], [p.grad for p in stock.heads.parameters()])
    assert_close(ours.eval().outputs(batch), stock.eval()(batch.pyg()))


@double_precision()
def test_graphata_follows_ordinary_pyg_epoch_by_epoch(monkeypatch):
    """In one batch, where the order of the graphs does not matter, and from the same new parameters."""
    monkeypatch.setattr(torch.nn.init, "xavier_normal_", lambda t: t.copy_(torch.arange(t.numel()).sin().view_as(t)))
    run = run_of([GCN] * 3, random_graphs(6, count=60, continuous=True), batch=64)
    singles = (run.target.batch(np.array([row])).pyg().cpu() for row in range(60))
    graphs = [Data(one.x, one.edge_index, row=row) for row, one in enumerate(singles)]
    expected = list(ordinary_graphata.adapt([stock_copy(model) for model in run.models], graphs, 4, 64))
    assert_close([outcome.probabilities for outcome in GraphATA().adapt(run)], expected)
