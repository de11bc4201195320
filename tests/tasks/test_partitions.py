import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sfgda.tasks.partitions import sample_ids, size_split
from sfgda.tasks.registry import all_tasks, select_tasks
from sfgda.tasks.tu import bare_graphs


@pytest.mark.parametrize(("rule", "expected"), [("even", [1, 0, 2, 1, 3, 3]), ("descending", [2, 3, 3, 3, 0, 1])])
def test_size_rules_on_a_case_worked_on_paper(rule, expected):
    graphs = bare_graphs(np.zeros((2, 0), int), np.array([3, 1, 3, 2, 5, 5]))
    assert size_split(graphs, "node", rule, 4).tolist() == expected


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(1, 400), min_size=2, max_size=5), st.integers(20, 200))
def test_a_sample_is_ordered_nested_and_keeps_every_class(counts, limit):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    ids = sample_ids(labels, limit)
    assert len(ids) == min(limit, len(labels))
    assert (np.diff(ids) > 0).all()
    assert (np.bincount(labels[ids]) >= np.minimum(counts, 4)).all()
    assert set(ids) <= set(sample_ids(labels, limit + 1))


def test_a_sample_follows_the_class_shares():
    labels = np.repeat([0, 1, 2], [600, 300, 100])
    assert np.bincount(labels[sample_ids(labels, 100)]).tolist() == [60, 30, 10]


def test_the_demo_needs_no_archive_and_its_density_rises(mirror, loaded):
    sparse, dense = loaded(all_tasks()["digits/edge/G0-G2"])
    assert len(sparse.graphs) == len(dense.graphs) == 599
    assert (sparse.graphs.degrees.min(), dense.graphs.degrees.min()) == (2, 8)


def test_development_domains_are_as_the_registry_describes_them(shared, loaded):
    for task in select_tasks(["dev", "test"]):
        source, target = loaded(task)
        assert (source.graphs.width, source.classes) == (target.graphs.width, target.classes), task.id
        assert task.source.graphs - len(source.graphs) in (0, 1), task.id
        assert task.source.mean_nodes == pytest.approx(source.graphs.sizes.mean(), rel=0.45), task.id


@pytest.mark.parametrize(
    ("task", "shares"), [("DHFR/prior/low-high", (0.2, 0.8)), ("Tox21_ARE/size_prior/P0-P2", (0.25, 0.75))]
)
def test_resampled_tasks_shift_the_prior(task, shares, shared, loaded):
    assert [data.labels.mean() for data in loaded(all_tasks()[task])] == pytest.approx(shares, abs=0.03)


def test_the_complete_molecules_have_no_hydrogen(shared, loaded):
    plain, complete = (data.graphs for data in loaded(all_tasks()["DHFR/feature/plain-complete"]))
    assert plain.features[:, 0].any() and not complete.features[:, 0].any()
    np.testing.assert_array_equal(complete.edge_counts, complete.sizes * (complete.sizes - 1) // 2)
