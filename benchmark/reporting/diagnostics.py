"""Tables IV, VI and XI, which need more of a record than its score. The paper gives only their finished rows."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.disclosure import listing, table_of
from sfgda.benchmark.reporting.panel import Panel, Row, panel, recorded
from sfgda.benchmark.reporting.per_task import committee_row, study_rows
from sfgda.benchmark.reporting.published import CREDIT, published_rows
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Table, figure_cell
from sfgda.benchmark.reporting.runs import Run

Data = list[dict[str, Any]]
MASKS = ("candidate", "safe")
SHARE = "{:.2f}%"


def _table(
    scores: Panel | None, id: str, title: str, columns: list[str], rows: list[list[Any]], data: Data, **rest: Any
) -> Table:
    """Without a panel, the rows are the paper's."""
    if scores is None:
        return Table(id, f"Table {id}: {title}", columns, rows, basis=f"{CREDIT}.", data=data, **rest)
    return table_of(scores, id, f"Table {id}: {title}", columns, rows, data=data, **rest)


def _share(part: float, whole: float) -> float:
    return 100 * part / whole if whole else math.nan


def _mean(values: Iterable[float]) -> float:
    """Over the values that exist: an empty selection has no precision."""
    defined = [value for value in values if not math.isnan(value)]
    return statistics.fmean(defined) if defined else math.nan


def _size(run: Run) -> int:
    return sum(map(sum, run.details["confusion"]))


def _coverage(mask: str) -> Callable[[Run], float]:
    return lambda run: _share(sum(run.details["masks"][mask]["selected"]), _size(run))


def _precision(mask: str) -> Callable[[Run], float]:
    def precision(run: Run) -> float:
        counts = run.details["masks"][mask]
        return _share(sum(counts["correct"]), sum(counts["selected"]))

    return precision


def _selections(query: Query, tasks: Sequence[str]) -> Panel:
    runs = [run for run in recorded(query) if all(mask in run.details["masks"] for mask in MASKS)]
    method = query.reference if query.reference in {run.method for run in runs} else paper.PROPOSED
    return panel(
        replace(query, select="last"), query.narrow(tasks), [Row(method or paper.PROPOSED)], "pseudo-labels", runs
    )


def _over_tasks(scores: Panel, tasks: Sequence[str], measure: Callable[[Run], float]) -> float:
    return _mean(_mean(map(measure, scores.runs(0, task))) for task in tasks)


def _subject(scores: Panel | None) -> str:
    return scores.rows[0].name if scores and scores.rows else paper.METHODS[paper.PROPOSED]


def pseudo_labels(query: Query) -> Table:
    scores, notes = None, []
    if query.evidence.published:
        data = [row for row in published_rows("table_IV") if query.narrow(paper.tasks_of(row["dataset"], row["shift"]))]
    else:
        scores, data = _selections(query, paper.SIZE_TASKS), []
        for dataset, shift in paper.PARTITIONS:
            if tasks := [task for task in paper.tasks_of(dataset, shift) if task in scores.seeds]:
                figures = {
                    f"{mask}_{name}": _over_tasks(scores, tasks, measure(mask))
                    for mask in MASKS
                    for name, measure in (("coverage", _coverage), ("precision", _precision))
                }
                data.append({"dataset": dataset, "shift": shift, **figures})
        notes.append("Means over each data set's tasks, at the last epoch. Precision leaves out empty selections.")
    rows = [
        [
            row["dataset"],
            row["shift"].title(),
            *(figure_cell(row[f"{mask}_{name}"], SHARE) for mask in MASKS for name in ("coverage", "precision")),
            figure_cell(row["safe_precision"] - row["candidate_precision"], "{:+.2f}%"),
            figure_cell(row["candidate_coverage"] - row["safe_coverage"], SHARE),
        ]
        for row in data
    ]
    figures_named = ["Candidate cov.", "Candidate prec.", "Safe cov.", "Safe prec.", "Precision gain", "Coverage drop"]
    title = f"Coverage and precision of {_subject(scores)}'s candidates and safe set"
    return _table(scores, "IV", title, ["Data set", "Shift", *figures_named], rows, data, notes=notes)


