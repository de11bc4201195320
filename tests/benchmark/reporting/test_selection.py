"""Which records a table shows, and what it says about the rest."""

import itertools
import random
import re
import shlex
import shutil

import numpy as np
import pytest
from scipy import stats

from sfgda.benchmark.reporting import api, evidence, paper
from sfgda.benchmark.reporting.render import SUFFIXES, render
from sfgda.benchmark.store import Store
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.registry import select_tasks

TASKS = paper.tasks_of("NCI1", "node")
A, B = TASKS[:2]


def overall(table):
    return {row["method"]: row["overall_avg"] for row in table.tidy()}


def said(table):
    return " ".join([table.basis, *table.notes])


@pytest.mark.parametrize("seed", range(5))
def test_only_common_tasks_and_seeds_count(record, folder, seed):
    methods, chance = ["gcn", "soga", "s2plr"], random.Random(seed)
    cells = [cell for cell in itertools.product(TASKS, methods, range(3)) if chance.random() > 0.25]
    scores = {cell: float(chance.randrange(50, 55)) for cell in cells}
    table = api.table("III", folder(record(*cell, score) for cell, score in scores.items()))
    seeds = {t: [s for s in range(3) if all((t, m, s) in scores for m in methods)] for t in TASKS}
    means = np.array([[np.mean([scores[t, m, s] for s in seeds[t]]) for t in TASKS if seeds[t]] for m in methods])
    assert list(overall(table).values()) == pytest.approx(means.mean(1))
    assert [row["avg_rank"] for row in table.tidy()] == pytest.approx(stats.rankdata(-means, axis=0).mean(1))
    assert f"{means.shape[1]} of 138 tasks" in table.basis
    assert f"lack {138 * 9 - len(cells):,} scores" in said(table)


def test_with_a_tenth_missing_every_table_says_so(grid, folder):
    records = grid(2)
    kept = [record for index, record in enumerate(records) if index % 10]
    results = folder(kept)
    whole = {table.id: table for table in api.tables(["all", "checks"], folder(records))}
    touched = 0
    for table in api.tables(["all", "checks"], results):
        if table.tidy() != whole[table.id].tidy():
            touched += 1
            assert "Incomplete" in said(table) and "`sfgda run" in said(table), table.id
    assert touched >= 25


def test_every_table_is_complete_once_the_studies_have_run(everything):
    for table in api.tables(["all", "checks", "scores"], everything):
        if table.id not in ("VIII", "IX"):
            assert table.rows and "`sfgda run" not in said(table), table.id
            assert "profile laptop" in said(table) and "2 seeds" in said(table), table.id


def test_an_empty_table_gives_the_command(record, folder):
    results = folder([record(A, "gcn")])
    assert api.table("VII", results).notes == [
        f"No records yet. To make the records: `sfgda run --study ablations --profile laptop --results {results}`"
    ]
    for id, tasks in (("I", paper.FROM_M0 + paper.FEATURE_TASKS), ("XVI", paper.tasks_of("DD", "node"))):
        words = shlex.split(api.table(id, results).notes[0].split("`")[1])
        assert {task.id for task in select_tasks(words[words.index("--tasks") + 1].split(","))} == set(tasks)


def test_profiles_are_never_mixed(record, folder):
    results = folder([record(A, "gcn", 0, 10), record(B, "gcn", 0, 20), record(A, "gcn", 1, 90, profile="paper")])
    table = api.table("III", results)
    assert overall(table) == {"gcn": 15} and "laptop profile has the most coverage" in said(table)
    assert overall(api.table("III", results, profile="paper")) == {"gcn": 90}


def test_set_picks_a_variant_and_keeps_the_baselines(record, folder):
    variant = record(A, "s2plr", 0, 70, {"s2plr.zeta": 0.7})
    results = folder([record(A, "gcn", 0, 50), record(A, "s2plr", 0, 60), variant])
    assert overall(api.table("III", results)) == {"gcn": 50, "s2plr": 60}
    assert overall(api.table("III", results, settings={"s2plr.zeta": "0.8"})) == {"gcn": 50, "s2plr": 60}
    table = api.table("III", results, settings={"s2plr.zeta": 0.7})
    assert overall(table) == {"gcn": 50, "s2plr": 70} and "with s2plr.zeta=0.7" in table.basis


def test_a_folders_only_variant_is_shown_and_named(record, folder):
    short = {"source.epochs": 20}
    records = [record(A, method, 0, 50, short) for method in ("wl", "gcn", "s2plr")]
    results = folder([*records, record(A, "s2plr", 0, 40, short | {"s2plr.zeta": 0.0})])
    table = api.table("III", results)
    assert overall(table) == {"wl": 50, "gcn": 50, "s2plr": 50} and "with source.epochs=20" in table.basis
    assert [(row["without"], row["mean"]) for row in api.table("XIV", results).tidy()] == [("CF", 40), ("", 50)]


def test_a_variant_never_stands_in_for_the_default(record, folder):
    table = api.table("III", folder([record(A, "gcn"), record(A, "gin", changes={"source.epochs": 20})]))
    assert list(overall(table)) == ["gcn"] and "gin has records with other settings" in said(table)
    ablated = api.table("XIV", folder([record(A, "s2plr", changes={"s2plr.zeta": 0.0})]))
    assert [row["without"] for row in ablated.tidy()] == ["CF"]


def test_kept_points_are_no_variant_and_no_duplicate(record, folder):
    results = folder([record(A, "gcn"), *(record(task, "gcn", changes={"record.points": True}) for task in (A, B))])
    table = api.table("III", results)
    assert "2 of 138 tasks" in table.basis and "twice" not in said(table) and "record.points" not in said(table)


