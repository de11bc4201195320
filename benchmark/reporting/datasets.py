"""Tables VIII and IX: statistics of the data, from a packed set, from the data itself, or as published."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.published import CREDIT, published_rows
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Table, figure_cell
from sfgda.tasks import statistics
from sfgda.tasks.cache import is_prepared
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.registry import select_tasks


class Statistic(NamedTuple):
    compute: Callable[[str], Any]  # of a data set's name
    datasets: tuple[str, ...]
    command: str  # the one that prepares its data


STATISTICS = {
    "datasets": Statistic(statistics.dataset_statistics, statistics.TABLE_VIII_DATASETS, "sfgda table VIII"),
    "domains": Statistic(statistics.domain_statistics, statistics.TABLE_IX_DATASETS, "sfgda table IX"),
    "sizes": Statistic(statistics.size_histograms, ("Mutagenicity",), "sfgda figure 4"),
    "features": Statistic(lambda _: statistics.feature_distributions(), ("PROTEINS",), "sfgda figure 4"),
}


def _datasets_in(task: str) -> tuple[str, ...]:
    return paper.domains_of(task) if paper.shift_of(task) == "feature" else (paper.dataset_of(task),)


def _is_ready(dataset: str) -> bool:
    """Whether its statistics can be had without a download or a conversion."""
    tasks = [task for task in select_tasks([]) if dataset in _datasets_in(task.id)]
    own = [task for task in tasks if task.dataset == dataset] or tasks
    return all(is_prepared(domain, statistics.WHOLE) for domain in {task.source for task in own})


def statistics_snapshot() -> dict[str, dict[str, Any]]:
    """Each statistic of each data set that is already prepared, for `pack` to keep beside the records."""
    return {
        name: {dataset: statistic.compute(dataset) for dataset in statistic.datasets if _is_ready(dataset)}
        for name, statistic in STATISTICS.items()
    }


def gather(query: Query, name: str, datasets: Iterable[str]) -> tuple[dict[str, Any], list[str]]:
    """A statistic of each data set that can be had, and notes on the others."""
    statistic, packed = STATISTICS[name], query.evidence.statistics()
    found, absent, notes = {}, [], []
    for dataset in datasets:
        if dataset in packed.get(name, {}):
            found[dataset] = packed[name][dataset]
        elif query.prepare or _is_ready(dataset):
            try:
                found[dataset] = statistic.compute(dataset)
            except SfgdaError as error:
                notes.append(f"{dataset} is left out. {error}")
        else:
            absent.append(dataset)
    if absent:
        notes.append(f"Not prepared yet: {', '.join(absent)}. To compute them: `{statistic.command}`")
    return found, notes


def _table(query: Query, id: str, title: str, name: str, columns: dict[str, tuple[str, str]]) -> Table:
    """`columns` has each CSV column's heading and, for figures, pattern."""
    named = {dataset for task in query.narrow(paper.TASKS) for dataset in _datasets_in(task)}
    datasets = [dataset for dataset in STATISTICS[name].datasets if dataset in named]
    notes: list[str] = []
    if query.evidence.published:
        data, basis = [row for row in published_rows(f"table_{id}") if row["dataset"] in datasets], f"{CREDIT}."
    else:
        found, notes = gather(query, name, datasets)
        data = [{column: row[column] for column in columns} for rows in found.values() for row in rows]
        basis = f"Computed from the whole data; {len(found)} of {len(datasets)} data sets."
    if not datasets:
        notes.append("None of the data sets that --tasks names belongs here.")
    rows = [
        [figure_cell(row[column], pattern) if pattern else row[column] for column, (_, pattern) in columns.items()]
        for row in data
    ]
    return Table(
        id, f"Table {id}: {title}", [heading for heading, _ in columns.values()], rows, notes, basis, data=data
    )


def dataset_table(query: Query) -> Table:
    columns = {
        "dataset": ("Data set", ""),
        "graphs": ("Graphs", "{:,}"),
        "mean_nodes": ("Avg. nodes", "{:.2f}"),
        "mean_edges": ("Avg. edges", "{:.2f}"),
        "classes": ("Classes", "{}"),
    }
    return _table(query, "VIII", "Statistics of the data sets", "datasets", columns)


def domain_table(query: Query) -> Table:
    columns = {
        "dataset": ("Data set", ""),
        "shift": ("Shift", ""),
        "domain": ("Domain", ""),
        "graphs": ("Graphs", "{:,}"),
        "class0": ("Class 0", "{:,}"),
        "class1": ("Class 1", "{:,}"),
        "mean": ("Avg. count", "{:.2f}"),
        "std": ("Std. count", "{:.2f}"),
    }
    return _table(query, "IX", "Subdomains, by the node or edge count that their shift names", "domains", columns)
