"""Rows by tasks, on the tasks and seeds that every row finished. All comparisons start from one."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.query import Query, common_variant, has_settings
from sfgda.benchmark.reporting.runs import Run
from sfgda.benchmark.store import Value
from sfgda.tasks.errors import SfgdaError

DECIMALS = 9  # so that equal scores tie, whatever order they were summed in
MARKS = {"reference": "†", "target-labels": "‡"}

Measure = Callable[[Run], float]
Cells = dict[str, dict[int | None, Run]]  # by task and seed


@dataclass(frozen=True)
class Row:
    """A method, or one variant of it. `panel` fills in the title, family and origins from its runs."""

    method: str
    pins: Mapping[str, Value] = field(default_factory=dict)
    suffix: str = ""  # after the title, as in S²PLR-Homo3
    label: str = ""  # in place of both
    title: str = ""
    family: str = ""
    origins: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.label or (self.title or paper.METHODS.get(self.method, self.method)) + self.suffix

    @property
    def ranked(self) -> bool:
        """Reference rows are there for orientation: never bold, ranked or tested."""
        return self.family not in MARKS


@dataclass
class Panel:
    query: Query
    wanted: Sequence[str]  # the tasks that the table is about
    study: str | None  # the one that makes its runs, unless the main grid does
    runnable: bool  # whether one `sfgda run` would fill its gaps
    profile: str = ""
    other_profiles: list[str] = field(default_factory=list)
    shared_variant: dict[str, Value] = field(default_factory=dict)
    candidates: list[Run] = field(default_factory=list)  # the profile's runs on these tasks, of any method
    rows: list[Row] = field(default_factory=list)
    found: list[Cells] = field(default_factory=list)  # what each row has, common or not
    absent: list[Row] = field(default_factory=list)  # the rows that have nothing
    repeats: list[tuple[Run, Run]] = field(default_factory=list)  # the run used, and one that gave its cell again

    @cached_property
    def seeds(self) -> dict[str, list[int]]:
        """The common seeds of each common task; none where every row gives only a mean."""
        common = {}
        for task in self.wanted:
            if self.found and all(task in cells for cells in self.found):
                seeded = [set(cells[task]) for cells in self.found if None not in cells[task]]
                seeds = set.intersection(*seeded) if seeded else set()
                if seeds or not seeded:
                    common[task] = sorted(seed for seed in seeds if seed is not None)
        return common

    @cached_property
    def tasks(self) -> list[str]:
        return list(self.seeds)

    def runs(self, row: int, task: str) -> list[Run]:
        cell = self.found[row][task]
        return [cell[None]] if None in cell else [cell[seed] for seed in self.seeds[task]]

    @cached_property
    def used(self) -> list[Run]:
        return [run for row in range(len(self.rows)) for task in self.tasks for run in self.runs(row, task)]

    def means(self, measure: Measure) -> np.ndarray:
        """Rows × tasks: the mean over seeds of anything that a run tells."""
        return self._each(lambda runs: statistics.fmean(map(measure, runs)))

    @cached_property
    def mean(self) -> np.ndarray:
        return self.means(self._score)

    @cached_property
    def std(self) -> np.ndarray:
        """NaN where there is one seed, or none was given."""
        return self._each(self._spread)

    def _each(self, summarise: Callable[[list[Run]], float]) -> np.ndarray:
        rows = range(len(self.rows))
        values = [round(summarise(self.runs(row, task)), DECIMALS) for row in rows for task in self.tasks]
        return np.array(values, float).reshape(len(self.rows), len(self.tasks))

    def _score(self, run: Run) -> float:
        return oracle_score(run) if self.query.select == "oracle" else run.score

    def _spread(self, runs: list[Run]) -> float:
        if len(runs) == 1:
            return math.nan if runs[0].seed is not None or runs[0].std is None else runs[0].std
        scores = [self._score(run) for run in runs]
        return math.dist(scores, [statistics.fmean(scores)] * len(scores)) / math.sqrt(len(scores) - 1)

    @cached_property
    def ranked(self) -> np.ndarray:
        return np.array([row.ranked for row in self.rows], bool)

    def ranks(self, scores: np.ndarray) -> np.ndarray:
        """Each row's place in each column, from 1. Ties share the average place; reference rows get NaN."""
        rivals, own = scores[self.ranked][None], scores[:, None]
        places = (rivals > own).sum(1) + ((rivals == own).sum(1) + 1) / 2
        return np.where(self.ranked[:, None], places, math.nan)

    def best(self, values: np.ndarray) -> np.ndarray:
        """Which cells of a rows × columns array are the highest of their column, reference rows aside."""
        contenders = np.where(self.ranked[:, None] & ~np.isnan(values), values.round(DECIMALS), -math.inf)
        return (contenders == contenders.max(0, initial=-math.inf)) & np.isfinite(contenders)

    @cached_property
    def origins(self) -> list[str]:
        return list(dict.fromkeys(origin for row in self.rows for origin in row.origins))

    def label(self, row: Row) -> str:
        """The row's name, its mark, and its origin when the table has more than one."""
        origin = f" [{', '.join(row.origins)}]" if len(self.origins) > 1 else ""
        return row.name + MARKS.get(row.family, "") + origin

    def tidy(self, row: Row, **columns: Any) -> dict[str, Any]:
        """A row of the CSV form, which names its origin likewise."""
        return columns | ({"origin": ", ".join(row.origins)} if len(self.origins) > 1 else {})


