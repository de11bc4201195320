"""Tables with a column for each task: the main results, the ablations and the committees."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.disclosure import table_of
from sfgda.benchmark.reporting.panel import Panel, Row, panel
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Cell, Table, figure_cell
from sfgda.benchmark.reporting.summary import average

COMMITTEE_TYPES = {"single": "None", "homo3": "Homogeneous", "hetero3": "Heterogeneous"}


def score_cell(mean: float, std: float | None, bold: bool = False, decimals: int = 1) -> Cell:
    spread = "" if std is None or math.isnan(std) else f"±{std:.{decimals}f}"
    return Cell(f"{mean:.{decimals}f}{spread}", mean, bool(bold))


def _cells(scores: Panel) -> list[list[Any]]:
    """Each row's cells under the wanted tasks. A task that some row lacks stays empty for all."""
    best, column = scores.best(scores.mean), {task: index for index, task in enumerate(scores.tasks)}
    return [
        [
            score_cell(means[column[task]], stds[column[task]], bests[column[task]]) if task in column else None
            for task in scores.wanted
        ]
        for means, stds, bests in zip(scores.mean, scores.std, best)
    ]


def _tidy(scores: Panel, identify: Callable[[Row], dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        scores.tidy(row, **paper.task_columns(task), **identify(row), mean=mean, std=std)
        for row, means, stds in zip(scores.rows, scores.mean, scores.std)
        for task, mean, std in zip(scores.tasks, means, stds)
    ]


def _method(row: Row) -> dict[str, Any]:
    return {"method": row.method}


def _shift_group(task: str) -> str:
    return f"{paper.shift_of(task).title()} shift"


def _by_task(
    scores: Panel,
    id: str,
    title: str,
    group: Callable[[str], str] | None = None,
    identify: Callable[[Row], dict[str, Any]] = _method,
    notes: Sequence[str] = (),
) -> Table:
    return table_of(
        scores,
        id,
        f"Table {id}: {title}",
        ["Method", *map(paper.arrow, scores.wanted)],
        [[scores.label(row), *cells] for row, cells in zip(scores.rows, _cells(scores))],
        groups=["", *map(group, scores.wanted)] if group else (),
        data=_tidy(scores, identify),
        notes=list(notes),
    )


def metric_name(dataset: str) -> str:
    return "ROC-AUC" if dataset == "ogbg-molhiv" else "Accuracy"


def main_results(query: Query) -> Table:
    scores = panel(query, query.narrow(paper.FROM_M0 + paper.FEATURE_TASKS))
    title = "Accuracy (%) under node and edge shift on Mutagenicity, and under feature shift"
    note = ", ".join(f"{short} is {name}" for name, short in paper.ABBREVIATIONS.items()) + "."
    return _by_task(scores, "I", title, _shift_group, notes=[note])


def image_results(query: Query) -> Table:
    scores = panel(query, query.narrow(task for name in paper.IMAGES for task in paper.tasks_of(name, "edge")))
    return _by_task(scores, "II", "Accuracy (%) on MNIST and CIFAR-10 under edge shift", paper.dataset_of)


def partition_results(query: Query, id: str, dataset: str, shift: str) -> Table:
    scores = panel(query, query.narrow(paper.tasks_of(dataset, shift)))
    return _by_task(scores, id, f"{metric_name(dataset)} (%) on {dataset} under {shift} shift")


def all_scores(query: Query) -> Table:
    """A row for each task, so that it suits any number of them."""
    scores = panel(query, query.graph_tasks())
    rows = [[task, *cells] for task, *cells in zip(scores.wanted, *_cells(scores)) if task in scores.seeds]
    columns = ["Task", *map(scores.label, scores.rows)]
    return table_of(scores, "scores", "Scores (%) by task", columns, rows, data=_tidy(scores, _method))


def study_rows(query: Query, rows: Sequence[Row]) -> list[Row]:
    """A study's own rows, as `--methods` narrows them, and one for each further method that it names."""
    chosen, own = query.chosen_methods(), {row.method for row in rows}
    further = [method for method in dict.fromkeys(chosen + query.added_methods()) if method not in own]
    return [row for row in rows if not chosen or row.method in chosen] + [Row(method) for method in further]


def ablations(query: Query, id: str, dataset: str) -> Table:
    shift = paper.STUDIED_SHIFT[dataset]
    without = [Row(paper.PROPOSED, pins, f" w/o {name}") for name, pins in paper.ABLATIONS.items()]
    rows = study_rows(query, [*without, Row(paper.PROPOSED)])
    tasks = query.narrow(paper.tasks_of(dataset, shift))
    return _by_task(
        panel(query, tasks, rows, "ablations", query.evidence.scores("ablations")),
        id,
        f"Ablations on {dataset} under {shift} shift, {metric_name(dataset).replace('Acc', 'acc')} (%)",
        identify=lambda row: {"method": row.method, "without": row.suffix.removeprefix(" w/o ")},
        notes=[
            "ME: several source experts. CF: the confidence filter. TS: target structure learning. "
            "NC: the neighbourhood check. SR: soft regularisation."
        ],
    )


def committee_row(method: str, committee: str) -> Row:
    return Row(method, {f"{method}.committee": paper.COMMITTEES[method][committee]}, f"-{committee.title()}")


def _committee(row: Row) -> str:
    return row.suffix[1:].lower()


def _budget(row: Row) -> list[Any]:
    """Source hypotheses, committee type, trainable target models and test models."""
    if not row.pins:
        return [None] * 4
    hypotheses = 1 if _committee(row) == "single" else 3
    adapted = 1 if row.method == paper.PROPOSED else hypotheses
    return [hypotheses, COMMITTEE_TYPES[_committee(row)], adapted, adapted]


def committees(query: Query) -> Table:
    variants = [committee_row(method, committee) for method in paper.COMMITTEES for committee in COMMITTEE_TYPES]
    tasks = query.narrow(paper.FROM_M0)
    scores = panel(query, tasks, study_rows(query, variants), "committees", query.evidence.scores("table_V"))
    ranks = average(scores.ranks(scores.mean))
    rows = [
        [scores.label(row), *_budget(row), *cells, figure_cell(rank, bold=best)]
        for row, cells, rank, best in zip(scores.rows, _cells(scores), ranks, scores.best(-ranks[:, None])[:, 0])
    ]
    data = _tidy(scores, lambda row: {"method": row.method, "committee": _committee(row)})
    for cell, rank in zip(data, ranks.repeat(len(scores.tasks))):
        cell["avg_rank"] = rank
    budget = ["Source hyp.", "Committee", "Trainable models", "Test models"]
    return table_of(
        scores,
        "V",
        "Table V: Source-hypothesis budgets on Mutagenicity, accuracy (%)",
        ["Method", *budget, *map(paper.arrow, tasks), "Avg. Rank"],
        rows,
        groups=[*[""] * 5, *map(_shift_group, tasks), ""],
        data=data,
    )
