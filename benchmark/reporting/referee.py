"""What a mean score hides: harm done to the source model, class imbalance, and the choice of epoch."""

import statistics
from dataclasses import replace

import numpy as np

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.disclosure import table_of
from sfgda.benchmark.reporting.panel import Panel, Row, oracle_score, panel, recorded
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Table, figure_cell
from sfgda.benchmark.reporting.runs import Run
from sfgda.benchmark.reporting.summary import average

PLAIN, SIGNED, SHARE = "{:.2f}", "{:+.2f}", "{:.1f}%"

Column = tuple[str, str, str, np.ndarray]  # its CSV name, heading, pattern and values


def _table(scores: Panel, id: str, title: str, columns: list[Column], note: str) -> Table:
    rows = [
        [scores.label(row), *(figure_cell(values[index], pattern) for _, _, pattern, values in columns)]
        for index, row in enumerate(scores.rows)
    ]
    data = [
        scores.tidy(row, method=row.method, **{name: values[index] for name, _, _, values in columns})
        for index, row in enumerate(scores.rows)
    ]
    headings = ["Method", *(heading for _, heading, _, _ in columns)]
    return table_of(scores, id, title, headings, rows, data=data, notes=[note])


def _from_records(query: Query) -> Panel:
    return panel(replace(query, select="last"), query.graph_tasks(), runs=recorded(query))


def adapted(query: Query) -> Panel:
    """The methods that adapt a source model."""
    runs = recorded(query)
    idle = {run.method for run in runs if run.family != "adaptation" or run.details["source"] is None}
    tasks = query.graph_tasks()
    on_tasks = set(tasks)
    methods = query.method_ids([run for run in runs if run.task in on_tasks])
    rows = [Row(method) for method in methods if method not in idle and method not in paper.SOURCE_ONLY]
    return panel(query, tasks, rows, runs=[run for run in runs if run.method not in idle])


def source_score(run: Run) -> float:
    source = run.details["source"]
    assert source is not None
    return source["target"]


def harm(query: Query) -> Table:
    scores = adapted(query)
    before = scores.means(source_score)
    gains = scores.mean - before
    columns = [
        ("source_avg", "Source model", PLAIN, average(before)),
        ("adapted_avg", "Adapted", PLAIN, average(scores.mean)),
        ("gain", "Gain", SIGNED, average(gains)),
        ("hurt_share", "Tasks hurt", SHARE, 100 * average(gains < 0)),
        ("hurt_by_1_share", "Hurt by over 1 point", SHARE, 100 * average(gains < -1)),
        ("worst", "Worst task", SIGNED, gains.min(1, initial=np.inf)),
        ("changed_share", "Predictions changed", SHARE, 100 * average(scores.means(_changed))),
    ]
    note = "Each method stands beside its own primary source model, unadapted, on task means."
    return _table(scores, "harm", "Where adaptation hurt", columns, note)


def _changed(run: Run) -> float:
    return np.nan if run.details["changed"] is None else run.details["changed"]


def _balanced_accuracy(run: Run) -> float:
    return 100 * statistics.fmean(row[c] / sum(row) for c, row in enumerate(run.details["confusion"]) if sum(row))


def _predicts_one_class(run: Run) -> float:
    return sum(map(any, zip(*run.details["confusion"]))) == 1


def balanced(query: Query) -> Table:
    scores = _from_records(query)
    accuracy = scores.means(_balanced_accuracy)
    columns = [
        ("score_avg", "Score", PLAIN, average(scores.mean)),
        ("balanced_avg", "Balanced accuracy", PLAIN, average(accuracy)),
        ("balanced_rank", "Avg. Rank by it", PLAIN, average(scores.ranks(accuracy))),
        ("one_class_share", "Runs that predict one class", SHARE, 100 * average(scores.means(_predicts_one_class))),
    ]
    note = "Balanced accuracy is the mean recall of the target's classes, at the last epoch, also on ROC-AUC tasks."
    return _table(scores, "balanced", "Balanced accuracy", columns, note)


def oracle(query: Query) -> Table:
    scores = _from_records(query)
    best = scores.means(oracle_score)
    columns = [
        ("last_avg", "Last epoch", PLAIN, average(scores.mean)),
        ("oracle_avg", "Oracle epoch", PLAIN, average(best)),
        ("gap", "Gap", SIGNED, average(best - scores.mean)),
        ("last_rank", "Avg. Rank, last", PLAIN, average(scores.ranks(scores.mean))),
        ("oracle_rank", "Avg. Rank, oracle", PLAIN, average(scores.ranks(best))),
    ]
    note = "The oracle takes each run's best scored epoch. It needs target labels, so no user can have it."
    return _table(scores, "oracle", "Last epoch beside oracle epoch", columns, note)
