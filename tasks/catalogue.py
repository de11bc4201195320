"""The paper's 138 tasks, and the four whose class polarity is aligned."""

from collections.abc import Sequence

from sfgda.tasks.contents import CONTENTS
from sfgda.tasks.domains import SIZE_SHIFTS, Domain, Task, all_pairs, whole_domain
from sfgda.tasks.recipes import Limit, Recipe, Setting, step

# Data set: the domains' letter, the rule that cuts it, and each quarter's mean node count.
QUARTERED = {
    "DD": ("D", "even", (97, 191, 298, 551)),
    "FRANKENSTEIN": ("F", "descending", (28, 18, 13, 8)),
    "Mutagenicity": ("M", "descending", (53, 31, 23, 14)),
    "NCI1": ("N", "descending", (48, 31, 24, 17)),
    "ogbg-molhiv": ("H", "molhiv", (15, 21, 26, 40)),
}
# Data set: the domains' letter, each third's number of nearest neighbours, and the mean node count.
IMAGES = {"MNIST": ("S", (5, 7, 9), 70.6), "CIFAR10": ("C", (6, 9, 12), 117.6)}

H, C, N, OXYGEN, F, P, S, CL, BR, IODINE = ELEMENTS = (1, 6, 7, 8, 9, 15, 16, 17, 35, 53)
# The plain sets label nodes by atomic number, the _MD sets by position in these lists.
MD_ELEMENTS = {"COX2_MD": (C, N, F, S, OXYGEN, CL, BR), "BZR_MD": (C, N, OXYGEN, F, CL, S, P, BR)}
DD_WIDTH = 89


def tu_archive(name: str) -> Recipe:
    return step("publishers.tu_set", name)


def labelled_set(name: str) -> Recipe:
    """A whole data set with its usual features."""
    if name == "ogbg-molhiv":
        return step("publishers.molhiv")
    if name == "FRANKENSTEIN":
        return step("publishers.frankenstein", tu_archive(name), Setting("frankenstein"))
    return step("features.by_node_label", tu_archive(name))


def part_sizes(graphs: int, rule: str, parts: int) -> list[int]:
    """The "even" rule cuts at i·N//parts. The others give N//parts to each part and the remainder to the last."""
    if rule == "even":
        return [(part + 1) * graphs // parts - part * graphs // parts for part in range(parts)]
    return [graphs // parts] * (parts - 1) + [graphs // parts + graphs % parts]


def size_tasks(
    dataset: str,
    shift: str,
    data: Recipe,
    graphs: int,
    letter: str,
    mean_nodes: Sequence[float],
    rule: str = "even",
    **fields: str,
) -> list[Task]:
    """Tasks between the size parts of `data`, which has as many parts as `mean_nodes` has entries."""
    parts = len(mean_nodes)
    key = "edge" if shift == "edge" else "node"
    domains = [
        whole_domain(
            dataset,
            shift,
            f"{letter}{part}",
            step("partitions.size_part", data, key, rule, parts, part),
            size,
            mean_nodes[part],
        )
        for part, size in enumerate(part_sizes(graphs, rule, parts))
    ]
    return all_pairs(shift, domains, **fields)


def _image_domains(dataset: str) -> list[Domain]:
    letter, neighbour_counts, mean_nodes = IMAGES[dataset]
    images = step(f"images.{dataset.lower()}")
    domains = []
    for part, k in enumerate(neighbour_counts):
        graphs = len(range(part, CONTENTS[dataset].graphs, 3))
        limit = Limit(graphs, ("max_graphs", "max_images"))
        recipe = step("images.superpixel_third", images, part, k, limit)
        domains.append(Domain(dataset, f"{letter}{part}", f"{dataset}/edge/{letter}{part}", recipe, graphs, mean_nodes))
    return domains


def _feature_domain(dataset: str, name: str, data: Recipe, shift: str = "feature") -> Domain:
    contents = CONTENTS[name]
    assert contents.nodes is not None
    return whole_domain(dataset, shift, name, data, contents.graphs, round(contents.nodes / contents.graphs, 1))


def _by_element(name: str) -> Recipe:
    return step("features.by_element", tu_archive(name), ELEMENTS, MD_ELEMENTS.get(name))


def paper_tasks() -> list[Task]:
    tasks = []
    for shift in SIZE_SHIFTS:
        for dataset, (letter, rule, mean_nodes) in QUARTERED.items():
            metric = "roc_auc" if dataset == "ogbg-molhiv" else "accuracy"
            data, graphs = labelled_set(dataset), CONTENTS[dataset].graphs
            tasks += size_tasks(dataset, shift, data, graphs, letter, mean_nodes, rule, metric=metric, group="paper")
    for dataset in IMAGES:
        tasks += all_pairs("edge", _image_domains(dataset), group="paper")
    proteins = [
        _feature_domain("PROTEINS", name, step("features.padded", labelled_set(name), DD_WIDTH))
        for name in ("PROTEINS", "DD")
    ]
    tasks += all_pairs("feature", proteins, group="paper")
    for dataset in ("COX2", "BZR"):
        pair = [_feature_domain(dataset, name, _by_element(name)) for name in (dataset, f"{dataset}_MD")]
        tasks += all_pairs("feature", pair, group="paper")
    return tasks


def aligned_tasks() -> list[Task]:
    """The _MD sets' classes look inverted, so these tasks swap them."""
    tasks = []
    for dataset in ("COX2", "BZR"):
        plain = _feature_domain(dataset, dataset, _by_element(dataset))
        swapped = step("features.swap_classes", _by_element(f"{dataset}_MD"))
        pair = [plain, _feature_domain(dataset, f"{dataset}_MD", swapped, "aligned")]
        tasks += all_pairs("aligned", pair, group="aligned")
    return tasks
