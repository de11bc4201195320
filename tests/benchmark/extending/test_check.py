"""Every registered method passes `sfgda check`, and each check can fail."""

import textwrap

import pytest
from typer.testing import CliRunner

from sfgda.benchmark import check
from sfgda.benchmark.catalog import Catalog, load_catalog
from sfgda.benchmark.cli import app
from sfgda.benchmark.discovery import discover
from sfgda.benchmark.leaks import leak
from sfgda.tasks import specimens
from sfgda.tasks.errors import SfgdaError


def registered():
    index, _ = discover([], [])  # at collection, when load_catalog would write to the user's cache
    catalog = Catalog(index["entries"], index["sections"], ())
    return [
        (level, name)
        for level in ("graph", "node")
        for name in catalog.methods(level)
        if name not in catalog.names("reference", level)
        and (level == "node" or "+" not in name or name.split("+")[0] in ("erm", "t3a", "tent"))
    ]


def failed(*arguments, **options):
    return {finding.check: finding.problem for finding in check(*arguments, **options) if finding.problem}


@pytest.mark.parametrize(("level", "method"), registered())
def test_every_registered_method_conforms(level, method):
    assert failed(method, level=level) == {}


HEAD = """
import numpy as np
import torch
from torch import nn
from sfgda.methods import Encoder, Method, Prediction, artefact, encoder, method

@encoder("NAME_encoder", row=False)
class Mean(Encoder):
    temperature = 1
    def __init__(self, shape):
        super().__init__(shape)
        self.classifier = nn.Linear(shape.features, shape.classes)
        nn.init.eye_(self.classifier.weight)
    def embed(self, batch):
        return batch.pool(batch.x, batch.nodes, mean=True) * 5 / self.temperature

@artefact("NAME_copy", side="source", about="a copy", when="copies")
def copy(source):
    return {"edges": source.graphs.batch(np.arange(len(source.graphs))).pyg().edge_index}

@method("NAME", needs=[copy])
class Faulty(Method):
    committee: str = "NAME_encoder"
    copies: bool = False
    def adapt(self, run):
        p = run.source_predictions[0].probabilities
"""
# Name: the rest of `adapt`, the check that it fails, and words of the message.
FAULTS = {
    "shape": ("yield p[1:]", "valid probabilities", "shape (39, 3)"),
    "logits": ("yield p.log()", "valid probabilities", "not probabilities"),
    "early_nan": ("yield p / 0\nyield p", "valid probabilities", "NaN"),
    "silent": ("yield from ()", "valid probabilities", "no prediction"),
    "mask": ("yield Prediction(p, masks={'m': p[:, 0]})", "valid probabilities", "Booleans"),
    "model": ("yield Prediction(p.flip(1), model=run.model)", "valid probabilities", "other probabilities"),
    "patch": ("type(run.model).temperature *= 1.1\nyield p", "released models unchanged", "changed the released"),
    "write": ("run.target.features.mul_(2)\nyield p", "target graphs unchanged", "wrote into"),
    "unseeded": ("yield (p * np.random.rand()).softmax(1)", "repeatable", "same seed"),
    "lone": (
        "for rows in p.split(run.settings.adapt.batch):\n    nn.BatchNorm1d(3)(rows)\nyield p",
        "a last batch of one",
        "ValueError: Expected more than 1 value",
    ),
    "second": ("p[:, 0].topk(2)\nyield p", "a single graph", "RuntimeError"),
    "edges": ("run.target.graphs.neighbours.max()\nyield p", "graphs with no edges", "zero-size array"),
    "centroids": (
        "yield (p / p.argmax(1).bincount(minlength=3)).softmax(1)",
        "a target predicted as one class",
        "NaN",
    ),
    "spread": ("yield (p / (p.max(0).values - p.min(0).values)).softmax(1)", "copies of one graph", "NaN"),
}


def plugin(folder, name, body):
    path = folder / f"{name}.py"
    path.write_text(HEAD.replace("NAME", name) + textwrap.indent(body, " " * 8) + "\n")
    return path


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_plugin_fails_its_check_by_file_name(fault, tmp_path):
    body, expected, words = FAULTS[fault]
    path = plugin(tmp_path, f"faulty_{fault}", body)
    problems = failed(path.stem, plugins=[path])
    assert words in problems[expected] and str(path) in problems[expected]
    assert ("valid probabilities" in problems) == (expected == "valid probabilities")


def test_a_copy_of_source_graphs_fails_that_check_alone(tmp_path):
    path = plugin(tmp_path, "copier", "yield p")
    assert failed("copier", plugins=[path]) == {}
    problems = failed("copier", plugins=[path], settings={"copier.copies": True})
    assert list(problems) == ["no target labels or source graphs in reach"]
    assert "the source's edges" in problems["no target labels or source graphs in reach"]


def test_the_reference_row_that_uses_target_labels_is_caught():
    assert list(failed("target_majority")) == ["no dependence on target labels"]


def test_leaks_are_found_through_closures_views_and_copies():
    source, target = specimens.molecules(0), specimens.molecules(1)
    labels = target.labels
    assert leak({"graphs": target.graphs, "source labels": source.labels}, source, target) == ""
    assert leak([lambda: labels], source, target) == "the target's labels"
    assert leak([labels[:3]], source, target) == "the target's labels"
    assert leak({"x": (labels.astype(float),)}, source, target) == "the target's labels"
    assert leak([source.graphs], source, target) == "the source's edges"
    assert "Labelled" in leak([target], source, target)


def test_the_command_checks_both_levels_and_exits_with_the_verdict():
    passed, caught = (CliRunner().invoke(app, ["check", name]) for name in ("tent", "target_majority"))
    assert passed.exit_code == 0 and "ok    graph: repeatable" in passed.stdout and "ok    node:" in passed.stdout
    assert caught.exit_code == 1 and "FAIL  graph: no dependence on target labels" in caught.stdout


@pytest.mark.parametrize(
    ("method", "options", "words"),
    [
        ("s2prl", {}, "Did you mean s2plr"),
        ("s2plr", {"level": "edge"}, "Unknown level"),
        ("s2plr", {"settings": {"s2plr.zta": 1}}, "Did you mean s2plr.zeta"),
        ("gcn", {"settings": {"s2plr.zeta": 1}}, "not used by gcn"),
    ],
)
def test_mistakes_are_named(method, options, words):
    with pytest.raises(SfgdaError, match=words):
        check(method, **options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def adapt(:\n", "syntax error"),
        ("from sfgda.methods import *\n@method('s2plr')\nclass Mine(Method): ...\n", "'s2plr' is taken"),
    ],
)
def test_a_plugin_that_cannot_load_is_named(text, words, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(text)
    with pytest.raises(SfgdaError, match=words) as raised:
        load_catalog([path])
    assert str(path) in str(raised.value)
