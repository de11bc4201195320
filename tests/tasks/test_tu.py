import shutil

import numpy as np
import pytest

from sfgda.tasks import archives
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.features import by_node_label, continuous, one_hot
from sfgda.tasks.tu import read_tu

# A loop, a repeated edge, a one-way edge, an isolated node, and a graph of one node.
UNTIDY = {
    "A": "1, 1\n1, 2\n2, 1\n1,2\n3, 2\n",
    "graph_indicator": "1\n1\n1\n1\n2\n",
    "graph_labels": "+1\r\n-1\r\n",
}


@pytest.fixture
def tu_folder(tmp_path):
    def write(**changes):
        folder = tmp_path / "set"
        folder.mkdir()
        for kind, text in (UNTIDY | changes).items():
            if text is not None:
                (folder / f"X_{kind}.txt").write_text(text)
        return folder

    return write


@pytest.mark.parametrize("zipped", [False, True])
def test_untidy_edges_become_a_simple_undirected_graph(tu_folder, zipped, tmp_path):
    path = tu_folder()
    (path / "._X_A.txt").write_bytes(b"\0\5\26\7")
    if zipped:
        shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
        path = tmp_path / "set.zip"
    data = by_node_label(read_tu(path))
    assert np.argwhere(data.graphs.adjacency().toarray()).tolist() == [[0, 1], [1, 0], [1, 2], [2, 1]]
    assert data.graphs.sizes.tolist() == [4, 1]
    assert data.graphs.features[data.graphs.codes].argmax(1).tolist() == [1, 2, 1, 0, 0]  # degrees


@pytest.mark.parametrize("labels", ["1\n-1\n", "3\n1\n", "toxic\nsafe\n"])
def test_class_0_is_the_smallest_label(tu_folder, labels):
    data = by_node_label(read_tu(tu_folder(graph_labels=labels)))
    assert (data.labels.tolist(), data.classes) == ([1, 0], 2)


def test_edges_and_labels_may_be_absent(tu_folder):
    data = read_tu(tu_folder(A="", graph_labels=None))
    assert (data.structure.edge_counts.tolist(), data.graph_labels) == ([0, 0], None)
    with pytest.raises(SfgdaError, match="no labels"):
        by_node_label(data)


def test_node_labels_outside_the_vocabulary_get_zeros(tu_folder):
    data = read_tu(tu_folder(node_labels="6\n8\n6\n99\n8\n"))
    graphs = one_hot(data.structure, data.node_labels, np.array([6, 7, 8]))
    assert graphs.features[graphs.codes].tolist() == [[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(("values", "rows"), [([0.5, 2, 0.5, 0.5, 2], 2), ([0.5, 2, 3, 4, 2], 5)])
def test_attributes_share_rows_only_if_they_repeat_a_lot(tu_folder, values, rows):
    data = read_tu(tu_folder(node_attributes="".join(f" {value}, -1e0\n" for value in values)))
    graphs = continuous(data.structure, data.attributes)
    assert len(graphs.features) == rows
    assert graphs.features[graphs.codes].tolist() == [[value, -1] for value in values]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"A": None}, "no NAME_A.txt"),
        ({"graph_indicator": None}, "has no X_graph_indicator.txt"),
        ({"graph_indicator": ""}, "must number the graphs"),
        ({"graph_indicator": "1\n1\n1\n1\n3\n"}, "must number the graphs"),
        ({"A": "1, 2\n0, 1\n"}, "out of the range 1 to 5 on line 2"),
        ({"A": "1, 6\n"}, "out of the range 1 to 5 on line 1"),
        ({"A": "4, 5\n"}, "between two graphs"),
        ({"A": "1, 2, 3\n"}, "3 comma-separated values on a line, not 2"),
        ({"A": "from, to\n1, 2\n"}, "Cannot read X_A.txt"),
        ({"A": "1, 2\n3"}, "Cannot read X_A.txt"),
        ({"A": f"1, {10**30}\n"}, "Cannot read X_A.txt"),
        ({"graph_labels": "1\n"}, "1 lines for 2 graphs"),
        ({"graph_labels": "1\nnan\n"}, "missing label on line 2"),
        ({"node_labels": "1\n2\n"}, "2 lines for 5 nodes"),
        ({"node_attributes": "1\n2\nnan\n4\n5\n"}, "NaN or infinite value on line 3"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tu_folder, changes, cause):
    with pytest.raises(SfgdaError, match=cause):
        read_tu(tu_folder(**changes))


def test_an_absent_path_and_an_oversized_member_are_refused(tu_folder, tmp_path, monkeypatch):
    with pytest.raises(SfgdaError, match="No such file"):
        read_tu(tmp_path / "absent.zip")
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 12)
    with pytest.raises(SfgdaError, match="X_A.txt .* larger than the limit"):
        read_tu(tu_folder())
