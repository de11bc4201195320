"""The real archives against the paper's tables and splits."""

import csv
import gzip
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from sfgda.tasks.catalogue import QUARTERED, labelled_set
from sfgda.tasks.features import ATOM_FIELD_SIZES
from sfgda.tasks.partitions import size_split
from sfgda.tasks.recipes import Builder
from sfgda.tasks.registry import all_tasks, select_tasks
from sfgda.tasks.settings import DataSettings
from sfgda.tasks.statistics import dataset_statistics, domain_statistics, feature_distributions, size_histograms

IMAGES = ("MNIST", "CIFAR10")


def paper_rows(shared, table, dataset):
    with (shared / "paper" / f"table_{table}.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["dataset"] == dataset]


def as_printed(value, printed):
    if isinstance(value, float):
        return f"{value:.{len(printed.split('.')[1])}f}"
    return "" if value is None else str(value)


def assert_rows_equal(rows, published):
    assert [list(row) for row in rows] == [list(row) for row in published]
    assert [{key: as_printed(row[key], paper[key]) for key in row} for row, paper in zip(rows, published)] == published


@pytest.mark.parametrize("dataset", QUARTERED)
def test_table_ix_equals_the_paper(dataset, shared):
    rows = domain_statistics(dataset)
    assert len(rows) == 8
    assert_rows_equal(rows, paper_rows(shared, "IX", dataset))


@pytest.mark.parametrize("dataset", [*QUARTERED, "PROTEINS", "COX2", "COX2_MD", "BZR", "BZR_MD"])
def test_table_viii_equals_the_paper(dataset, shared):
    assert_rows_equal(dataset_statistics(dataset), paper_rows(shared, "VIII", dataset))


@pytest.mark.parametrize("dataset", QUARTERED)
def test_splits_equal_the_papers(dataset, shared):
    graphs = Builder(DataSettings(frankenstein="degree")).build(labelled_set(dataset)).graphs
    for shift in ("node", "edge"):
        published = np.loadtxt(shared / "paper" / "splits" / f"{dataset}_{shift}.txt")
        np.testing.assert_array_equal(size_split(graphs, shift, QUARTERED[dataset][1], 4), published)


def test_statistics_are_cached_apart_from_the_data(shared, data_home, monkeypatch):
    rows = dataset_statistics("BZR")
    for path in (data_home / "domains").iterdir():
        path.unlink()
    monkeypatch.setenv("SFGDA_MIRROR", str(data_home))
    assert dataset_statistics("BZR") == rows


def test_figure_4_agrees_with_the_tables(shared):
    histograms, shares = json.loads(json.dumps([size_histograms(), feature_distributions()]))
    for row in paper_rows(shared, "IX", "Mutagenicity"):
        counts = histograms[row["shift"]][row["domain"]]
        assert f"{np.average(range(len(counts)), weights=counts):.2f}" == row["mean"]
    assert {name: np.count_nonzero(values) for name, values in shares.items()} == {"PROTEINS": 3, "DD": 82}
    assert [sum(values) for values in shares.values()] == pytest.approx([1, 1])


def test_source_and_target_agree_in_width_and_classes(shared, loaded):
    widths = {}
    for task in select_tasks(["*/feature/*", "*/node/?0-?3"]):
        source, target = loaded(task, frankenstein="degree")
        assert (source.graphs.width, source.classes) == (target.graphs.width, target.classes)
        assert (len(source.graphs), len(target.graphs)) == (task.source.graphs, task.target.graphs)
        widths[task.dataset] = source.graphs.width
    assert widths.items() >= {"DD": 89, "PROTEINS": 89, "NCI1": 37, "Mutagenicity": 14, "ogbg-molhiv": 174}.items()


@pytest.mark.parametrize("dataset", ["COX2", "BZR"])
def test_md_sets_are_aligned_by_element_and_on_request_by_class(dataset, shared, loaded):
    def heavy_atom_shares(data):
        counts = data.graphs.features[data.graphs.codes].sum(0)[1:]
        return counts / counts.sum()

    plain, md = loaded(all_tasks()[f"{dataset}/feature/{dataset}-{dataset}_MD"])
    assert not md.graphs.features[:, 0].any()  # hydrogen
    np.testing.assert_allclose(heavy_atom_shares(md), heavy_atom_shares(plain), atol=0.01)
    aligned = loaded(all_tasks()[f"{dataset}/aligned/{dataset}-{dataset}_MD"])[1]
    np.testing.assert_array_equal(aligned.labels, 1 - md.labels)


def test_a_small_molhiv_sample_keeps_its_positives(shared, loaded):
    source, _ = loaded(all_tasks()["ogbg-molhiv/node/H0-H1"], max_graphs=96)
    assert np.bincount(source.labels).tolist() == [92, 4]


def test_atom_features_decode_to_ogbs_fields(shared, loaded):
    graphs = loaded(all_tasks()["ogbg-molhiv/node/H1-H0"])[0].graphs  # begins with the file's first molecule
    with zipfile.ZipFile(shared / "data" / "archives" / "hiv.zip") as archive:
        lines = gzip.decompress(archive.read("hiv/raw/node-feat.csv.gz")).splitlines()
    fields = np.loadtxt(lines[:19], delimiter=",")
    blocks = np.split(graphs.features[graphs.codes[:19]], np.cumsum(ATOM_FIELD_SIZES)[:-1], axis=1)
    np.testing.assert_array_equal(np.column_stack([block.argmax(1) for block in blocks]), fields)


def test_atom_vocabularies_are_ogbs(monkeypatch):
    monkeypatch.setitem(sys.modules, "outdated", None)  # or importing ogb would ask PyPI for its latest version
    from ogb.utils.features import get_atom_feature_dims

    assert list(ATOM_FIELD_SIZES) == get_atom_feature_dims()


@pytest.mark.full
@pytest.mark.parametrize("dataset", IMAGES)
def test_image_rows_are_within_1_percent_of_the_paper(dataset, shared, tmp_path, monkeypatch):
    if os.environ.get("SFGDA_TEST_MIRROR"):
        monkeypatch.setenv("SFGDA_MIRROR", os.environ["SFGDA_TEST_MIRROR"])
    elif dataset == "CIFAR10":
        subprocess.run([sys.executable, shared / "data" / "make-mirror", tmp_path], check=True)
        monkeypatch.setenv("SFGDA_MIRROR", str(tmp_path))
    rows = domain_statistics(dataset) + dataset_statistics(dataset)
    for row, paper in zip(rows, paper_rows(shared, "IX", dataset) + paper_rows(shared, "VIII", dataset), strict=True):
        assert row["graphs"] == int(paper["graphs"])
        for column in row.keys() & {"mean", "mean_nodes", "mean_edges"}:
            assert row[column] == pytest.approx(float(paper[column]), rel=0.01)
