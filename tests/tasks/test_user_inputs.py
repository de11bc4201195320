"""Users' files and PyG data, to features and classes, and to tasks."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from own_files import molecule_rows, write_csv, write_tu
from torch_geometric.data import Data

from sfgda.tasks import limits
from sfgda.tasks.cache import prepare
from sfgda.tasks.classes import class_names
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.inputs import labelled_part, read_input
from sfgda.tasks.raw import Columns
from sfgda.tasks.registry import all_tasks, forget_task, select_tasks
from sfgda.tasks.settings import DataSettings
from sfgda.tasks.user_tasks import register_file
from sfgda.tasks.vocabulary import Vocabulary

# A path of three nodes with a loop, a repeated edge and a one-way edge; then a lone node.
TU = {
    "A": ["1, 2", "2, 1", "1, 2", "2, 3", "3, 3"],
    "graph_indicator": [1, 1, 1, 2],
    "graph_labels": [1, 2],
    "node_labels": [3, 5, 3, 5],
    "node_attributes": ["0.5, 1", "1.5, 1", "2.5, 1", "3.5, 1"],
}


def source(data, features="auto", **columns):
    raw = read_input(data, Columns(**columns), labelled=True)
    names, vocabulary = class_names(raw), Vocabulary.of(raw, features)
    return labelled_part(raw, vocabulary, names)[0], names, vocabulary


def x_of(graphs):
    return graphs.features[graphs.codes].tolist()


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,smiles,label\na,CCO,yes\nb,[Na+].[Cl-],no\n", {}),
        ("\ufeffID;SMILES;Label\r\na;CCO;yes\r\n;;\r\n\r\nb;[Na+].[Cl-];no\r\n", {}),
        ("Assay 12, exported\n\nName\tCanonical SMILES\tHIV active\na\tCCO\tyes\nb\t[Na+].[Cl-]\tno", {}),
        ("key,mol,label,y\na,CCO,1,yes\nb,[Na+].[Cl-],1,no\n", {"id": "Key", "smiles": "mol", "label": "y"}),
    ],
)
def test_csv_files_as_people_write_them(text, columns, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    data, names, _ = source(tmp_path / "a.csv", **columns)
    assert read_input(tmp_path / "a.csv", Columns(**columns), True).ids == ["a", "b"]
    assert (names, data.labels.tolist()) == (["no", "yes"], [1, 0])
    assert (data.graphs.degrees.tolist(), data.graphs.sizes.tolist()) == ([1, 2, 1, 0, 0], [3, 2])
    assert (np.argmax(x_of(data.graphs), 1) + 1).tolist() == [6, 6, 8, 11, 17]


@pytest.mark.parametrize(
    ("labels", "names", "numbers"),
    [
        (["1", "-1.0e+00", "+1", "1.0"], [-1, 1], [1, 0, 1, 1]),
        (["10", "2", "1", "-"], [1, 2, 10], [2, 1, 0]),
        (["Active", "active", "Active", "weak", "NA", ""], ["Active", "weak"], [0, 0, 0, 1]),
        (["+", "-"], ["+", "-"], [0, 1]),
    ],
)
def test_class_names(labels, names, numbers, tmp_path):
    data, found, _ = source(write_csv(tmp_path / "a.csv", [("CC", label) for label in labels], ["smiles", "label"]))
    assert (found, data.labels.tolist()) == (names, numbers)


def test_unreadable_smiles_have_reasons(tmp_path):
    reasons = {"C1CC": "syntax", "C(C)(C)(C)(C)C": "valence", "CC O": "space", "CCé": "ASCII", "C" * 5001: "limit"}
    path = write_csv(tmp_path / "a.csv", [[text] for text in [*reasons, "C"]], ["smiles"])
    problems = read_input(path, Columns(), labelled=False).problems
    assert len(problems) == 5 and all(word in problems[row] for row, word in enumerate(reasons.values()))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("smiles,toxic,soluble\nC,1,0\nCC,0,1\n", "ambiguous.*toxic or soluble"),
        ("smiles,label,Label\nC,1,0\n", "two columns named 'label'"),
        ("smiles\nC\n", "no column of labels"),
        ("smiles,label\nC,1\nCC,1\nC1C,0\n", "only one class, 1"),
        ("smiles,label\nC,0.37\nCC,1\n", "measurement"),
        ("smiles,label\nC,0\nCC,1\nCN,#DIV/0!\n", "mix numbers and text, such as 0 and '#DIV/0!'"),
        ("smiles,label\n", "no rows"),
        ("smiles,label\nwater,1\n", "No SMILES"),
        ("mol,label\nC,1\n", "--smiles-column"),
        ("", "no header"),
    ],
)
def test_bad_csv_files(text, words, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(SfgdaError, match=words):
        source(tmp_path / "a.csv")


def test_input_past_the_limits_is_refused_unparsed(tmp_path, monkeypatch):
    (tmp_path / "long.csv").write_text("C\n" * 1_000_001)
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(2**28 + 1)
    monkeypatch.setitem(limits.LIMITS, "nodes", 3)
    write_tu(tmp_path / "a.zip", TU | {"A": ["not parsed"]})
    for name, words in {"long.csv": "1,000,001 lines", "large.csv": "bytes", "a.zip": "4 nodes"}.items():
        with pytest.raises(SfgdaError, match=f"{words}, and the limit is"):
            source(tmp_path / name)


def test_importing_ogb_starts_no_version_check(tmp_path):
    (tmp_path / "outdated.py").write_text("raise SystemExit('the version check was imported')")
    code = "import sys; from sfgda.tasks.molecules import *; ogb_features(); assert 'ogb.version' in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


def test_smiles_give_the_published_molhiv_graphs(shared, tmp_path):
    with zipfile.ZipFile(shared / "data" / "archives" / "hiv.zip") as archive:
        lines = gzip.decompress(archive.read("hiv/mapping/mol.csv.gz")).splitlines(keepends=True)
        fields = pd.read_csv(io.BytesIO(archive.read("hiv/raw/node-feat.csv.gz")), header=None, compression="gzip")
    (tmp_path / "a.csv").write_bytes(b"".join(lines[:101]))
    graphs = source(tmp_path / "a.csv")[0].graphs
    offsets = np.cumsum([0, 119, 5, 12, 12, 10, 6, 6, 2])
    found = np.nonzero(x_of(graphs))[1].reshape(-1, 9) - offsets
    # RDKit has changed its mind on the hybridisation and radicals of a few metal atoms since.
    assert len(graphs) == 100 and (found == fields[: len(found)].to_numpy()).all(1).mean() > 0.99


@pytest.mark.parametrize(
    ("absent", "features", "x"),
    [
        ([], "auto", [[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 0, 1]]),
        ([], "both", [[1, 0, 0, 0.5, 1], [0, 0, 1, 1.5, 1], [1, 0, 0, 2.5, 1], [0, 0, 1, 3.5, 1]]),
        (["node_labels"], "auto", [[0.5, 1], [1.5, 1], [2.5, 1], [3.5, 1]]),
        (["node_labels", "node_attributes"], "auto", [[0, 1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]),
    ],
)
def test_tu_features(absent, features, x, tmp_path):
    data, names, _ = source(write_tu(tmp_path / "a.zip", TU | dict.fromkeys(absent)), features)
    assert (x_of(data.graphs), names, data.graphs.neighbours.tolist()) == (x, [1, 2], [1, 0, 2, 1])


def test_node_labels_unseen_at_the_source(tmp_path):
    vocabulary = source(write_tu(tmp_path / "a", TU))[2]
    target = read_input(write_tu(tmp_path / "b", TU | {"node_labels": [9, 4, 3, 5]}), Columns(), False)
    assert x_of(vocabulary.encode(target)) == [[0, 0, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert vocabulary.unseen(target) == (1, ["node label 4, 9"])


def test_mismatched_features(tmp_path):
    vocabulary = source(write_tu(tmp_path / "a", TU), "attributes")[2]
    narrow, molecules = write_tu(tmp_path / "b", TU | {"node_attributes": [1] * 4}), tmp_path / "c.csv"
    for path, words in {narrow: "1 attributes", write_csv(molecules, molecule_rows(2)): "atoms from SMILES"}.items():
        with pytest.raises(SfgdaError, match=f"source had 2 attributes per node, but .* {words}"):
            vocabulary.encode(read_input(path, Columns(), False))


def test_an_archive_writes_nothing(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    assert len(source(write_tu(tmp_path / "inner" / "a.zip", TU, prefix="../SET"))[0].graphs) == 2
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "inner"]


def graph(**parts):
    return Data(**{"x": torch.ones(2, 3), "edge_index": torch.tensor([[0], [1]]), "y": torch.tensor([0])} | parts)


def test_pyg_integers_are_categories_and_no_x_is_degrees():
    data, names, _ = source([graph(x=torch.tensor([[6, 0], [7, 1]]), y=label) for label in ("b", "a")])
    assert (x_of(data.graphs)[:2], names) == ([[1, 0, 1, 0], [0, 1, 0, 1]], ["a", "b"])
    data = source([graph(x=None, num_nodes=3), graph(x=None, num_nodes=1, edge_index=None, y=torch.ones(1, 1))])[0]
    assert (x_of(data.graphs), data.labels.tolist()) == ([[0, 1], [0, 1], [1, 0], [1, 0]], [0, 1])


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (graph(x=torch.ones(2, 4)), "4 float features per node, but graph 0 has 3"),
        (graph(x=torch.full((2, 3), torch.nan)), "NaN"),
        (graph(edge_index=torch.tensor([[0], [2]])), "out of the range 0 to 1"),
        (graph(edge_index=torch.zeros(3, 2)), r"not \(2, edges\)"),
        (graph(x=torch.ones(0, 3)), "no nodes"),
        (graph(y=torch.ones(2)), "2 values in y"),
        ("CCO", "not a PyG Data"),
    ],
)
def test_bad_pyg_data(second, words):
    with pytest.raises(SfgdaError, match=f"Graph 1 .*{words}"):
        source([graph(), second])


@pytest.fixture
def register(tmp_path, data_home):
    def register(text):
        (tmp_path / "mine.yaml").write_text(f"datasets:\n  {text}\n")
        register_file(tmp_path / "mine.yaml")
        return select_tasks(["Mine/*"])

    before = all_tasks()
    yield register
    for task in all_tasks().keys() - before:
        forget_task(task)


def test_a_size_shift_from_yaml(register, loaded, tmp_path):
    write_csv(tmp_path / "a.csv", molecule_rows(30))
    tasks = register("Mine: {data: a.csv, shift: edge, parts: 3}")
    assert [task.id for task in tasks[:2]] == ["Mine/edge/D0-D1", "Mine/edge/D1-D0"] and len(tasks) == 6
    small, large = (data.graphs for data in loaded(tasks[0]))
    assert len(small) == len(large) == 10 and small.edge_counts.max() <= large.edge_counts.min()


def test_data_is_identified_by_content(register, tmp_path):
    def identity(source, target):
        (task,) = register(f"Mine: {{source: {source}, target: {target}}}")
        return task.target.identity(DataSettings())

    for name, tables in {"a": TU, "a.zip": TU, "b": TU | {"node_labels": [3, 3, 3, 4]}, "c": TU | {"A": []}}.items():
        write_tu(tmp_path / name, tables)
    first = identity("a", "b")
    assert first == identity("a.zip", "b") and first != identity("c", "b") and first != identity("a", "c")
    write_tu(tmp_path / "b", {"graph_labels": [2, 1]})
    assert first != identity("a", "b")


def test_a_file_edited_after_planning_is_not_cached_as_the_old_one(register, tmp_path):
    write_csv(tmp_path / "a.csv", molecule_rows(12))
    domain = register("Mine: {data: a.csv}")[0].source
    write_csv(tmp_path / "a.csv", molecule_rows(13))
    assert "changed after" in str(prepare([domain], DataSettings())[domain])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Mine: {dat: a.csv}", "Did you mean data"),
        ("Mine: {source: a.csv}", "`source` and `target`"),
        ("Mine: {data: a.csv, parts: two}", "whole number"),
        ("Mine: {data: a.csv, shift: size}", "Use node or edge"),
        ("Mine: {data: b.csv}", "no file or folder"),
        ("DD: {data: a.csv}", "taken"),
        ("My/set: {data: a.csv}", "letters"),
        ("- a.csv", "must have `datasets:`"),
    ],
)
def test_bad_yaml_names_its_file(text, words, register, tmp_path):
    write_csv(tmp_path / "a.csv", molecule_rows(4))
    with pytest.raises(SfgdaError, match=f"mine.yaml.*{words}"):
        register(text)
