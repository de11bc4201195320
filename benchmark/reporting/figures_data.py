"""Figures of the data and of what models make of it: embeddings, confident mistakes, and the shifts."""

from typing import Any

import networkx
import numpy as np
from matplotlib.axes import Axes

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.datasets import gather
from sfgda.benchmark.reporting.drawing import COLOURS, DASHES, Picture, canvas, picture_of, series, styled
from sfgda.benchmark.reporting.panel import Panel, Row, panel, recorded
from sfgda.benchmark.reporting.query import Query

PICTURED = ("gmt", "soga", "graphcta", "gala", "graphata", "s2plr")
MUTAGENICITY_ATOMS = ("C", "O", "Cl", "H", "N", "F", "Br", "S", "P", "I", "Na", "K", "Li", "Ca")
SHOWN_SHARE = 0.99  # of the graphs, so that a few huge ones do not flatten the histogram
SHOWN_FEATURES = 25


def _with_points(query: Query) -> Panel:
    """The methods whose records kept points, on one task: the study's, or else the first that has any."""
    runs = [run for run in recorded(query) if "points" in run.details and query.wants(run.task)]
    tasks = {run.task for run in runs}
    task = min(tasks) if tasks and paper.SHOWCASE not in tasks else paper.SHOWCASE
    present = dict.fromkeys(run.method for run in runs if run.task == task)
    methods = query.chosen_methods() or dict.fromkeys([*(PICTURED if task == paper.SHOWCASE else ()), *present])
    scores = panel(query, [task], [Row(method) for method in methods], "embeddings", runs)
    scores.seeds = {task: seeds[:1] for task, seeds in scores.seeds.items()}  # a picture shows one run
    return scores


@styled
def embeddings(query: Query) -> Picture:
    scores = _with_points(query)
    title = f"Figure 1: t-SNE of the target of {scores.wanted[0]}, by true class"
    if not scores.tasks:
        return picture_of([scores], "1", title, None)
    figure, all_axes = canvas(len(scores.rows), 3, 2.2)
    for index, (axes, row) in enumerate(zip(all_axes, scores.rows)):
        run = scores.runs(index, scores.tasks[0])[0]
        points = run.details["points"]
        xy, labels = np.array(points["xy"]), np.array(points["labels"])
        for label in np.unique(labels):
            look: dict[str, Any] = series(label) | {
                "linestyle": "none",
                "markersize": 2.5,
                "markeredgewidth": 0,
                "alpha": 0.8,
            }
            axes.plot(*xy[labels == label].T, label=f"Class {label}", **look)
        space = "" if points["space"] == "embeddings" else f", {points['space']}"
        axes.set(title=f"{scores.label(row)} ({run.score:.1f}%{space})", xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="0.8")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=10, markerscale=2.5)
    return picture_of([scores], "1", title, figure, f"The plots and their scores are seed {run.seed}'s.")


def _draw_graph(axes: Axes, found: dict[str, Any], atoms: tuple[str, ...]) -> None:
    graph = networkx.empty_graph(len(found["types"]))
    graph.add_edges_from(found["edges"])
    # Separate fragments count as a few hops apart; left at infinity, they would squeeze each other to dots.
    hops = np.nan_to_num(networkx.floyd_warshall_numpy(graph), posinf=4)
    layout = networkx.kamada_kawai_layout(graph, {node: dict(enumerate(row)) for node, row in enumerate(hops)})
    colours = [COLOURS[kind % (len(COLOURS) - 1)] for kind in found["types"]]
    names = {node: atoms[kind] if atoms else kind for node, kind in enumerate(found["types"])}
    networkx.draw_networkx_edges(graph, layout, ax=axes, width=0.8, edge_color="0.35")
    networkx.draw_networkx_nodes(graph, layout, ax=axes, node_size=70, node_color="white", edgecolors=colours)
    networkx.draw_networkx_labels(graph, layout, names, ax=axes, font_size=5.5)
    axes.set_title(f"Class {found['label']}, taken for {found['predicted']} at {found['confidence']:.1%}")
    axes.set_axis_off()


@styled
def wrong_graphs(query: Query) -> Picture:
    scores = _with_points(query)
    task = scores.wanted[0]
    title = f"Figure 2: Target graphs of {task} that the source model gets wrong with most confidence"
    if not scores.tasks:
        return picture_of([scores], "2", title, None)
    methods = [row.method for row in scores.rows]
    index = methods.index(paper.PROPOSED) if paper.PROPOSED in methods else 0
    run = scores.runs(index, task)[0]
    if not (wrong := run.details["points"]["wrong"]):
        return Picture("2", title, None, notes=["The source model gets none of the small target graphs wrong."])
    figure, all_axes = canvas(len(wrong), 3, 2.2)
    for axes, found in zip(all_axes, wrong):
        _draw_graph(axes, found, MUTAGENICITY_ATOMS if paper.dataset_of(task) == "Mutagenicity" else ())
    note = f"The primary source model of {scores.rows[index].name}, seed {run.seed}; small graphs only."
    return picture_of([scores], "2", title, figure, note)


def _draw_sizes(axes: Axes, shift: str, domains: dict[str, list[int]]) -> None:
    for index, (name, counts) in enumerate(domains.items()):
        edges = np.arange(len(counts) + 1) - 0.5
        axes.stairs(counts, edges, fill=True, alpha=0.25, color=COLOURS[index])
        axes.stairs(counts, edges, label=name, color=COLOURS[index], linestyle=DASHES[index])
    sizes = np.concatenate([np.repeat(np.arange(len(counts)), counts) for counts in domains.values()])
    right = np.quantile(sizes, SHOWN_SHARE)
    axes.set(title=f"Mutagenicity, {shift} shift", xlabel=f"{shift.title()}s", ylabel="Graphs", xlim=(0, right))
    axes.legend()


def _draw_features(axes: Axes, shares: dict[str, list[float]]) -> None:
    for index, (name, share) in enumerate(shares.items()):
        axes.plot(100 * np.array(share[:SHOWN_FEATURES]), label=name, **series(index))
    axes.set(title="Feature shift", xlabel="Node label", ylabel="Nodes (%)")
    axes.legend()


@styled
def shifts(query: Query) -> Picture:
    title = "Figure 4: The shifts in graph size and in node features"
    if query.evidence.published:
        return Picture("4", title, None, notes=["The paper gives no figures for it. To draw it: `sfgda figure 4`"])
    sizes, size_notes = gather(query, "sizes", ["Mutagenicity"])
    features, feature_notes = gather(query, "features", ["PROTEINS"])
    histograms, notes = sizes.get("Mutagenicity", {}), size_notes + feature_notes
    if not histograms and not features:
        return Picture("4", title, None, notes=notes)
    figure, all_axes = canvas(len(histograms) + len(features), 3, 2.1)
    for axes, (shift, domains) in zip(all_axes, histograms.items()):
        _draw_sizes(axes, shift, domains)
    if features:
        _draw_features(all_axes[-1], features["PROTEINS"])
    cut = f"The axes leave out the largest {1 - SHOWN_SHARE:.0%} of graphs, and node labels from {SHOWN_FEATURES} on."
    return Picture("4", title, figure, "Computed from the whole data.", [cut, *notes])
