import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest
from scipy import sparse

from sfgda.tasks.contents import CONTENTS, Contents
from sfgda.tasks.nodes import Network, csbm, heterophilous
from sfgda.tasks.registry import all_tasks


def homophily(data):
    return np.mean(data.labels[data.graphs.neighbours] == data.labels[data.graphs.receivers])


def edge_list(data):
    return sorted(zip(data.graphs.neighbours.tolist(), data.graphs.receivers.tolist()))


@pytest.mark.parametrize(("density", "expected", "shift"), [(5, 0.2, 0.0), (10, 0.8, 0.02)])
def test_csbm_has_its_degree_homophily_and_class_centres(density, expected, shift):
    data = csbm(density, expected, shift, 0)
    assert data.graphs.degrees.mean() == pytest.approx(density / 2, rel=0.04)
    assert homophily(data) == pytest.approx(expected, abs=0.02)
    assert data.labels.tolist() == [1] * 2500 + [0] * 2500
    along_u = data.graphs.features.sum(1) / np.sqrt(2000)
    assert [along_u[:2500].mean(), along_u[2500:].mean()] == pytest.approx([shift + 0.03, shift - 0.03], abs=0.002)
    assert along_u[:2500].std() == pytest.approx(1 / np.sqrt(2000), rel=0.05)


def test_edge_deletion_keeps_every_edge_between_classes():
    random = np.random.default_rng(0)
    labels, edges = random.integers(0, 2, 50), random.integers(0, 50, (2, 400))
    kept = heterophilous(Network(np.ones((50, 1)), edges, labels, 2)).edges
    between, kept_between = (e[:, labels[e[0]] != labels[e[1]]] for e in (edges, kept))
    np.testing.assert_array_equal(kept_between, between)
    assert kept.shape[1] == 5 * between.shape[1] // 4


def test_syn_cora_scores_other_papers_than_it_trains_on(shared, loaded):
    source, target = loaded(all_tasks()["Syn-Cora/structure/homo-hetero"])
    trained, scored = (data.graphs.features[data.labels >= 0] for data in (source, target))
    assert (trained.shape, scored.shape) == ((375, 1433), (1115, 1433))
    # Together they are the graph's papers, each once.
    assert sorted(map(bytes, np.vstack([trained, scored]))) == sorted(map(bytes, source.graphs.features))


def test_twitch_keeps_its_direction_and_the_target_loses_homophily(shared, loaded):
    source, target = loaded(all_tasks()["Twitch-E/structure/DE-ENGB"])
    assert (source.graphs.features.shape, len(source.graphs.neighbours)) == ((9498, 3170), 153138)
    assert (0, 9206) in edge_list(source)  # the file's first line
    assert homophily(source) > 0.6
    assert homophily(target) == pytest.approx(0.2, abs=0.001)


def test_syn_products_in_h2gcns_format(mirror, monkeypatch, loaded):
    features = np.arange(8, dtype=np.float32).reshape(4, 2)
    with tarfile.open(mirror / "syn-products-npz.tar.gz", "w:gz") as tar:
        for name, edge in (("h0.80-r1.npz", ([0], [1])), ("h0.20-r1.npz", ([0], [2]))):
            matrices = {"adj": sparse.csr_array(([1.0], edge), shape=(4, 4)), "attr": sparse.csr_array(features)}
            parts = ("data", "indices", "indptr", "shape")
            arrays = {f"{key}_{part}": getattr(matrix, part) for key, matrix in matrices.items() for part in parts}
            np.savez(mirror / name, labels=[0, 0, 1, 2], **arrays)
            tar.add(mirror / name, f"syn-products/{name}")
    monkeypatch.setitem(CONTENTS, "Syn-Products", Contents(1, 4))
    source, target = loaded(all_tasks()["Syn-Products/structure/homo-hetero"])
    assert (edge_list(source), edge_list(target)) == ([(0, 1), (1, 0)], [(0, 2), (2, 0)])
    assert (target.labels.tolist(), target.classes) == ([0, 0, 1, 2], 3)
    np.testing.assert_array_equal(source.graphs.features, features)


def test_arxiv_in_ogbs_raw_format(mirror, monkeypatch, loaded):
    tables = {
        "node_year": [2015, 2011, 2014, 2009, 2020],
        "node-label": [7, 1, 2, 39, 7],
        "node-feat": np.arange(10).reshape(5, 2),
        "edge": [(0, 1), (1, 3), (2, 1), (4, 0)],
    }
    with zipfile.ZipFile(mirror / "arxiv.zip", "w") as archive:
        for name, rows in tables.items():
            np.savetxt(text := io.BytesIO(), rows, "%g", ",")
            archive.writestr(f"arxiv/raw/{name}.csv.gz", gzip.compress(text.getvalue()))
    monkeypatch.setitem(CONTENTS, "OGB-Arxiv", Contents(1, 5, 4))
    source, target = loaded(all_tasks()["OGB-Arxiv/structure/2011-2020"])
    assert (source.labels.tolist(), source.classes, edge_list(source)) == ([1, 39], 40, [(0, 1)])
    assert source.graphs.features.tolist() == [[2, 3], [6, 7]]
    assert (target.labels.tolist(), edge_list(target)) == ([7, -1, -1, -1, 7], [(0, 1), (1, 3), (2, 1)])
