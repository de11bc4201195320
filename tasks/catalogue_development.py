"""Tasks to tune, demonstrate and test on. None of them has a label of the paper's 138."""

from sfgda.tasks.catalogue import labelled_set, size_tasks
from sfgda.tasks.contents import CONTENTS
from sfgda.tasks.domains import Task, all_pairs, whole_domain
from sfgda.tasks.recipes import step

DIGITS_PER_THIRD = 599
INKED_PIXELS = 32.7


def _by_size(dataset: str, shift: str, letter: str, mean_nodes: tuple[float, ...], **fields: str) -> list[Task]:
    return size_tasks(dataset, shift, labelled_set(dataset), CONTENTS[dataset].graphs, letter, mean_nodes, **fields)


def development_tasks() -> list[Task]:
    return [
        *_by_size("DHFR", "node", "D", (33, 42, 52), group="dev"),
        *_by_size("ENZYMES", "node", "E", (18, 32, 48), group="dev"),
        *_by_size("MSRC_21", "node", "R", (66, 76, 91), group="dev"),
        *_by_size("Tox21_ARE", "node", "T", (8, 12, 17, 28), group="dev", metric="roc_auc"),
        *_by_size("IMDB-BINARY", "node", "I", (12, 17, 30), group="dev"),
        *_by_size("IMDB-BINARY", "edge", "I", (13, 17, 29), group="dev"),
    ]


def demo_tasks() -> list[Task]:
    domains = [
        whole_domain("digits", "edge", f"G{part}", step("digits.pixel_third", part, k), DIGITS_PER_THIRD, INKED_PIXELS)
        for part, k in enumerate((2, 4, 8))
    ]
    return all_pairs("edge", domains, group="demo")


def test_tasks() -> list[Task]:
    return _by_size("MUTAG", "node", "U", (14, 22), group="test")
