"""What tables compute from records, on cases worked by hand or by scipy."""

import json
import math

import numpy as np
import pytest
from scipy import stats

from sfgda.benchmark.reporting import api, inference, matcha, paper
from sfgda.benchmark.reporting.published import published_rows
from sfgda.benchmark.store import Store
from sfgda.tasks.errors import SfgdaError

TASKS = paper.tasks_of("Mutagenicity", "node")
A, B, C = TASKS[:3]


def test_wins_need_separate_intervals(record, folder):
    rival = {A: (50, 52), B: (58, 60), C: (70, 72)}  # S²PLR has 61 ± √2 throughout
    records = [record(task, "gcn", seed, scores[seed]) for task, scores in rival.items() for seed in (0, 1)]
    records += [record(task, "s2plr", seed, 60 + 2 * seed) for task in rival for seed in (0, 1)]
    table, by_task = api.tables(["III", "XVIII"], folder(records))
    assert table.cells()[0][-1].text == "1/1/1"
    assert by_task.tidy()[0]["std"] == pytest.approx(math.sqrt(2))
    one_seed = api.table("III", folder(record for record in records if record["seed"] == 0))
    assert one_seed.cells()[0][-1].text == "2/0/1"


def test_equal_methods_are_not_significant(record, folder):
    results = folder(record(task, method, 0, 50) for task in TASKS for method in ("soga", "s2plr"))
    assert api.table("X", results).tidy() == [{"baseline": "soga", "tasks": 12, "w": 0, "holm_p": 1}]


def test_effects(record, folder):
    differences = [1, 2, -3, 4]
    records = [record(task, "s2plr", 0, 50 + gap) for task, gap in zip(TASKS, differences)]
    (row,) = api.table("effects", folder(records + [record(task, "soga", 0, 50) for task in TASKS])).tidy()
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval())
    assert (row["mean"], row["median"], row["rank_biserial"], row["dataset_low"]) == (1, 1.5, 0.4, None)


def test_critical_difference_is_demsars():
    assert inference.critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)


def test_pseudo_label_tables(record, folder):
    nothing = {mask: {"selected": [0, 0], "correct": [0, 0]} for mask in ("candidate", "safe")}
    coverage, classes = api.tables(["IV", "VI"], folder([record(A, "s2plr"), record(B, "s2plr", masks=nothing)]))
    assert [cell.text for cell in coverage.cells()[0][2:]] == [
        "25.00%",
        "80.00%",
        "10.00%",
        "90.00%",
        "+10.00%",
        "15.00%",
    ]
    assert list(classes.tidy()[0].values())[3:] == [20, 60, 40, 75, 25, 100, 60]
    assert list(classes.tidy()[0]) == list(published_rows("table_VI")[0])


def test_cost_charges_shared_work(record, folder):
    (row,) = api.table("XI", folder([record(A, "s2plr")])).tidy()
    assert (row["method"], row["seconds_per_epoch"]) == ("s2plr-hetero3", 0.5)


def test_checks(record, folder):
    one_class = [[60, 0], [40, 0]]
    records = [
        record(A, "soga", 0, 70),
        record(B, "soga", 0, 61.5, confusion=one_class),
        record(A, "gcn"),
        record(B, "gcn"),
    ]
    harm, balanced, oracle = (table.tidy()[-1] for table in api.tables(["harm", "balanced", "oracle"], folder(records)))
    assert (harm["gain"], harm["hurt_share"], harm["hurt_by_1_share"], harm["worst"]) == (3.75, 50, 0, -0.5)
    assert (balanced["balanced_avg"], balanced["one_class_share"]) == ((62.5 + 50) / 2, 50)
    assert (oracle["last_avg"], oracle["oracle_avg"]) == (65.75, 67.75)


def test_sweep_ranks_variants_on_common_seeds(record, folder):
    scores = {0.7: 70, 0.8: 60, 0.9: 80}
    records = [record("MUTAG/node/U0-U1", "s2plr", 0, score, {"s2plr.zeta": zeta}) for zeta, score in scores.items()]
    records.append(record("MUTAG/node/U0-U1", "s2plr", 1, 100))
    for table in (api.sweep_table(records), api.table("sweep", folder([*records, record(A, "gcn")]))):
        assert [(row["variant"], row["mean"]) for row in table.tidy()] == [
            ("s2plr.zeta=0.9", 80),
            ("s2plr.zeta=0.7", 70),
            ("", 60),
        ]
        assert "tuning" not in " ".join(table.notes)
    assert "tuning" in api.sweep_table([record(A, "gcn")]).notes[0]


