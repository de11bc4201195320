"""Tasks to tune, demonstrate and test on. None of them has a label of the paper's 138."""

from sfgda.tasks.catalogue import labelled_set, size_tasks, tu_archive
from sfgda.tasks.contents import CONTENTS
from sfgda.tasks.domains import Task, all_pairs, whole_domain
from sfgda.tasks.recipes import Recipe, step

DIGITS_PER_THIRD = 599
INKED_PIXELS = 32.7
HYDROGEN_COLUMN = 0
DIGIT_CHANGES = {"distorted": 0.3, "slanted": 0.4}

ENZYME_ATTRIBUTES = step("shifts.standardised_attributes", tu_archive("ENZYMES"))
POINT_DIGITS = step("digits.point_digits", 6)


def _by_size(dataset: str, shift: str, letter: str, mean_nodes: tuple[float, ...], **fields: str) -> list[Task]:
    return size_tasks(dataset, shift, labelled_set(dataset), CONTENTS[dataset].graphs, letter, mean_nodes, **fields)


def _between(dataset: str, shift: str, data: dict[str, Recipe], graphs: int, mean_nodes: float) -> list[Task]:
    domains = [whole_domain(dataset, shift, name, recipe, graphs, mean_nodes) for name, recipe in data.items()]
    return all_pairs(shift, domains, group="dev")


def _part(data: Recipe, parts: int, part: int) -> Recipe:
    return step("shifts.random_part", data, parts, part)


def development_tasks() -> list[Task]:
    return [*_size_shifts(), *_continuous_features(), *_feature_shifts(), *_prior_shifts(), *_priors_tied_to_size()]


def _size_shifts() -> list[Task]:
    return [
        *_by_size("DHFR", "node", "D", (33, 42, 52), group="dev"),
        *_by_size("ENZYMES", "node", "E", (18, 32, 48), group="dev"),
        *_by_size("MSRC_21", "node", "R", (66, 76, 91), group="dev"),
        *_by_size("Tox21_ARE", "node", "T", (8, 12, 17, 28), group="dev", metric="roc_auc"),
        *_by_size("IMDB-BINARY", "node", "I", (12, 17, 30), group="dev"),
        *_by_size("IMDB-BINARY", "edge", "I", (13, 17, 29), group="dev"),
    ]


def _continuous_features() -> list[Task]:
    thirds = {f"K{part}": _part(step("digits.point_digits", k), 3, part) for part, k in enumerate((4, 6, 9))}
    return [
        *_between("digits-points", "edge", thirds, DIGITS_PER_THIRD, INKED_PIXELS),
        *size_tasks("ENZYMES-attributes", "node", ENZYME_ATTRIBUTES, 600, "A", (18, 32, 48), group="dev"),
    ]


def _feature_shifts() -> list[Task]:
    def halves(data: Recipe, name: str, function: str, amount: float) -> dict[str, Recipe]:
        return {"plain": _part(data, 2, 0), name: step(function, _part(data, 2, 1), amount)}

    digits = [halves(POINT_DIGITS, name, f"shifts.{name}", amount) for name, amount in DIGIT_CHANGES.items()]
    enzymes = halves(ENZYME_ATTRIBUTES, "distorted", "shifts.distorted", 0.6)
    molecules = halves(labelled_set("DHFR"), "complete", "shifts.complete_without", HYDROGEN_COLUMN)
    return [
        *(task for pair in digits for task in _between("digits-points", "feature", pair, 899, INKED_PIXELS)),
        *_between("ENZYMES-attributes", "feature", enzymes, 300, 33),
        *_between("DHFR", "feature", molecules, 378, 34),
    ]


def _prior_shifts() -> list[Task]:
    """Scored by accuracy throughout, since ROC-AUC is blind to the prior."""
    sets = {
        "DHFR": (labelled_set("DHFR"), 295, 42),
        "IMDB-BINARY": (labelled_set("IMDB-BINARY"), 500, 20),
        "Tox21_ARE": (labelled_set("Tox21_ARE"), 1098, 18),
        "ENZYMES-attributes": (ENZYME_ATTRIBUTES, 300, 33),
        "digits-points": (POINT_DIGITS, 870, INKED_PIXELS),
    }
    tasks = []
    for dataset, (data, graphs, mean_nodes) in sets.items():
        pair = {name: step("shifts.prior_part", data, part) for part, name in enumerate(("low", "high"))}
        tasks += _between(dataset, "prior", pair, graphs, mean_nodes)
    return tasks


def _priors_tied_to_size() -> list[Task]:
    # Data set: class 1's share among the smallest and the largest graphs, the graphs that leaves, and mean nodes.
    sets = {
        "DHFR": ((0.85, 0.15), 587, (33, 42, 52)),
        "Tox21_ARE": ((0.15, 0.85), 2249, (8, 14, 24)),
        "IMDB-BINARY": ((0.2, 0.8), 601, (14, 26)),
    }
    tasks = []
    for dataset, (shares, graphs, mean_nodes) in sets.items():
        data = step("shifts.prior_by_size", labelled_set(dataset), *shares)
        tasks += size_tasks(dataset, "size_prior", data, graphs, "P", mean_nodes, group="dev")
    return tasks


def demo_tasks() -> list[Task]:
    domains = [
        whole_domain("digits", "edge", f"G{part}", step("digits.pixel_third", part, k), DIGITS_PER_THIRD, INKED_PIXELS)
        for part, k in enumerate((2, 4, 8))
    ]
    return all_pairs("edge", domains, group="demo")


def test_tasks() -> list[Task]:
    return _by_size("MUTAG", "node", "U", (14, 22), group="test")
