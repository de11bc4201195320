"""Tables, figures and the report from Python. The command line calls these same functions.

Each takes the options of `Choices`. `results` is one path or several, each a results folder or a CSV file.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from sfgda.benchmark.reporting.contents import FIGURE_SETS, FIGURES, TABLE_SETS, TABLES, resolve
from sfgda.benchmark.reporting.render import Table
from sfgda.benchmark.store import DEFAULT_RESULTS, Record, Value
from sfgda.tasks.errors import SfgdaError, unknown

if TYPE_CHECKING:
    from sfgda.benchmark.reporting.drawing import Picture
    from sfgda.benchmark.reporting.query import Query

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
FROM_DATA = {"VIII", "IX", "4"}


class Choices(TypedDict, total=False):
    """As the command line's options of the same names; `settings` is `--set`."""

    tasks: Sequence[str]
    methods: Sequence[str]
    profile: str | None
    settings: Mapping[str, Value]
    reference: str | None
    select: str
    plugins: Sequence[Path]


def _query(results: Paths, published: bool, choices: Choices, ids: Sequence[str] = ()) -> "Query":
    from sfgda.benchmark.reporting.evidence import Evidence
    from sfgda.benchmark.reporting.query import Query, named_tasks

    paths = [Path(results)] if isinstance(results, str | os.PathLike) else [Path(path) for path in results]
    from_data_alone = bool(ids) and set(ids) <= FROM_DATA
    if not paths and not published and (DEFAULT_RESULTS.is_dir() or not from_data_alone):
        paths = [DEFAULT_RESULTS]
    options: dict[str, Any] = dict(choices)
    for name in ("tasks", "methods"):
        if isinstance(options.get(name), str):
            options[name] = options[name].split(",")
    evidence, patterns = Evidence.load(paths, published, options.pop("plugins", ())), options.pop("tasks", ())
    query = Query(evidence, named_tasks(patterns, evidence) if patterns else None, **options)
    query.check()
    return query


def tables(ids: Sequence[str], results: Paths = (), published: bool = False, **choices: Unpack[Choices]) -> list[Table]:
    """Several tables from one reading of the results. VIII and IX prepare data only when named by id."""
    chosen = resolve("table", ids, TABLES, TABLE_SETS)
    query, named = _query(results, published, choices, chosen), {id.upper() for id in ids}
    return [TABLES[id].call(replace(query, prepare=id in named)) for id in chosen]


def table(id: str, results: Paths = (), published: bool = False, **choices: Unpack[Choices]) -> Table:
    """One table. If it lacks records it has no rows, and its notes give the command that makes them."""
    if id.lower() in TABLE_SETS:
        raise SfgdaError(f"'{id}' names several tables; `tables` returns them.")
    return tables([id], results, published, **choices)[0]


def figures(
    ids: Sequence[str], results: Paths = (), published: bool = False, **choices: Unpack[Choices]
) -> list["Picture"]:
    """Several figures from one reading of the results."""
    chosen = resolve("figure", ids, FIGURES, FIGURE_SETS)
    query = _query(results, published, choices, chosen)
    return [FIGURES[id].call(replace(query, prepare=id in ids)) for id in chosen]


def figure(id: str | int, results: Paths = (), published: bool = False, **choices: Unpack[Choices]) -> "Picture":
    """One figure. `.figure` is matplotlib's, or None if it lacks records; `.save(folder)` writes PDF and PNG."""
    if str(id).lower() in FIGURE_SETS:
        raise SfgdaError(f"'{id}' names several figures; `figures` returns them.")
    return figures([str(id)], results, published, **choices)[0]


def report(results: Paths = (), published: bool = False, **choices: Unpack[Choices]) -> str:
    """One self-contained HTML page with every table and figure, and the published ones beside them."""
    from sfgda.benchmark.reporting.report import page

    return page(_query(results, published, choices))


def compare(
    results: Paths = (),
    against: Paths = (),
    against_profile: str | None = None,
    by: Sequence[str] = (),
    **choices: Unpack[Choices],
) -> list[Table]:
    """The results against other results, against their own `against_profile`, or else against the paper."""
    from sfgda.benchmark.reporting import comparison

    for view in set(by) - set(comparison.VIEWS):
        raise unknown("view", view, comparison.VIEWS, f"--by takes {', '.join(comparison.VIEWS)}.")
    first = _query(results, False, choices)
    if against or against_profile:
        other = _query(against or results, False, {"profile": against_profile, "plugins": first.evidence.plugins})
        if not against and not first.profile:
            rest = [run for run in first.evidence.runs if run.profile != against_profile]
            first = replace(first, profile=first.one_profile(rest)[0])
        second = replace(first, evidence=other.evidence, profile=against_profile)
    else:
        second = first.as_published()
    found = comparison.compare(first, second)
    return [found[view] for view in by or comparison.VIEWS]


def export(results: Paths = (), published: bool = False, **choices: Unpack[Choices]) -> Table:
    """A row for each run, packed or not."""
    from sfgda.benchmark.reporting import export

    return export.export(_query(results, published, choices))


def sweep_table(records: Iterable[Record]) -> Table:
    """Each method and variant among the records, ranked by mean score on the tasks and seeds that all finished."""
    from sfgda.benchmark.reporting import summary

    return summary.sweep_table(records)


def statistics_snapshot() -> dict[str, dict[str, Any]]:
    """What Tables VIII and IX and Figure 4 need of the data that is already prepared, as JSON can hold it."""
    from sfgda.benchmark.reporting import datasets

    return datasets.statistics_snapshot()
