"""Every table and figure, by id. Importing this loads no numerical library."""

import importlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from sfgda.tasks.errors import unknown

if TYPE_CHECKING:
    from sfgda.benchmark.reporting.query import Query


class Entry(NamedTuple):
    """A table or figure. Its code is named, not imported, so that a command loads only what it uses."""

    about: str
    study: str  # the study that makes its runs; empty for the main grid and for the data's own statistics
    function: str  # MODULE.NAME in this package
    arguments: tuple[str, ...] = ()

    def call(self, query: "Query") -> Any:
        module, name = self.function.split(".")
        return getattr(importlib.import_module(f"{__package__}.{module}"), name)(query, *self.arguments)


def _ablations(id: str, dataset: str) -> Entry:
    return Entry(f"Ablations on {dataset}", "ablations", "per_task.ablations", (id, dataset))


def _partitions(shift: str, *ids: str) -> dict[str, Entry]:
    return {
        id: Entry(f"{dataset} under {shift} shift", "", "per_task.partition_results", (id, dataset, shift))
        for id, dataset in zip(ids, ("DD", "FRANKENSTEIN", "Mutagenicity", "NCI1", "ogbg-molhiv"))
    }


PUBLISHED_TABLES = {
    "I": Entry("Mutagenicity from M0, and the feature shifts", "", "per_task.main_results"),
    "II": Entry("MNIST and CIFAR-10", "", "per_task.image_results"),
    "III": Entry("Averages, average rank, and wins, ties and losses", "", "summary.aggregate"),
    "IV": Entry("Coverage and precision of pseudo-labels", "pseudo-labels", "diagnostics.pseudo_labels"),
    "V": Entry("One source model, three alike, three different", "committees", "per_task.committees"),
    "VI": Entry("The safe set by class", "pseudo-labels", "diagnostics.safe_set_by_class"),
    "VII": _ablations("VII", "Mutagenicity"),
    "VIII": Entry("Statistics of the data sets", "", "datasets.dataset_table"),
    "IX": Entry("Statistics of the subdomains", "", "datasets.domain_table"),
    "X": Entry("Wilcoxon tests with Holm's correction", "", "significance.paired_tests"),
    "XI": Entry("Parameters, time and memory", "cost", "diagnostics.cost"),
    "XII": _ablations("XII", "DD"),
    "XIII": _ablations("XIII", "FRANKENSTEIN"),
    "XIV": _ablations("XIV", "NCI1"),
    "XV": _ablations("XV", "ogbg-molhiv"),
    **_partitions("node", "XVI", "XVII", "XVIII", "XIX", "XX"),
    **_partitions("edge", "XXI", "XXII", "XXIII", "XXIV", "XXV"),
    "matcha": Entry("Node-level base methods without and with Matcha", "matcha", "matcha.base_methods"),
    "matcha-losses": Entry("Matcha's losses on CSBM", "matcha-losses", "matcha.losses"),
}
CHECKS = {
    "effects": Entry("Effect sizes and intervals for Table X", "", "significance.effects"),
    "X-datasets": Entry("Table X's tests on data set means", "", "significance.dataset_tests"),
    "harm": Entry("Gain over the source model, and the share of tasks hurt", "", "referee.harm"),
    "balanced": Entry("Balanced accuracy", "", "referee.balanced"),
    "oracle": Entry("Last epoch beside oracle epoch", "", "referee.oracle"),
}
TABLES = {
    **PUBLISHED_TABLES,
    **CHECKS,
    "scores": Entry("Mean ± std by task, for any tasks", "", "per_task.all_scores"),
    "sweep": Entry("Each method's settings, ranked by mean score", "", "summary.sweep"),
}
TABLE_SETS = {"all": list(PUBLISHED_TABLES), "checks": list(CHECKS)}

FIGURES = {
    "1": Entry("t-SNE of the target's embeddings", "embeddings", "figures_data.embeddings"),
    "2": Entry("Confidently wrong graphs", "embeddings", "figures_data.wrong_graphs"),
    "3": Entry("ζ and ρ_min on Mutagenicity", "thresholds", "figures_scores.thresholds"),
    "4": Entry("The shifts in size and in features", "", "figures_data.shifts"),
    "5": Entry("ζ on four more data sets", "thresholds", "figures_scores.confidence"),
    "6": Entry("ρ_min on four more data sets", "thresholds", "figures_scores.neighbourhood"),
    "7": Entry("One to six source experts", "experts", "figures_scores.experts"),
    "cd": Entry("Critical-difference diagram of the average ranks", "", "figures_scores.critical_difference"),
    "gain": Entry("Each method's gain over its own source model", "", "figures_scores.gain"),
}
FIGURE_SETS = {"all": list(FIGURES)}


def resolve(kind: str, names: Iterable[str], entries: Mapping[str, Entry], sets: Mapping[str, list[str]]) -> list[str]:
    """The ids that the names stand for, in any letter case."""
    known = {id.lower(): [id] for id in entries} | dict(sets)
    for name in (names := list(names)):
        if name.lower() not in known:
            raise unknown(kind, name, [*entries, *sets], f"The {kind}s are {', '.join([*entries, *sets])}.")
    return list(dict.fromkeys(id for name in names for id in known[name.lower()]))
