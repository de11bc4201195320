"""Every cell that sfgda derives from the published scores, against the cell that the paper prints."""

import csv
import io
import re

import pytest

from sfgda.benchmark.reporting import api, paper
from sfgda.benchmark.reporting.published import PACKAGED_RESULTS
from sfgda.benchmark.reporting.render import render
from sfgda.tasks.registry import all_tasks, select_tasks

PUBLISHED = PACKAGED_RESULTS / "published"
CELL = ("dataset", "shift", "source", "target")


def printed(name):
    return list(csv.DictReader(io.StringIO((PUBLISHED / f"{name}.csv").read_text())))


def derived(table):
    return list(csv.DictReader(io.StringIO(render(table, "csv"))))


def assert_same(ours, theirs, tolerance=0.0):
    assert len(ours) == len(theirs)
    for our, their in zip(ours, theirs):
        for column, text in their.items():
            if re.fullmatch(r"[\d.]+", text):
                assert float(our[column]) == pytest.approx(float(text), abs=tolerance), (their, column)
            elif column != "table":
                assert our[column] == text, (their, column)


@pytest.fixture(scope="module")
def tables():
    return {table.id: table for table in api.tables(["all"], published=True)}


def test_all_is_the_papers_25_and_matchas_two(tables):
    assert len(tables) == 27
    assert all(table.rows and table.basis.startswith("Published figures") for table in tables.values())


def test_the_committed_files_are_the_shared_ones(shared):
    files = list(PUBLISHED.glob("*.csv"))
    assert len(files) == 12
    assert all(path.read_bytes() == (shared / "paper" / path.name).read_bytes() for path in files)


def test_the_papers_tasks_are_the_registrys():
    assert sorted(paper.TASKS) == sorted(task.id for task in select_tasks([]))
    assert {*paper.MATCHA_TASKS, *paper.CSBM_TASKS} <= all_tasks().keys()


@pytest.mark.parametrize(("id", "tolerance"), [("III", 0.00501), ("IV", 0), ("VI", 0), ("VIII", 0), ("IX", 0)])
def test_aggregates(tables, id, tolerance):
    ours, theirs = derived(tables[id]), printed(f"table_{id}")
    assert list(ours[0]) == list(theirs[0])
    assert_same(ours, theirs, tolerance)


def test_table_x_has_all_eight_statistics_and_p_values(tables):
    ours = [row | {"holm_p": f"{float(row['holm_p']):.2e}"} for row in derived(tables["X"])]
    assert ours == printed("table_X")


def test_table_v_ranks(tables):
    assert_same(derived(tables["V"]), printed("table_V"), 0.00501)


@pytest.mark.parametrize(("name", "row"), [("scores", "method"), ("ablations", "without")])
def test_tables_by_task(tables, name, row):
    def order(cell):
        return [cell[column] for column in (*CELL, row)]

    cells = printed(name)
    for id in {cell["table"] for cell in cells}:
        ours = [cell for cell in derived(tables[id]) if id != "I" or cell["shift"] == "feature"]
        assert_same(sorted(ours, key=order), sorted((cell for cell in cells if cell["table"] == id), key=order))


def test_matcha_tables(tables):
    ours = {(row["task"].split("/")[0], row["method"]): row for row in tables["matcha"].tidy()}
    for row in printed("matcha_real"):
        our = ours[row["dataset"], row["base"] + "+matcha" * (row["matcha"] == "yes")]
        assert (our["mean"], our["std"]) == (float(row["mean"]), float(row["std"]))
    ours = {(row["task"].split("/")[2], row["variant"][12:] or "none"): row for row in tables["matcha-losses"].tidy()}
    assert {(row["setting"], row["loss"]): float(row["mean"]) for row in printed("matcha_csbm_losses")} == {
        cell: row["mean"] for cell, row in ours.items()
    }


@pytest.mark.parametrize("id", ["I", "II", "IV", "V", "VII", "XI", "XII", "XIII", "XIV", "XV", "XVI", "XX", "XXV"])
def test_rows_and_columns_stand_as_in_the_paper(tables, shared, id):
    """The paper subtracts unrounded figures for Table IV's last two columns, so those may be 0.01 apart."""
    text = (shared / "paper" / "s2plr-paper.txt").read_text() + "\n\n"
    lines = re.search(rf"^TABLE {id}:.*?\n\n(.*?)\n\n", text, re.S | re.M)[1].splitlines()[-len(tables[id].rows) :]
    for line, row in zip(lines, tables[id].cells(), strict=True):
        theirs = re.findall(r"\d[\d.]*", line.partition("\t")[2].replace(",", ""))
        ours = re.findall(r"\d[\d.]*", " ".join(cell.text for cell in row[1:]).replace(",", ""))
        assert list(map(float, ours)) == pytest.approx(list(map(float, theirs)), abs=0.0101)


def test_every_best_score_is_bold_and_no_other(tables):
    for column in list(zip(*tables["I"].cells()))[1:]:
        assert [cell.bold for cell in column] == [cell.value == max(c.value for c in column) for cell in column]


def test_one_edited_figure_moves_table_iii(tables, tmp_path):
    edited = tmp_path / "scores.csv"
    edited.write_text((PUBLISHED / "scores.csv").read_text().replace("D0,D1,wl,49.2", "D0,D1,wl,99.2", 1))
    before, after = tables["III"].tidy()[0], api.table("III", edited).tidy()[0]
    assert after["node_avg"] - before["node_avg"] == pytest.approx(50 / 60)
    assert after["overall_avg"] - before["overall_avg"] == pytest.approx(50 / 138)
    assert (after["edge_avg"], after["wins"], after["losses"]) == (before["edge_avg"], 137, 1)
    assert api.table("III", edited).basis.startswith("From scores.csv")
