"""Made-up records, in the real format, for the grids that the tables read."""

import gzip
import itertools
import json
import random

import pytest

from sfgda.benchmark.grid import studies
from sfgda.benchmark.reporting import paper
from sfgda.benchmark.store import FORMAT, Store
from sfgda.tasks.files import digest, write_whole
from sfgda.tasks.registry import all_tasks, select_tasks

DEFAULTS = {**paper.STUDIED_DEFAULTS, "s2plr.learn_structure": True, "s2plr.lambda_reg": 0.5, "source.epochs": 200}
RING = {"index": 0, "label": 0, "predicted": 1, "confidence": 0.99, "types": [0, 0, 1, 4, 3]}
POINTS = {
    "space": "embeddings",
    "xy": [[0, 0], [1, 2], [3, 1], [4, 4]],
    "labels": [0, 0, 1, 1],
    "wrong": [RING | {"edges": [[0, 1], [1, 2], [2, 3], [0, 3]]}],
}
TASKS = all_tasks()


def make_record(task, method, seed=0, score=None, changes=None, profile="laptop", **fields):
    """`changes` are the settings that `--set` would give."""
    owners = {"source", "record", *method.split("+")} - ({"source"} if method == "wl" else set())
    settings = {key: value for key, value in (DEFAULTS | (changes or {})).items() if key.split(".")[0] in owners}
    variant = {key: value for key, value in settings.items() if DEFAULTS.get(key) != value}
    scored = {key: value for key, value in variant.items() if key != "record.points"}
    if score is None:
        score = random.Random(digest([task, method, seed, scored])).gauss(60 + len(method), 3)
    family = "source-only" if method in paper.SOURCE_ONLY else paper.REFERENCE_ROWS.get(method, "adaptation")
    masks = {
        "candidate": {"selected": [30, 20], "correct": [24, 16]},
        "safe": {"selected": [15, 5], "correct": [15, 3]},
    }
    record = {
        "format": FORMAT,
        "key": digest([task, method, seed, variant, profile]),
        "task": task,
        "level": TASKS[task].level if task in TASKS else "graph",
        "group": TASKS[task].group if task in TASKS else "user",
        "metric": "accuracy",
        "method": method,
        "title": paper.METHODS.get(method, method),
        "family": family,
        "variant": variant,
        "settings": settings,
        "seed": seed,
        "profile": profile,
        "score": score,
        "epochs": 10,
        "trajectory": [[5, score + 2], [10, score]],
        "confusion": [[45, 15], [20, 20]],
        "masks": masks if method == "s2plr" else {},
        "changed": 0.1,
        "source": {"encoder": "gmt", "hash": "abc", "validation": 80.0, "target": 62.0},
        "hypotheses": 1,
        "parameters": 1000,
        "seconds": 2.0,
        "shared_seconds": 3.0,
        "peak_memory_mb": 500.0,
        "code": {},
        "provenance": {"commit": "0123abc", "device": "cpu"},
    }
    return record | ({"points": POINTS} if "record.points" in variant else {}) | fields


def write_pack(folder, records):
    write_whole(Store(folder).pack("all"), gzip.compress("\n".join(map(json.dumps, records)).encode(), 1))
    return folder


def study_records(seeds):
    bases = [base + wrapper for base in paper.MATCHA_BASES for wrapper in ("", "+matcha")]
    node_level = [
        {"tasks": paper.MATCHA_TASKS + paper.CSBM_TASKS, "methods": bases},
        {"tasks": paper.CSBM_TASKS, "methods": ["erm+matcha"], "sweep": {"matcha.loss": list(paper.MATCHA_LOSSES)}},
    ]
    graph_level = [study for name, study in studies().items() if not name.startswith("matcha")]
    for grid in node_level + [grid for study in graph_level for grid in study["grids"]]:
        sweep = grid.get("sweep", {})
        tasks = [task.id for task in select_tasks(grid["tasks"])]
        for task, method, seed, *values in itertools.product(tasks, grid["methods"], range(seeds), *sweep.values()):
            yield make_record(task, method, seed, changes=grid.get("set", {}) | dict(zip(sweep, values)))


def whole_grid(seeds):
    main = itertools.starmap(make_record, itertools.product(paper.TASKS, paper.METHODS, range(seeds)))
    return list({record["key"]: record for record in itertools.chain(main, study_records(seeds))}.values())


@pytest.fixture(scope="session")
def record():
    return make_record


@pytest.fixture
def folder(tmp_path):
    """Packs records into a new results folder."""
    numbers = itertools.count()
    return lambda records: write_pack(tmp_path / f"results{next(numbers)}", records)


@pytest.fixture(scope="session")
def grid():
    return whole_grid


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    """The main grid and every study, with two seeds."""
    return write_pack(tmp_path_factory.mktemp("everything"), whole_grid(2))
