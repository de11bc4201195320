"""Matcha's two node-level tables, with the published figures beside the measured ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sfgda.benchmark.grid import studies
from sfgda.benchmark.reporting import disclosure, paper
from sfgda.benchmark.reporting.evidence import Evidence
from sfgda.benchmark.reporting.panel import Panel, Row, panel
from sfgda.benchmark.reporting.per_task import score_cell
from sfgda.benchmark.reporting.published import published_runs
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Table
from sfgda.benchmark.reporting.runs import Run
from sfgda.benchmark.store import Value, variant_label
from sfgda.tasks.registry import select_tasks

CREDIT = "Published figures (Bao et al.)"
Lines = dict[str, Row]  # by the label that the table gives each


def _study_settings(study: str, task: str, row: Row) -> dict[str, Value]:
    """What the study sets for one cell."""
    for grid in studies().get(study, {}).get("grids", ()):
        pinned = grid.get("set", {})
        covers = row.method in grid["methods"] and task in {own.id for own in select_tasks(grid["tasks"])}
        if covers and all(pinned.get(key, value) == value for key, value in row.pins.items()):
            return pinned
    return {}


def _measured(query: Query, study: str, task: str, lines: Lines, runs: Sequence[Run]) -> tuple[Panel, str]:
    """One column, and a note on its settings. A cell has the study's settings if it has such records."""
    rows, fallen_back = [], []
    pinned: dict[str, list[str]] = {}  # the rows that the study gives each set of settings
    for label, row in lines.items():
        settings = {key: value for key, value in _study_settings(study, task, row).items() if key not in query.settings}
        studied = replace(row, pins=settings | dict(row.pins))
        if settings and panel(query, [task], [studied], study, runs).rows:
            if own := variant_label({key: value for key, value in settings.items() if key not in row.pins}):
                pinned.setdefault(own, []).append(label)
            row = studied
        elif settings.keys() - row.pins.keys() and panel(query, [task], [row], study, runs).rows:
            fallen_back.append(label)
        rows.append(replace(row, label=label))
    sentences = [f"The study sets {own} for {disclosure.listing(labels)}." for own, labels in pinned.items()]
    if fallen_back:
        which = f" for {disclosure.listing(fallen_back)}" if pinned else ""
        sentences.append(f"Default settings{which}, as there are no records with the study's.")
    return panel(query, [task], rows, study, runs), " ".join(sentences)


def _column(scores: Panel, lines: Lines) -> list[Any]:
    if not scores.tasks:
        return [None] * len(lines)
    cells = zip(scores.rows, scores.mean[:, 0], scores.std[:, 0], scores.best(scores.mean)[:, 0])
    by_label = {row.label: score_cell(mean, std, best, decimals=2) for row, mean, std, best in cells}
    return [by_label.get(label) for label in lines]


def _table(query: Query, id: str, title: str, sheet: str, headings: dict[str, str], lines: Lines) -> Table:
    evidence, headings = query.evidence, {task: name for task, name in headings.items() if query.wants(task)}
    runs = [run for run in evidence.runs if run.task in headings]
    profile, other_profiles = query.one_profile(runs)
    query = replace(query, profile=profile or None)
    columns: list[tuple[str, Panel]] = []
    remarks: dict[str, list[str]] = {}  # the columns that each note is about
    for task, heading in headings.items():
        if runs or not evidence.published:
            scores, settings = _measured(query, id, task, lines, runs)
            columns.append((task, scores))
            said = [disclosure.basis(scores), settings] if scores.tasks else []
            for note in filter(None, said + disclosure.notes(scores)):
                remarks.setdefault(note, []).append(heading)
        rows = [replace(row, label=label) for label, row in lines.items()]
        columns.append((task, panel(Query(Evidence(published=True)), [task], rows, id, published_runs(sheet))))
    notes = [f"{', '.join(names)}: {note}" if len(names) < len(headings) else note for note, names in remarks.items()]
    notes += disclosure.profile_notes(profile, other_profiles)
    table = Table(id, title, ["Method"], [], notes)
    if not headings or not (runs or evidence.published):
        return table
    table.rows = [list(row) for row in zip(lines, *(_column(scores, lines) for _, scores in columns))]
    table.data = [
        {"task": task, "method": row.method, "variant": variant_label(dict(row.pins)), "origin": ", ".join(row.origins)}
        | {"mean": scores.mean[index, 0], "std": scores.std[index, 0]}
        for task, scores in columns
        for index, row in enumerate(scores.rows if scores.tasks else [])
    ]
    if runs:
        origins = " + ".join(dict.fromkeys(run.origin for run in runs))
        table.columns = ["Method", *[origins, "published"] * len(headings)]
        table.groups = ["", *(headings[task] for task, _ in columns)]
        oracle = "; oracle epoch, chosen with target labels" if query.select == "oracle" else ""
        table.basis = f"{origins[0].upper()}{origins[1:]}{oracle}; beside the {CREDIT[0].lower()}{CREDIT[1:]}."
    else:
        table.columns, table.basis = ["Method", *headings.values()], f"{CREDIT}."
    return table


def base_methods(query: Query) -> Table:
    node_level = {*paper.MATCHA_BASES, *(run.method for run in query.evidence.runs if run.level == "node")}
    chosen = [method for method in query.chosen_methods() if method in node_level] or list(paper.MATCHA_BASES)
    added = [method for method in query.added_methods() if method in node_level]
    lines: Lines = {}
    for base in dict.fromkeys(method.removesuffix("+matcha") for method in chosen + added):
        title = paper.MATCHA_BASES.get(base, base)
        lines |= {title: Row(base), f"{title} + Matcha": Row(f"{base}+matcha")}
    headings = {task: paper.dataset_of(task) for task in paper.MATCHA_TASKS}
    return _table(query, "matcha", "Node accuracy (%) without and with Matcha", "matcha_real", headings, lines)


def losses(query: Query) -> Table:
    lines = {"ERM alone": Row("erm")}
    lines |= {title: Row("erm+matcha", {"matcha.loss": loss}) for loss, title in paper.MATCHA_LOSSES.items()}
    headings = {task: paper.arrow(task) for task in paper.CSBM_TASKS}
    title = "Node accuracy (%) of Matcha over ERM on CSBM, by loss"
    return _table(query, "matcha-losses", title, "matcha_csbm_losses", headings, lines)
