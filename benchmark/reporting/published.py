"""The figures that the papers print, as runs or, where they print only aggregates, as rows."""

import functools
from pathlib import Path
from typing import Any

import sfgda.results
from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.runs import PUBLISHED, Run
from sfgda.benchmark.reporting.score_sheets import fill_settings, identity_of, task_in
from sfgda.benchmark.store import Value
from sfgda.tasks.spreadsheets import SheetRow, read_sheet

PACKAGED_RESULTS = Path(next(iter(sfgda.results.__path__)))  # importlib.resources fails on it in editable installs
CREDIT = "Published figures (Wang et al.)"
_TEXT_COLUMNS = {"dataset", "shift", "source", "target", "domain", "method"}


def _sheet(name: str) -> list[SheetRow]:
    return read_sheet(PACKAGED_RESULTS / "published" / f"{name}.csv", [])


def published_rows(name: str) -> list[dict[str, Any]]:
    return [
        {column: text if column in _TEXT_COLUMNS else _number(text) for column, text in row.cells.items()}
        for row in _sheet(name)
    ]


def _number(text: str) -> float | None:
    return None if not text else int(text) if text.isdigit() else float(text)


@functools.cache
def published_runs(name: str) -> list[Run]:
    """The runs of one file. Files stay apart, because the paper gives some cells different figures in each."""
    runs = []
    for row in _sheet(name):
        task, method, variant = _node_cell(row) if name.startswith("matcha") else _graph_cell(row)
        score, std = float(row["mean"]), row.number("std")
        runs.append(Run(task, *identity_of(method), score, PUBLISHED, "the paper", std=std, variant=variant))
    return fill_settings(runs)


def _graph_cell(row: SheetRow) -> tuple[str, str, dict[str, Value]]:
    method = row["method"] or paper.PROPOSED
    if row["committee"]:
        return task_in(row), method, {f"{method}.committee": paper.COMMITTEES[method][row["committee"]]}
    return task_in(row), method, paper.ABLATIONS.get(row["without"], {})


def _node_cell(row: SheetRow) -> tuple[str, str, dict[str, Value]]:
    if row["loss"]:
        task = f"CSBM/structure/{row['setting']}"
        return (task, "erm", {}) if row["loss"] == "none" else (task, "erm+matcha", {"matcha.loss": row["loss"]})
    task = next(task for task in paper.MATCHA_TASKS if paper.dataset_of(task) == row["dataset"])
    return task, row["base"] + ("+matcha" if row["matcha"] == "yes" else ""), {}
