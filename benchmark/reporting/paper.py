"""The paper's vocabulary: its methods, tasks and variants, in the order in which it prints them."""

import itertools

from sfgda.benchmark.store import Value

PROPOSED = "s2plr"
SOURCE_ONLY = {"wl": "WL", "gcn": "GCN", "gin": "GIN", "gmt": "GMT", "cin": "CIN", "pathnn": "PathNN"}
METHODS = SOURCE_ONLY | {
    "sfda_lln": "SFDA_LLN",
    "sfda2": "SF(DA)²",
    "nvc_lln": "NVC_LLN",
    "ucon_sfda": "Ucon_SFDA",
    "soga": "SOGA",
    "graphcta": "GraphCTA",
    "gala": "GALA",
    "graphata": "GraphATA",
    "s2plr": "S²PLR",
}
REFERENCE_ROWS = {
    "committee": "reference",
    "source_majority": "reference",
    "target_majority": "target-labels",
    "target_cv": "target-labels",
}

# The letter that names a data set's subdomains, and their number.
SUBDOMAINS = {
    "Mutagenicity": ("M", 4),
    "NCI1": ("N", 4),
    "FRANKENSTEIN": ("F", 4),
    "DD": ("D", 4),
    "ogbg-molhiv": ("H", 4),
    "MNIST": ("S", 3),
    "CIFAR10": ("C", 3),
}
IMAGES = ("MNIST", "CIFAR10")
SIZE_SHIFTS = ("node", "edge")
PARTITIONS = [(name, shift) for name in SUBDOMAINS for shift in SIZE_SHIFTS if shift == "edge" or name not in IMAGES]
ABBREVIATIONS = {"PROTEINS": "P", "DD": "D", "COX2": "C", "COX2_MD": "CM", "BZR": "B", "BZR_MD": "BM"}


def tasks_of(dataset: str, shift: str) -> list[str]:
    letter, count = SUBDOMAINS[dataset]
    pairs = itertools.combinations(range(count), 2)
    return [f"{dataset}/{shift}/{letter}{a}-{letter}{b}" for pair in pairs for a, b in (pair, pair[::-1])]


def from_first_domain(dataset: str, shift: str) -> list[str]:
    return [task for task in tasks_of(dataset, shift) if domains_of(task)[0].endswith("0")]


def dataset_of(task: str) -> str:
    return task.partition("/")[0]


def shift_of(task: str) -> str:
    return task.partition("/")[2].partition("/")[0]


def domains_of(task: str) -> tuple[str, str]:
    source, _, target = task.rpartition("/")[2].partition("-")
    return source, target


def arrow(task: str) -> str:
    """M0→M1, as the paper heads a task's column."""
    return "→".join(ABBREVIATIONS.get(domain, domain) for domain in domains_of(task) if domain)


def task_columns(task: str) -> dict[str, str]:
    """The task as the published CSV files spell it."""
    source, target = domains_of(task)
    return {"dataset": dataset_of(task), "shift": shift_of(task), "source": source, "target": target}


FEATURE_TASKS = [
    f"{pair[0]}/feature/{source}-{target}"
    for pair in (("PROTEINS", "DD"), ("COX2", "COX2_MD"), ("BZR", "BZR_MD"))
    for source, target in (pair, pair[::-1])
]
SIZE_TASKS = [task for partition in PARTITIONS for task in tasks_of(*partition)]
TASKS = SIZE_TASKS + FEATURE_TASKS
FROM_M0 = [task for shift in SIZE_SHIFTS for task in from_first_domain("Mutagenicity", shift)]
SHOWCASE = "Mutagenicity/node/M0-M1"  # the task of Table XI and of Figures 1 and 2

# The shift of each data set's ablations: the one whose main table equals the paper's row for the full method.
STUDIED_SHIFT = {"Mutagenicity": "node", "DD": "edge", "FRANKENSTEIN": "node", "NCI1": "node", "ogbg-molhiv": "node"}
ABLATIONS: dict[str, dict[str, Value]] = {
    "ME": {"s2plr.committee": "gmt"},
    "CF": {"s2plr.zeta": 0},
    "TS": {"s2plr.learn_structure": False},
    "NC": {"s2plr.rho_min": 0},
    "SR": {"s2plr.lambda_reg": 0},
}

_BASELINE_COMMITTEES = {"single": "gmt", "homo3": "gmt+gmt+gmt", "hetero3": "gin+sage+gmt"}
COMMITTEES = {
    "graphata": _BASELINE_COMMITTEES | {"single": "gcn", "homo3": "gcn+gcn+gcn"},
    "gala": _BASELINE_COMMITTEES,
    "graphcta": _BASELINE_COMMITTEES,
    "soga": _BASELINE_COMMITTEES,
    "s2plr": _BASELINE_COMMITTEES | {"hetero3": "gmt+gin+pathnn"},
}
EXPERTS = ("gmt", "gin", "pathnn", "gcn", "sage", "rwnn")
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)

# The defaults that a study names among its values. A CSV file, unlike a record, does not say what they are.
STUDIED_DEFAULTS: dict[str, Value] = {
    "s2plr.committee": "gmt+gin+pathnn",
    "s2plr.zeta": 0.8,
    "s2plr.rho_min": 0.6,
    "graphata.committee": "gcn+gcn+gcn",
    "gala.committee": "gmt",
    "graphcta.committee": "gmt",
    "soga.committee": "gmt",
    "matcha.loss": "pic",
}

MATCHA_BASES = {
    "erm": "ERM",
    "t3a": "T3A",
    "tent": "Tent",
    "adanpc": "AdaNPC",
    "gtrans": "GTrans",
    "soga": "SOGA",
    "graphpatcher": "GraphPatcher",
}
MATCHA_LOSSES = {"entropy": "Entropy", "pseudo_label": "Pseudo-label", "difference": "Difference", "pic": "PIC"}
MATCHA_TASKS = [
    "Syn-Cora/structure/homo-hetero",
    "Syn-Products/structure/homo-hetero",
    "Twitch-E/structure/DE-ENGB",
    "OGB-Arxiv/structure/2011-2020",
]
CSBM_TASKS = [f"CSBM/structure/{pair}" for pair in ("homo-hetero", "hetero-homo", "high-low", "low-high")]
