"""Table III and the ranking of a sweep: methods summarised over all their tasks."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.disclosure import table_of
from sfgda.benchmark.reporting.evidence import Evidence
from sfgda.benchmark.reporting.panel import Panel, Row, panel
from sfgda.benchmark.reporting.query import Query, common_variant
from sfgda.benchmark.reporting.render import Cell, Table, figure_cell
from sfgda.benchmark.reporting.runs import Run
from sfgda.benchmark.store import Record, variant_label
from sfgda.tasks.errors import SfgdaError


def average(values: np.ndarray) -> np.ndarray:
    """Each row's mean; NaN when there are no columns."""
    return values.mean(1) if values.size else np.full(len(values), math.nan)


def reference_of(scores: Panel) -> tuple[int | None, list[str]]:
    """The row that the others are compared with, and a note if it is not the one expected."""
    asked = scores.query.reference or paper.PROPOSED
    methods = [row.method for row in scores.rows]
    if asked in methods:
        return methods.index(asked), []
    if scores.query.reference and scores.tasks:
        raise SfgdaError(f"The reference, {asked}, has no records with these tasks, profile and settings.")
    if not scores.ranked.any():
        return None, []
    last = int(np.flatnonzero(scores.ranked)[-1])
    return last, [f"S²PLR is not among the rows, so {scores.rows[last].name} is the reference; --reference chooses."]


def wins_ties_losses(scores: Panel, reference: int, other: int) -> tuple[int, int, int]:
    """A win needs the intervals of mean ± std to be apart. Where either side has no std, the means decide."""
    mean = scores.mean[[reference, other]]
    std = scores.std[[reference, other]]
    std = np.where(np.isnan(std).any(0), 0, std)
    low, high = mean - std, mean + std
    wins, losses = int((low[0] > high[1]).sum()), int((high[0] < low[1]).sum())
    return wins, len(scores.tasks) - wins - losses, losses


def aggregate(query: Query) -> Table:
    scores = panel(query, query.graph_tasks())
    reference, notes = reference_of(scores)
    shifts = np.array([paper.shift_of(task) for task in scores.tasks], str)
    by_shift = [average(scores.mean[:, shifts == shift]) for shift in paper.SIZE_SHIFTS]
    figures = np.column_stack([*by_shift, average(scores.mean), average(scores.ranks(scores.mean))])
    best = scores.best(figures * [1, 1, 1, -1])
    rows, data = [], []
    for index, row in enumerate(scores.rows):
        tally = None if reference in (None, index) else wins_ties_losses(scores, reference or 0, index)
        cells = [figure_cell(value, bold=bold) for value, bold in zip(figures[index], best[index])]
        rows.append([scores.label(row), *cells, tally and Cell("/".join(map(str, tally)), tally[0])])
        averages = dict(zip(("node_avg", "edge_avg", "overall_avg", "avg_rank"), figures[index]))
        outcomes = dict(zip(("wins", "ties", "losses"), tally or [None] * 3))
        data.append(scores.tidy(row, method=row.method, **averages, **outcomes))
    versus = "W/T/L" if reference is None else f"{scores.rows[reference].name} W/T/L"
    columns = ["Method", "Node Avg.", "Edge Avg.", "Overall Avg.", "Avg. Rank", versus]
    title = "Table III: Aggregate comparison across the transfer tasks"
    return table_of(scores, "III", title, columns, rows, data=data, notes=notes)


def sweep_table(records: Iterable[Record]) -> Table:
    """Each method and variant among the records, ranked by mean score on the tasks and seeds that all finished."""
    runs = [Run.from_record(record) for record in records]
    return _ranking(Query(Evidence(runs, check_code=False)), runs)


def sweep(query: Query) -> Table:
    """By default, the methods that have more than one variant."""
    runs = [run for run in query.evidence.scores() if query.wants(run.task)]
    variants = {(run.method, variant_label(run.variant)) for run in runs}
    methods = [method for method, _ in variants]
    swept = query.chosen_methods() or [method for method in methods if methods.count(method) > 1] or methods
    shown = {*swept, *query.added_methods(), *(methods if "all" in query.methods else ())}
    return _ranking(query, [run for run in runs if run.method in shown])


def _ranking(query: Query, runs: Sequence[Run]) -> Table:
    profile = query.one_profile(runs)[0]
    candidates = [run for run in runs if run.profile in (profile, "")]
    fixed = {*common_variant(candidates), *query.settings}
    variants = {}
    for run in candidates:
        pins = {key: value for key, value in run.variant.items() if key not in fixed}
        variants[run.method, variant_label(pins)] = Row(run.method, pins)
    tasks = sorted({run.task for run in candidates}) or paper.TASKS
    scores = panel(query, tasks, [variants[key] for key in sorted(variants)], runs=runs)
    scores.runnable = False  # only the sweep's own command knows its values
    figures = np.column_stack([average(scores.mean), average(scores.ranks(scores.mean))])
    best = scores.best(figures * [1, -1])
    rows, data = [], []
    for index in np.argsort(-figures[:, 0], kind="stable"):
        row, (mean, rank) = scores.rows[index], figures[index]
        cells = [figure_cell(value, bold=bold) for value, bold in zip(figures[index], best[index])]
        own = [run for cell in scores.found[index].values() for run in cell.values()]
        variant = variant_label({key: value for run in own for key, value in run.variant.items()})
        rows.append([scores.label(row), variant or "defaults", *cells])
        data.append(scores.tidy(row, method=row.method, variant=variant, mean=mean, avg_rank=rank))
    notes = []
    if any(run.group == "paper" for run in scores.used):
        notes.append("Choosing settings by these scores is tuning on the benchmark's target labels; use `--tasks dev`.")
    columns = ["Method", "Settings", "Mean", "Avg. Rank"]
    return table_of(scores, "sweep", "Settings ranked by mean score", columns, rows, data=data, notes=notes)
