"""Scores from elsewhere: CSV files laid out like `sfgda export`'s output or like the published scores.csv."""

import re
from collections.abc import Mapping
from pathlib import Path

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.runs import Run
from sfgda.benchmark.store import Value, variant_label
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.spreadsheets import SheetRow, read_sheet

TASK_LAYOUTS = (["task"], ["dataset", "shift", "source", "target"])
LAYOUTS = [[*task, "method", score] for task in TASK_LAYOUTS for score in ("score", "mean")]
FAMILIES = ("source-only", "adaptation", "reference", "target-labels")
UNSTATED = "default"

KnownTasks = Mapping[str, tuple[str, str]]  # a task's level and group, by its id

_PAPER_METHODS = {name.lower(): method for method, title in paper.METHODS.items() for name in (method, title)}
_OWN_SETTINGS = paper.STUDIED_DEFAULTS.keys() | {key for pins in paper.ABLATIONS.values() for key in pins}


def read_scores(path: Path, known: KnownTasks) -> list[Run]:
    tasks = {task.lower(): (task, *kind) for task, kind in known.items()}
    runs: list[Run] = []
    cells: dict[tuple[str, ...], dict[int | None, int]] = {}
    for row in read_sheet(path, *LAYOUTS):
        if (score := row.number("score" if "score" in row.cells else "mean")) is None:
            continue  # a gap, which the tables report
        run = _run(row, score, tasks)
        seeds = cells.setdefault((run.task, run.method, variant_label(run.variant), run.profile), {})
        if earlier := [line for seed, line in seeds.items() if seed == run.seed or None in (seed, run.seed)]:
            raise row.fault(f"{run.method} on {run.task} is given twice; the duplicate is row {earlier[0]}.")
        seeds[run.seed] = row.line
        runs.append(run)
    if not runs:
        raise SfgdaError(f"{path} holds no scores.")
    return fill_settings(runs)


def task_in(row: SheetRow) -> str:
    return row["task"] or f"{row['dataset']}/{row['shift']}/{row['source']}-{row['target']}"


def identity_of(name: str) -> tuple[str, str, str]:
    """The id, title and family of a method known only by name. The paper's are matched in any letter case."""
    method = _PAPER_METHODS.get(name.lower(), name)
    family = "source-only" if method in paper.SOURCE_ONLY else paper.REFERENCE_ROWS.get(method, "adaptation")
    return method, paper.METHODS.get(method, method), family


def _run(row: SheetRow, score: float, tasks: dict[str, tuple[str, str, str]]) -> Run:
    if not row["method"]:
        raise row.fault("the method is missing.")
    if not 0 <= score <= 100:
        raise row.fault(f"{score:g} is not a percentage.")
    # A model can score under 1%, so a % sign or the record's key, which `export` writes, vouches for such a figure.
    if 0 < score <= 1 and not (row["key"] or (row["score"] or row["mean"]).endswith("%")):
        raise row.fault(f"{score:g} looks like a fraction, and scores are percentages. Write {score:g}% if it is one.")
    seed, std = row.number("seed"), row.number("std")
    if seed is not None and not seed.is_integer():
        raise row.fault(f"the seed {seed:g} is not a whole number.")
    if std is not None and std < 0:
        raise row.fault(f"the std {std:g} is negative.")
    if row["family"] and row["family"].lower() not in FAMILIES:
        raise row.fault(unknown("family", row["family"], FAMILIES))
    task, level, group = _task(row, tasks)
    method, title, family = identity_of(row["method"])
    return Run(
        task,
        method,
        row["title"] or title,
        row["family"].lower() or family,
        score,
        row.path.name,
        f"{row.path}, row {row.line}",
        level=level,
        group=group,
        seed=None if seed is None else int(seed),
        std=std,
        profile=row["profile"].lower(),
        variant=_variant(row),
    )


def _task(row: SheetRow, tasks: dict[str, tuple[str, str, str]]) -> tuple[str, str, str]:
    name = task_in(row)
    if found := tasks.get(name.lower()):
        return found
    if row["group"].lower() == "user":
        return name, row["level"].lower() or "graph", "user"
    hint = "For a task of your own, write user in a column named group."
    raise row.fault(unknown("task", name, [task for task, _, _ in tasks.values()], hint))


def _variant(row: SheetRow) -> dict[str, Value]:
    pairs = [pair.partition("=") for pair in re.split(r"\s+(?=[\w.]+=)", row["variant"]) if pair]
    if not all(key and value for key, _, value in pairs):
        raise row.fault(f"the variant '{row['variant']}' is not a list of KEY=VALUE.")
    return {key.lower(): value for key, _, value in pairs if not key.lower().startswith("record.")}


def fill_settings(runs: list[Run]) -> list[Run]:
    """Give each run the settings that its method is known to have, at their defaults unless its variant says not."""
    keys: dict[str, set[str]] = {}
    for run in runs:
        if run.method not in keys:
            keys[run.method] = {key for key in _OWN_SETTINGS if key.partition(".")[0] in run.method.split("+")}
        keys[run.method].update(run.variant)
    for run in runs:
        run.settings = {key: paper.STUDIED_DEFAULTS.get(key, UNSTATED) for key in keys[run.method]} | run.variant
    return runs