def test_matcha_prefers_the_studys_settings(record, folder, monkeypatch):
    grid = {"tasks": ["Syn-Cora/*", "Twitch-E/*"], "methods": ["erm+matcha"], "set": {"matcha.steps": 50}}
    monkeypatch.setattr(matcha, "studies", lambda: {"matcha": {"grids": [grid]}})
    cora, _, twitch, _ = paper.MATCHA_TASKS
    settings = {"matcha.loss": "pic", "matcha.steps": 300}
    records = [record(task, "erm+matcha", 0, 70, settings=settings) for task in (cora, twitch)]
    table = api.table("matcha", folder([*records, record(cora, "erm+matcha", 0, 80, {"matcha.steps": 50})]))
    assert [cell.text for cell in table.cells()[1]][:7] == [
        "ERM + Matcha",
        "80.00",
        "78.96±1.08",
        "–",
        "69.75±0.93",
        "70.00",
        "56.76±0.22",
    ]
    assert "Syn-Cora: The study sets matcha.steps=50 for ERM + Matcha." in table.notes
    assert any(note.startswith("Twitch-E: Default settings") for note in table.notes)


def test_compare_with_the_paper(record, folder):
    shifts = {"gcn": 30, "gmt": 0, "s2plr": -20}
    cells = [row for row in api.table("XVIII", published=True).tidy() if row["method"] in shifts]
    records = [
        record(f"Mutagenicity/node/{c['source']}-{c['target']}", c["method"], 0, c["mean"] + shifts[c["method"]])
        for c in cells
    ]
    by_method, by_dataset, ranking = api.compare(folder(records))
    for row in by_method.tidy() + by_dataset.tidy():
        assert [row[key] for key in ("difference", "low", "high")] == pytest.approx(
            [shifts[row["method"]]] * 3, abs=1e-6
        )
    assert ranking.tidy()[0] == {
        "dataset": "all",
        "kendall_tau": -1,
        "spearman_rho": -1,
        "best_a": "gcn",
        "best_b": "s2plr",
    }


def test_compare_two_profiles_or_folders(record, folder):
    laptop = [record(task, "gcn", 0, 50) for task in (A, B)]
    full = [record(task, "gcn", 0, score, profile="paper") for task, score in ((A, 51), (B, 55), (C, 0))]
    for tables in (
        api.compare(folder(laptop + full), against_profile="paper"),
        api.compare(folder(laptop), folder(full)),
    ):
        (row,) = tables[0].tidy()
        assert (row["tasks"], row["difference"]) == (2, -3)
        assert (row["low"], row["high"]) == pytest.approx(stats.ttest_rel([50, 50], [51, 55]).confidence_interval())
    with pytest.raises(SfgdaError, match="in common"):
        api.compare(folder(laptop), folder(full[2:]))


def test_statistics_come_from_a_packed_set(record, folder):
    results = folder([record(A, "gcn")])
    row = {"dataset": "DD", "graphs": 3, "mean_nodes": 1.5, "mean_edges": 2.5, "classes": 2}
    Store(results).statistics.write_text(json.dumps({"datasets": {"DD": [row]}}))
    assert api.table("VIII", results, tasks=["DD/*"]).tidy() == [row]


def test_statistics_come_from_the_data(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SFGDA_DATA", str(tmp_path / "data"))
    assert not any(api.statistics_snapshot().values())
    table = api.table("IX", tasks=["NCI1/*", "CIFAR10/*"])
    assert "CIFAR10 is left out" in table.notes[0]  # the shared archives lack it
    expected = [row for row in published_rows("table_IX") if row["dataset"] == "NCI1"]
    figures = [[list(row.values())[3:] for row in rows] for rows in (table.tidy(), expected)]
    np.testing.assert_allclose(*figures, atol=0.005)
    assert list(json.loads(json.dumps(api.statistics_snapshot()))["domains"]) == ["NCI1"]