def _by_class(run: Run) -> dict[str, float]:
    safe, classes = run.details["masks"]["safe"], (0, 1)
    return {
        "safe_coverage": _coverage("safe")(run),
        **{f"target_class{c}": _share(sum(run.details["confusion"][c]), _size(run)) for c in classes},
        **{f"safe_class{c}": _share(safe["selected"][c], sum(safe["selected"])) for c in classes},
        **{f"precision_class{c}": _share(safe["correct"][c], safe["selected"][c]) for c in classes},
    }


def safe_set_by_class(query: Query) -> Table:
    scores = None
    if query.evidence.published:
        task = "Mutagenicity/{shift}/{source}-{target}".format_map
        data = [row for row in published_rows("table_VI") if query.wants(task(row))]
    else:
        scores, data = _selections(query, paper.FROM_M0), []
        for name in scores.tasks:
            seeds = [_by_class(run) for run in scores.runs(0, name)]
            where = {key: value for key, value in paper.task_columns(name).items() if key != "dataset"}
            data.append(where | {key: _mean(seed[key] for seed in seeds) for key in seeds[0]})
    rows = [
        [shift.title(), f"{source}→{target}", *(figure_cell(value, SHARE) for value in figures)]
        for shift, source, target, *figures in (row.values() for row in data)
    ]
    columns = ["Shift", "Task", "Safe coverage", *["class 0", "class 1"] * 3]
    groups = ["", "", "", *(name for name in ("Target", "Safe pseudo-labels", "Safe precision") for _ in range(2))]
    title = f"{_subject(scores)}'s safe set by class on Mutagenicity"
    return _table(scores, "VI", title, columns, rows, data, groups=groups)


def _cost_of(row: Row, runs: list[Run]) -> dict[str, Any]:
    records = [run.details for run in runs]
    return {
        "method": row.method + row.suffix.lower(),
        "source_hypotheses": records[0]["hypotheses"],
        "trainable_params": records[0]["parameters"],
        "seconds_per_epoch": _mean((r["seconds"] + r["shared_seconds"]) / max(r["epochs"], 1) for r in records),
        "memory_mb": _mean(record["peak_memory_mb"] for record in records),
    }


def cost(query: Query) -> Table:
    baselines = [Row(method, {f"{method}.committee": sizes["single"]}) for method, sizes in paper.COMMITTEES.items()]
    own = [committee_row(paper.PROPOSED, committee) for committee in paper.COMMITTEES[paper.PROPOSED]]
    wanted = study_rows(query, [row for row in baselines if row.method != paper.PROPOSED] + own)
    scores, notes = None, []
    if query.evidence.published:
        names = {row.method + row.suffix.lower(): row.name for row in wanted}
        data = [row for row in published_rows("table_XI") if row["method"] in names]
        labels = [names[row["method"]] for row in data]
    else:
        scores = panel(replace(query, select="last"), query.narrow([paper.SHOWCASE]), wanted, "cost", recorded(query))
        data = [
            _cost_of(row, scores.runs(index, task)) for task in scores.tasks for index, row in enumerate(scores.rows)
        ]
        labels = [scores.label(row) for row in scores.rows]
        devices = sorted({run.details["provenance"].get("device", "an unknown device") for run in scores.used})
        notes.append(
            f"Measured on {paper.SHOWCASE}, on {listing(devices)}. Each method is charged in full for the target-side "
            "work that it shares with other runs. Memory is the GPU's where one was used, otherwise the process's."
        )
    patterns = ("{}", "{:,}", "{:.4f}", "{:,.0f}")
    rows = [[label, *map(figure_cell, list(row.values())[1:], patterns)] for label, row in zip(labels, data)]
    columns = ["Method", "Source hypotheses", "Trainable parameters", "Seconds per epoch", "Peak memory (MB)"]
    return _table(scores, "XI", "Time and memory of adaptation", columns, rows, data, notes=notes)