def test_the_tasks_that_a_summary_covers(record, folder):
    own = [record(task, "gcn", 0, 10) for task in ("digits/edge/G0-G1", "mine/lab/a-b")]
    node = record("CSBM/structure/homo-hetero", "soga")
    assert "; 2 tasks;" in api.table("III", folder([*own, node])).basis
    results = folder([*own, node, record(A, "gcn", 0, 70)])
    assert overall(api.table("III", results)) == overall(api.table("III", results, tasks=["*"])) == {"gcn": 70}
    assert overall(api.table("III", results, tasks=["demo"])) == {"gcn": 10}
    assert overall(api.table("III", results, tasks=["mine/*", A])) == {"gcn": 40}
    assert not api.table("III", results, tasks=["CSBM/*"]).rows


def test_further_and_reference_rows(record, folder):
    scores = {"gcn": 50, "soga": 55, "s2plr": 60, "shot": 65, "committee": 70, "target_cv": 99}
    results = folder(record(task, method, 0, score) for task in TASKS for method, score in scores.items())
    assert "Also has records: committee, shot, target_cv." in said(api.table("III", results))
    table, tests = api.tables(["III", "X"], results, methods=["+shot", "references"])
    assert [row["avg_rank"] for row in table.tidy()] == [4, 3, 2, 1, None, None]
    assert [row[0].text for row in table.cells() if row[3].bold] == ["shot"]
    assert [row[0] for row in table.rows[-2:]] == ["committee†", "target_cv‡"] and "Uses target labels" in said(table)
    assert [row["baseline"] for row in tests.tidy()] == ["shot", "soga"] and "over 2 comparisons" in tests.basis
    assert [row["baseline"] for row in api.table("X", results, reference="shot").tidy()] == ["s2plr", "soga"]
    alone = api.table("X", results, methods=["gcn", "s2plr"])
    assert [row["baseline"] for row in alone.tidy()] == ["gcn"] and "against the methods present" in said(alone)


def test_merging_reports_repeats_and_other_source_models(record, folder):
    ours = folder([record(A, "gcn", 0, 50)])
    same = folder([record(A, "mine", 0, 60)])
    assert "weights differ" not in said(api.table("III", [ours, same], methods=["+mine"]))
    source = {"encoder": "gmt", "hash": "other", "validation": None, "target": 1.0}
    theirs = folder([record(A, "mine", 0, 60, source=source), record(A, "gcn", 0, 51)])
    table = api.table("III", [ours, theirs], methods=["+mine"])
    assert overall(table) == {"gcn": 50, "mine": 60}
    assert "weights differ" in said(table) and f"is 50.00 in {ours} and 51.00 in {theirs}" in said(table)


def test_stale_packed_and_damaged_records_are_named(record, folder):
    results = folder([record(A, "s2plr", code={"method:graph:s2plr": "of an older version"})])
    assert "commit 0123abc" in said(api.table("III", results)) and "Stale" not in said(api.table("III", results))
    Store(results).write(record(B, "s2plr", code={"method:graph:s2plr": "of an older version"}))
    Store(results).record("torn").write_text('{"format": 1, "ta')
    notes = said(api.table("III", results))
    assert "Stale: 1 record of s2plr" in notes and "torn.json" in notes


def test_a_shipped_set_is_found_from_anywhere(record, folder, tmp_path, monkeypatch):
    shutil.copytree(folder([record(A, "gcn", 0, 50)]), tmp_path / "installed" / "laptop")
    monkeypatch.setattr(evidence, "PACKAGED_RESULTS", tmp_path / "installed")
    monkeypatch.chdir(tmp_path)
    assert overall(api.table("III", "results/laptop")) == {"gcn": 50}
    with pytest.raises(SfgdaError, match="no results folder"):
        api.table("III", "elsewhere/laptop")


def test_oracle_is_named_in_the_heading(record, folder):
    table = api.table("III", folder([record(A, "gcn", 0, 50)]), select="oracle")
    assert overall(table) == {"gcn": 52} and "oracle" in render(table).split("|")[0]
    with pytest.raises(SfgdaError, match="scores by epoch"):
        api.table("III", published=True, select="oracle")


@pytest.mark.parametrize(
    ("id", "choices", "message"),
    [
        ("IIII", {}, "Did you mean III"),
        ("III", {"methods": ["+s2prl"]}, "Did you mean s2plr"),
        ("III", {"reference": "gala"}, "reference, gala, has no records"),
        ("III", {"tasks": ["NCII/*"]}, r"Did you mean NCI1/\*"),
        ("III", {"profile": "lapto"}, "Did you mean laptop"),
        ("III", {"settings": {"s2plr.zet": 1}}, "Did you mean s2plr.zeta"),
        ("III", {"select": "best"}, "last or oracle"),
    ],
)
def test_a_wrong_name_is_refused(record, folder, id, choices, message):
    with pytest.raises(SfgdaError, match=message):
        api.table(id, folder([record(A, "s2plr")]), **choices)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "cells",
    [
        [],
        [(A, "s2plr")],
        [(A, "s2plr"), (B, "gcn")],
        [(A, "target_cv")],
        [("mine/lab/a-b", "gcn"), ("mine/lab/a-b", "mine")],
        [(paper.MATCHA_TASKS[0], "erm")],
    ],
)
def test_every_table_of_a_sparse_folder_has_rows_or_says_why_not(record, folder, cells):
    for table in api.tables(["all", "checks", "scores", "sweep"], folder(record(*cell) for cell in cells)):
        assert table.rows or table.notes, table.id
        assert all(len(row) == len(table.columns) for row in table.rows), table.id
        assert not any(re.search(r"\b(nan|inf|NaN)\b", render(table, format)) for format in SUFFIXES), table.id
