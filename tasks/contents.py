"""What each published data set holds. Publishers repack archives, so these counts verify them instead of a hash."""

from pathlib import Path
from typing import NamedTuple

from sfgda.tasks.errors import SfgdaError


class Contents(NamedTuple):
    """Counts, with None for any that is unknown or was not taken."""

    graphs: int
    nodes: int | None = None
    edges: int | None = None  # graph level: undirected, without loops or repeats; node level: as listed
    class_counts: tuple[int, ...] | None = None
    node_labels: int | None = None  # how many distinct ones


CONTENTS = {
    "BZR": Contents(405, 14479, 15535, (319, 86), 10),
    "BZR_MD": Contents(306, 6519, 68867, (149, 157), 8),
    "COX2": Contents(467, 19252, 20289, (365, 102), 8),
    "COX2_MD": Contents(303, 7962, 101542, (155, 148), 7),
    "DD": Contents(1178, 334925, 843046, (691, 487), 82),
    "DHFR": Contents(756, 32075, 33676, (295, 461), 9),
    "ENZYMES": Contents(600, 19580, 37282, (100, 100, 100, 100, 100, 100), 3),
    "FRANKENSTEIN": Contents(4337, 73283, 77534, (1936, 2401), 0),
    "IMDB-BINARY": Contents(1000, 19773, 96531, (500, 500), 0),
    "MSRC_21": Contents(
        563, 43644, 111656, (25, 30, 28, 30, 27, 30, 30, 30, 30, 32, 30, 34, 30, 30, 24, 30, 30, 24, 29, 10), 22
    ),
    "MUTAG": Contents(188, 3371, 3721, (63, 125), 7),
    "Mutagenicity": Contents(4337, 131488, 133447, (2401, 1936), 14),
    "NCI1": Contents(4110, 122747, 132753, (2053, 2057), 37),
    "PROTEINS": Contents(1113, 43471, 81044, (663, 450), 3),
    "Tox21_ARE": Contents(7167, 116670, 118432, (6069, 1098), 46),
    "ogbg-molhiv": Contents(41127, 1049163, 1129688, (39684, 1443)),
    "MNIST": Contents(70000),
    "MNIST train": Contents(60000, class_counts=(5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949)),
    "MNIST t10k": Contents(10000, class_counts=(980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009)),
    "CIFAR10": Contents(60000, class_counts=(6000,) * 10),
    "Syn-Cora": Contents(1, 1490, 5936, (298,) * 5),
    "Syn-Products": Contents(1, 10000),
    "Twitch DE": Contents(1, 9498, 153138, (3756, 5742)),
    "Twitch ENGB": Contents(1, 7126, 35324, (3238, 3888)),
    "OGB-Arxiv": Contents(1, 169343, 1166243),
}


def verify(name: str, found: Contents, path: Path) -> None:
    differences = [
        f"{field.replace('_', ' ')} {actual}, not {expected}"
        for field, actual, expected in zip(Contents._fields, found, CONTENTS[name])
        if None not in (actual, expected) and actual != expected
    ]
    if differences:
        raise SfgdaError(f"{path} does not hold the published {name}: {'; '.join(differences)}.")