def oracle_score(run: Run) -> float:
    """The best score among the epochs that were scored. Only target labels can pick it."""
    if run.record is None:
        raise SfgdaError(f"--select oracle needs each run's scores by epoch, which {run.place} does not hold.")
    return max([run.score, *(score for _, score in run.record["trajectory"])])


def panel(
    query: Query,
    tasks: Sequence[str],
    rows: Sequence[Row] | None = None,
    study: str | None = None,
    runs: Sequence[Run] | None = None,
) -> Panel:
    """Match runs to rows, in one profile. Without `rows`, each method that the query asks for is one."""
    on_tasks = set(tasks)
    runs = [run for run in (query.evidence.scores() if runs is None else runs) if run.task in on_tasks]
    if rows is None:
        rows = [Row(method) for method in query.method_ids(runs)]
    methods = {row.method for row in rows}
    result = Panel(query, tasks, study, query.evidence.runnable)
    result.profile, result.other_profiles = query.one_profile([run for run in runs if run.method in methods])
    result.candidates = [run for run in runs if run.profile in (result.profile, "")]
    varied = {*query.settings, *(key for row in rows for key in row.pins)}
    result.shared_variant = common_variant([run for run in result.candidates if run.method in methods], varied)
    by_method = defaultdict(list)
    for run in result.candidates:
        by_method[run.method].append(run)
    for row in rows:
        wanted = {**result.shared_variant, **query.settings, **row.pins}
        _add(result, row, [run for run in by_method[row.method] if has_settings(run, wanted)])
    return result


def _add(result: Panel, row: Row, runs: list[Run]) -> None:
    cells: Cells = {}
    for run in runs:
        cell = cells.setdefault(run.task, {})
        earlier = (
            cell.get(run.seed) or cell.get(None) or (next(iter(cell.values()), None) if run.seed is None else None)
        )
        if earlier is None:
            cell[run.seed] = run
        elif not _differ_in_points_alone(earlier, run):
            result.repeats.append((earlier, run))
    if not cells:
        result.absent.append(row)
        return
    origins = tuple(dict.fromkeys(run.origin for cell in cells.values() for run in cell.values()))
    result.rows.append(replace(row, title=runs[0].title, family=runs[0].family, origins=origins))
    result.found.append(cells)


def _differ_in_points_alone(first: Run, second: Run) -> bool:
    return (first.place, first.score) == (second.place, second.score) and any(
        run.record is not None and "points" in run.record for run in (first, second)
    )


def recorded(query: Query) -> list[Run]:
    """The runs that have a whole record, for tables that need more than a score."""
    return [run for run in query.evidence.runs if run.record is not None]
