"""Figures of scores: S²PLR's sensitivity to its settings, the average ranks, and the gain from adaptation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from sfgda.benchmark.reporting import inference, paper, referee
from sfgda.benchmark.reporting.drawing import COLOURS, Picture, canvas, picture_of, series, styled
from sfgda.benchmark.reporting.panel import Panel, Row, panel
from sfgda.benchmark.reporting.per_task import metric_name
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.summary import average
from sfgda.benchmark.store import Value


class Sweep(NamedTuple):
    key: str
    name: str
    study: str
    positions: dict[Value, float]  # each value's place on the axis


ZETA = Sweep("s2plr.zeta", "ζ", "thresholds", {value: value for value in paper.THRESHOLDS})
RHO = Sweep("s2plr.rho_min", "ρ_min", "thresholds", {value: value for value in paper.THRESHOLDS})
EXPERTS = Sweep(
    "s2plr.committee",
    "K_e",
    "experts",
    {"+".join(paper.EXPERTS[:size]): size for size in range(1, len(paper.EXPERTS) + 1)},
)
FURTHER_DATASETS = [name for name in sorted(paper.STUDIED_SHIFT, key=str.lower) if name != "Mutagenicity"]


def _draw_sweep(axes: Axes, scores: Panel, sweep: Sweep, dataset: str) -> None:
    positions = np.array([sweep.positions[row.pins[sweep.key]] for row in scores.rows])
    columns = [index for index, task in enumerate(scores.tasks) if paper.dataset_of(task) == dataset]
    for line, column in enumerate(columns):
        aside = (line - (len(columns) - 1) / 2) * np.ptp(positions) / 80  # so that the bars do not hide each other
        mean, std, label = scores.mean[:, column], scores.std[:, column], paper.arrow(scores.tasks[column])
        axes.errorbar(positions + aside, mean, np.nan_to_num(std), label=label, elinewidth=0.6, **series(line))
    axes.set(xlabel=sweep.name, ylabel=f"{metric_name(dataset)} (%)", xticks=list(sweep.positions.values()))
    axes.set_title(f"{dataset}, {paper.STUDIED_SHIFT[dataset]} shift", pad=16)
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.98), columnspacing=0.8, handletextpad=0.4)
    axes.grid(axis="y", color="0.9")


@styled
def _sensitivity(query: Query, id: str, title: str, sweeps: Sequence[Sweep], datasets: Sequence[str]) -> Picture:
    tasks = query.narrow(task for name in datasets for task in paper.from_first_domain(name, paper.STUDIED_SHIFT[name]))
    panels = [
        panel(
            query,
            tasks,
            [Row(paper.PROPOSED, {s.key: v}, f" at {s.name} {x}") for v, x in s.positions.items()],
            s.study,
        )
        for s in sweeps
    ]
    plots = [
        (scores, sweep, dataset)
        for scores, sweep in zip(panels, sweeps)
        for dataset in dict.fromkeys(map(paper.dataset_of, scores.tasks))
        if len(scores.rows) > 1
    ]
    figure = None
    if plots:
        figure, all_axes = canvas(len(plots), 2, 2.3)
        for axes, plot in zip(all_axes, plots):
            _draw_sweep(axes, *plot)
    return picture_of(panels, id, f"Figure {id}: {title}", figure, "Bars are one standard deviation over seeds.")


def thresholds(query: Query) -> Picture:
    return _sensitivity(query, "3", "Sensitivity to ζ and ρ_min on Mutagenicity", [ZETA, RHO], ["Mutagenicity"])


def confidence(query: Query) -> Picture:
    return _sensitivity(query, "5", "Sensitivity to the confidence threshold ζ", [ZETA], FURTHER_DATASETS)


def neighbourhood(query: Query) -> Picture:
    return _sensitivity(query, "6", "Sensitivity to the neighbourhood threshold ρ_min", [RHO], FURTHER_DATASETS)


def experts(query: Query) -> Picture:
    title = "Sensitivity to the number of source experts K_e, added in the order GMT, GIN, PathNN, GCN, SAGE, RWNN"
    return _sensitivity(query, "7", title, [EXPERTS], list(paper.STUDIED_SHIFT))


def cliques(ranks: np.ndarray, difference: float) -> list[tuple[int, int]]:
    """The first and last of each largest group of ascending ranks that lie within the difference of each other."""
    ends = np.searchsorted(ranks, ranks + difference) - 1
    return [(start, int(end)) for start, end in enumerate(ends) if end > start and (not start or end > ends[start - 1])]


@styled
def critical_difference(query: Query) -> Picture:
    scores, title = panel(query, query.graph_tasks()), "Critical-difference diagram of the average ranks"
    methods = int(scores.ranked.sum())
    if methods < 2 or not scores.tasks:
        picture = picture_of([scores], "cd", title, None)
        picture.notes.append("Ranks need two methods or more.")
        return picture
    ranks = average(scores.ranks(scores.mean))
    order = np.argsort(ranks, kind="stable")[:methods]  # reference rows have NaN, which sorts last
    difference = inference.critical_difference(methods, len(scores.tasks))
    bars, left = cliques(ranks[order], difference), (methods + 1) // 2
    top = 0.8 + 0.4 * len(bars)
    figure, (axes,) = canvas(1, 1, 0.7 + 0.19 * (top + left))
    margin = 0.03 * methods
    for place, index in enumerate(order):
        on_left = place < left
        depth, edge = top + (place if on_left else methods - 1 - place), 1 - margin if on_left else methods + margin
        axes.plot([ranks[index], ranks[index], edge], [0, depth, depth], color="0.25", linewidth=0.7, clip_on=False)
        label = f" {scores.label(scores.rows[index])} ({ranks[index]:.2f}) "
        axes.text(edge, depth, label, ha="right" if on_left else "left", va="center")
    for level, ends in enumerate(bars):
        axes.plot(ranks[order[list(ends)]], [0.5 + 0.4 * level] * 2, color=COLOURS[0], linewidth=3, clip_on=False)
    axes.set(xlim=(1, methods), ylim=(top + left - 0.5, 0), xticks=range(1, methods + 1), yticks=[])
    axes.set_title(f"Average rank; critical difference {difference:.2f}")
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    note = "A bar joins methods that Nemenyi's test at 0.05 cannot tell apart. It treats the tasks as independent."
    return picture_of([scores], "cd", title, figure, note)


@styled
def gain(query: Query) -> Picture:
    scores, title = referee.adapted(query), "Each method's mean gain over its own source model, in points"
    if not scores.tasks:
        return picture_of([scores], "gain", title, None)
    gains = scores.mean - scores.means(referee.source_score)
    parts = np.array([f"{paper.dataset_of(task)}, {paper.shift_of(task)}" for task in scores.tasks])
    names = list(dict.fromkeys(parts.tolist()))
    cells = np.column_stack([*(average(gains[:, parts == name]) for name in names), average(gains)])
    figure, (axes,) = canvas(1, 1, 1.3 + 0.26 * len(scores.rows))
    limit = max(float(np.abs(cells).max()), 1)
    image = axes.imshow(cells, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    for (row, column), value in np.ndenumerate(cells):
        colour = "white" if abs(value) > 0.6 * limit else "black"
        axes.text(column, row, f"{value:+.1f}", ha="center", va="center", color=colour, fontsize=6.5)
    axes.set_xticks(range(len(names) + 1), [*names, "All tasks"], rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(scores.rows)), [scores.label(row) for row in scores.rows])
    axes.axvline(len(names) - 0.5, color="black", linewidth=0.8)
    figure.colorbar(image, label="Gain (points)", fraction=0.03, pad=0.02)
    return picture_of([scores], "gain", title, figure)
