"""Two result sets side by side: by method, by method and data set, and by the agreement of their rankings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sfgda.benchmark.reporting import disclosure, inference, paper
from sfgda.benchmark.reporting.panel import Panel, Row, panel
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Table, figure_cell
from sfgda.benchmark.reporting.runs import PUBLISHED
from sfgda.benchmark.reporting.summary import average
from sfgda.tasks.errors import SfgdaError

ALL = "all"
VIEWS = ("method", "dataset", "ranking")
INTERVAL_NOTE = (
    "The intervals are t intervals over tasks, which share graphs and source models, so they are too narrow."
)


@dataclass
class Sides:
    """The same rows and tasks in both result sets."""

    first: Panel
    second: Panel
    names: tuple[str, str]
    basis: str
    notes: list[str]

    def by_dataset(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        datasets = np.array([paper.dataset_of(task) for task in self.first.tasks])
        for name in dict.fromkeys(datasets.tolist()):
            yield name, self.first.mean[:, datasets == name], self.second.mean[:, datasets == name]


def _sides(first: Query, second: Query) -> Sides:
    tasks = first.graph_tasks()
    alone = [panel(query, tasks) for query in (first, second)]
    for side in alone:
        if not side.rows:
            raise SfgdaError(" ".join(["There is nothing to compare.", *disclosure.notes(side)]))
    first, second = (replace(side.query, profile=side.profile or None) for side in alone)
    methods = [[row.method for row in side.rows] for side in alone]
    rows = [Row(method) for method in methods[0] if method in methods[1]]
    whole = [panel(query, tasks, rows) for query in (first, second)]
    common = [task for task in whole[0].tasks if task in whole[1].seeds]
    if not common:
        raise SfgdaError("The two result sets have no method and task in common. --methods and --tasks choose.")
    panels = [panel(query, common, rows) for query in (first, second)]
    published = [side.origins == [PUBLISHED] for side in panels]
    names = (" + ".join(panels[0].origins).capitalize(), "Published") if published[1] else ("A", "B")
    places = [
        "" if published[1] else f"{name}: {', '.join(map(str, [*q.evidence.folders, *q.evidence.sheets]))}. "
        for name, q in zip(names, (first, second))
    ]
    notes = [
        f"{name}: {note}"
        for name, side, only in zip(names, whole, alone)
        for note in disclosure.profile_notes(only.profile, only.other_profiles) + disclosure.notes(side)
        if "Also has records" not in note
    ]
    if one_sided := [method for side in methods for method in side if Row(method) not in rows]:
        notes.append(f"On one side only, and left out: {disclosure.listing(one_sided)}.")
    basis = " ".join(place + disclosure.basis(side) for place, side in zip(places, panels))
    return Sides(panels[0], panels[1], names, basis, notes)


def _differences(sides: Sides, id: str, title: str, parts: list[tuple[str, np.ndarray, np.ndarray]]) -> Table:
    rows, data = [], []
    for dataset, first, second in parts:
        ranks = [average(sides.first.ranks(side)) for side in (first, second)]
        for index, row in enumerate(sides.first.rows):
            means, places = (first[index].mean(), second[index].mean()), (ranks[0][index], ranks[1][index])
            gap = inference.mean_interval(first[index] - second[index])
            figures = [*map(figure_cell, means), figure_cell(gap.mean, "{:+.2f}"), gap.cell, *map(figure_cell, places)]
            rows.append([dataset, sides.first.label(row), first.shape[1], *figures])
            values = (dataset, row.method, first.shape[1], *means, *gap, *places)
            keys = ("dataset", "method", "tasks", "a", "b", "difference", "low", "high", "rank_a", "rank_b")
            data.append(dict(zip(keys, values)))
    ranks_named = [f"Avg. Rank, {name}" for name in sides.names]
    columns = ["Data set", "Method", "Tasks", *sides.names, "Difference", "95% interval", *ranks_named]
    start = parts[0][0] == ALL  # then the first column says nothing
    notes = [INTERVAL_NOTE, *sides.notes]
    return Table(id, title, columns[start:], [row[start:] for row in rows], notes, sides.basis, data=data)


def _rankings(sides: Sides) -> Table:
    ranked = [row for row in sides.first.rows if row.ranked]
    rows, data = [], []
    for dataset, *both in [(ALL, sides.first.mean, sides.second.mean), *sides.by_dataset()] if ranked else []:
        means = [average(side[sides.first.ranked]).round(9) for side in both]
        tau, rho = inference.rank_agreement(*means)
        best = [[row for row, mean in zip(ranked, side) if mean == side.max()] for side in means]
        rows.append([dataset, figure_cell(tau), figure_cell(rho), *(", ".join(r.name for r in tied) for tied in best)])
        leaders = {f"best_{side}": " ".join(row.method for row in tied) for side, tied in zip("ab", best)}
        data.append({"dataset": dataset, "kendall_tau": tau, "spearman_rho": rho, **leaders})
    columns = ["Data set", "Kendall's τ", "Spearman's ρ", *(f"Best, {name}" for name in sides.names)]
    note = f"Of {disclosure.count(len(ranked), 'method')}, ordered by mean score: 1 is the same order, -1 its reverse."
    return Table("compare-ranking", "Agreement of the rankings", columns, rows, [note], sides.basis, data=data)


def compare(first: Query, second: Query) -> dict[str, Table]:
    """A table for each of VIEWS. Differences are the first set's scores minus the second's."""
    sides = _sides(first, second)
    overall = [(ALL, sides.first.mean, sides.second.mean)]
    title = f"{sides.names[0]} against {sides.names[1].replace('Pub', 'pub')}"
    return {
        "method": _differences(sides, "compare-method", f"{title}, by method", overall),
        "dataset": _differences(sides, "compare-dataset", f"{title}, by data set", list(sides.by_dataset())),
        "ranking": _rankings(sides),
    }
