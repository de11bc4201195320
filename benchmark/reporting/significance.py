"""Table X, and beside it effect sizes and the same test on data set means."""

from dataclasses import dataclass

import numpy as np

from sfgda.benchmark.reporting import inference, paper
from sfgda.benchmark.reporting.disclosure import count, table_of
from sfgda.benchmark.reporting.panel import Panel, Row, panel
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Cell, Table, figure_cell
from sfgda.benchmark.reporting.summary import reference_of


@dataclass
class Contrasts:
    """The reference's score minus each rival's, task by task."""

    scores: Panel
    rivals: list[tuple[Row, str, np.ndarray]]  # with the name of the comparison
    notes: list[str]


def _contrasts(query: Query) -> Contrasts:
    tasks = query.graph_tasks()
    shifted = [task for task in tasks if paper.shift_of(task) in paper.SIZE_SHIFTS]
    if query.reference:  # a plug-in may have run on a feature shift alone
        covered = {run.task for run in query.evidence.scores() if run.method == query.reference}
        shifted = shifted if covered.intersection(shifted) else []
    scores = panel(query, shifted or tasks)
    reference, notes = reference_of(scores)
    if reference is None or not scores.tasks:
        return Contrasts(scores, [], notes)
    if not shifted:
        notes.append("No task in common has a node or edge shift, so the tests cover the tasks present.")
    others = [index for index, row in enumerate(scores.rows) if row.ranked and index != reference][::-1]
    family = [index for index in others if scores.rows[index].family == "adaptation"]
    if not others:
        notes.append("A test needs a second method with records.")
    elif not family:
        notes.append("No adaptation baseline has records, so the tests are against the methods present.")
    rivals = [
        (
            scores.rows[index],
            f"{scores.label(scores.rows[reference])} vs. {scores.label(scores.rows[index])}",
            scores.mean[reference] - scores.mean[index],
        )
        for index in family or others
    ]
    return Contrasts(scores, rivals, notes)


def _p_cell(p: float) -> Cell:
    return Cell(f"{p:.2e}" if p < 0.001 else f"{p:.3f}", p)


def _tests(contrasts: Contrasts, id: str, title: str, unit: str, samples: list[np.ndarray]) -> Table:
    scores = contrasts.scores
    tests = [inference.wilcoxon(differences) for differences in samples]
    adjusted = inference.holm([p for _, p in tests])
    rows, data = [], []
    for (row, name, _), differences, (w, _), p in zip(contrasts.rivals, samples, tests, adjusted):
        verdict = "Yes" if p < inference.LEVEL else "No"
        gain = figure_cell(differences.mean(), "{:+.2f}")
        rows.append([name, len(differences), gain, figure_cell(w, "{:.1f}"), _p_cell(p), verdict])
        size = {f"{unit.replace(' ', '').lower()}": len(differences)}
        data.append(scores.tidy(row, baseline=row.method, **size, w=w, holm_p=p))
    columns = ["Comparison", unit, "Mean difference", "W", "Holm-adjusted p", f"Significant at {inference.LEVEL}"]
    table = table_of(scores, id, title, columns, rows, data=data, notes=contrasts.notes)
    if rows:
        table.basis += f" Holm's correction over {count(len(rows), 'comparison')}."
    return table


def paired_tests(query: Query) -> Table:
    contrasts = _contrasts(query)
    contrasts.notes.append(
        "Tasks share graphs and source models, so they are not independent: see `sfgda table X-datasets`."
    )
    title = "Table X: Paired two-sided Wilcoxon signed-rank tests on task means"
    return _tests(contrasts, "X", title, "Tasks", [differences for _, _, differences in contrasts.rivals])


def _by_dataset(scores: Panel, differences: np.ndarray) -> np.ndarray:
    datasets = np.array([paper.dataset_of(task) for task in scores.tasks])
    return np.array([differences[datasets == name].mean() for name in dict.fromkeys(datasets)]).round(9)


def dataset_tests(query: Query) -> Table:
    contrasts = _contrasts(query)
    samples = [_by_dataset(contrasts.scores, differences) for _, _, differences in contrasts.rivals]
    if samples:
        size, floor = len(samples[0]), min(1, len(samples) * 2 / 2 ** len(samples[0]))
        contrasts.notes.append(f"With {count(size, 'data set')}, no adjusted p can fall below {floor:.3g}.")
    return _tests(contrasts, "X-datasets", "Table X's tests on data set means", "Data sets", samples)


def effects(query: Query) -> Table:
    contrasts = _contrasts(query)
    scores, rows, data = contrasts.scores, [], []
    for row, name, differences in contrasts.rivals:
        tasks = inference.mean_interval(differences)
        datasets = inference.mean_interval(_by_dataset(scores, differences))
        median, effect = float(np.median(differences)), inference.rank_biserial(differences)
        signed = [figure_cell(value, "{:+.2f}") for value in (tasks.mean, median, effect, datasets.mean)]
        rows.append([name, signed[0], tasks.cell, signed[1], signed[2], signed[3], datasets.cell])
        over_tasks = {"mean": tasks.mean, "low": tasks.low, "high": tasks.high, "median": median}
        over_datasets = {f"dataset_{key}": value for key, value in datasets._asdict().items()}
        data.append(scores.tidy(row, baseline=row.method, **over_tasks, rank_biserial=effect, **over_datasets))
    note = "Differences are in points. The t intervals are not corrected for the number of comparisons."
    return table_of(
        scores,
        "effects",
        "Effect sizes for Table X",
        ["Comparison", "mean", "95% interval", "median", "rank-biserial r", "mean", "95% interval"],
        rows,
        groups=["", *["Tasks"] * 4, *["Data sets"] * 2],
        data=data,
        notes=[note, *contrasts.notes],
    )
