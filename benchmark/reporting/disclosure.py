"""What a table says about itself: what it rests on, what it lacks, and the command that fills the gap."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.panel import Panel
from sfgda.benchmark.reporting.published import CREDIT
from sfgda.benchmark.reporting.render import Table
from sfgda.benchmark.reporting.runs import MEASURED, PUBLISHED
from sfgda.benchmark.store import DEFAULT_RESULTS, variant_label

LISTED = 12
MARK_NOTES = {
    "reference": "† A reference row, left out of ranks and tests.",
    "target-labels": "‡ Uses target labels; left out of ranks and tests.",
}


def table_of(panel: Panel, id: str, title: str, columns: Sequence[str], rows: list[list[Any]], **rest: Any) -> Table:
    """A table with the panel's heading, and its notes after the table's own. It is empty if nothing is common."""
    if not panel.tasks:
        return Table(id, title, columns, [], notes(panel), groups=rest.get("groups", ()))
    return Table(id, title, columns, rows, rest.pop("notes", []) + notes(panel), basis(panel), **rest)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED} more" if len(names) > LISTED else "")


def basis(panel: Panel) -> str:
    names = {MEASURED: "Measured", PUBLISHED: CREDIT}
    parts = [" + ".join(names.get(origin, f"From {origin}") for origin in panel.origins)]
    if any(run.profile for run in panel.used):
        parts.append(f"profile {panel.profile}")
    settings = panel.shared_variant | dict(panel.query.settings)
    if settings := {key: value for key, value in settings.items() if any(key in run.settings for run in panel.used)}:
        parts.append(f"with {variant_label(settings)}")
    tasks = count(len(panel.wanted), "task")
    parts.append(tasks if len(panel.tasks) == len(panel.wanted) else f"{len(panel.tasks)} of {tasks}")
    if seeds := [len(seeds) for seeds in panel.seeds.values() if seeds]:
        parts.append(("" if min(seeds) == max(seeds) else f"{min(seeds)} to ") + count(max(seeds), "seed"))
    if panel.query.select == "oracle":
        parts.append("oracle epoch, chosen with target labels")
    return "; ".join(parts) + "."


def notes(panel: Panel) -> list[str]:
    families = {row.family for row in panel.rows}
    marks = [note for family, note in MARK_NOTES.items() if family in families]
    return marks + gaps(panel) + _choices(panel) + provenance(panel)


def gaps(panel: Panel) -> list[str]:
    if not panel.wanted:
        return ["None of the tasks that --tasks names belongs here, or has records."]
    found = []
    if not panel.rows:
        found.append("No records yet." if panel.runnable else "The scores given hold nothing for this.")
    elif panel.absent:
        found.append(f"No records of {listing(row.name for row in panel.absent)}.")
    if missing := sum(_missing(panel)):
        found.append(f"Incomplete: the rows lack {count(missing, 'score')}.")
        common = "Only the tasks and seeds that all of them finished are compared."
        found.append(common if panel.tasks else "They have no task and seed in common; --methods chooses fewer.")
    if found and (panel.runnable or not panel.rows):
        found.append(f"To make the records: `{command(panel)}`")
    return [" ".join(found)] if found else []


def _seeds(panel: Panel) -> set[int]:
    return {seed for cells in panel.found for cell in cells.values() for seed in cell if seed is not None}


def _missing(panel: Panel) -> list[int]:
    """How many scores each row lacks, of those that any row has a seed for."""
    seeds, missing = len(_seeds(panel)), []
    for cells in panel.found:
        expected = 1 if all(None in cell for cell in cells.values()) else seeds
        seeded = [cells.get(task, {}) for task in panel.wanted if None not in cells.get(task, {})]
        missing.append(sum(expected - len(cell) for cell in seeded))
    return missing


def command(panel: Panel) -> str:
    query, words = panel.query, ["sfgda", "run"]
    short = [row for row, missing in zip(panel.rows, _missing(panel)) if missing]
    methods = list(dict.fromkeys(row.method for row in short + panel.absent))
    profile = panel.profile or query.one_profile(query.evidence.runs)[0]
    if panel.study:
        words += ["--study", panel.study]
    else:
        words += [] if list(panel.wanted) == paper.TASKS else ["--tasks", ",".join(_globs(panel.wanted))]
        words += [] if set(methods) == paper.METHODS.keys() else ["--methods", ",".join(methods)]
    words += ["--profile", profile] if profile else []
    words += ["--seeds", str(max(_seeds(panel)) + 1)] if _seeds(panel) else []
    for key, value in (panel.shared_variant | dict(query.settings)).items():
        words += ["--set", variant_label({key: value})]
    for plugin in query.evidence.plugins:
        words += ["--plugin", str(plugin)]
    if query.evidence.folders and query.evidence.folders[-1] != DEFAULT_RESULTS:
        words += ["--results", str(query.evidence.folders[-1])]
    return shlex.join(words)


def _globs(tasks: Sequence[str]) -> list[str]:
    """The tasks, with DATASET/SHIFT/* in place of each whole partition."""
    if list(tasks) == paper.SIZE_TASKS:
        return [f"*/{shift}/*" for shift in paper.SIZE_SHIFTS]
    left_out = {task.rpartition("/")[0] for task in set(paper.TASKS) - set(tasks)}
    whole = {task.rpartition("/")[0] for task in paper.TASKS} - left_out
    return list(dict.fromkeys(f"{stem}/*" if (stem := task.rpartition("/")[0]) in whole else task for task in tasks))


def profile_notes(profile: str, others: Sequence[str]) -> list[str]:
    note = f"The {profile} profile has the most coverage. --profile shows another: {', '.join(others)}."
    return [note] if others else []


def _choices(panel: Panel) -> list[str]:
    """What was chosen for the user, and what else there is to see."""
    found = profile_notes(panel.profile, panel.other_profiles)
    if panel.shared_variant:
        found.append(f"Every run was made with {variant_label(panel.shared_variant)}, so that is what is shown.")
    shown = {row.method for row in panel.rows}
    for method in dict.fromkeys(row.method for row in panel.absent if row.method not in shown):
        if variants := {variant_label(run.variant) or "defaults" for run in panel.candidates if run.method == method}:
            found.append(f"{method} has records with other settings, which --set chooses: {listing(sorted(variants))}.")
    asked = shown | {row.method for row in panel.absent}
    if not panel.study and (others := listing(sorted({run.method for run in panel.candidates} - asked))):
        found.append(f"Also has records: {others}. `--methods +NAME` adds a row.")
    if any(
        run.settings.get("data.frankenstein") == "degree" and paper.dataset_of(run.task) == "FRANKENSTEIN"
        for run in panel.used
    ):
        found.append("FRANKENSTEIN's node features are one-hot degrees here, not its attributes.")
    return found


def provenance(panel: Panel) -> list[str]:
    evidence, found = panel.query.evidence, []
    if panel.repeats:
        used, again = max(panel.repeats, key=lambda pair: abs(pair[0].score - pair[1].score))
        found.append(
            f"Given twice: {count(len(panel.repeats), 'score')}, of which the first counts. The furthest apart: "
            f"{used.method} on {used.task} is {used.score:.2f} in {used.place} and {again.score:.2f} in {again.place}."
        )
    if differing := _differing_source_models(panel):
        found.append(f"The source models' weights differ between the result sets, in {count(differing, 'case')}.")
    if stale := [run for run in panel.used if evidence.is_stale(run)]:
        methods = listing(dict.fromkeys(run.method for run in stale))
        found.append(f"Stale: {count(len(stale), 'record')} of {methods}, whose code has changed since.")
    if commits := sorted({run.details["provenance"].get("commit", "")[:12] for run in panel.used if run.packed} - {""}):
        found.append(f"Packed records, made at commit {listing(commits)}.")
    return found + evidence.damage_notes()


def _differing_source_models(panel: Panel) -> int:
    """The number of (task, seed, encoder) whose source model is not the same in all results folders."""
    hashes: dict[tuple[str, int | None, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for run in panel.used + [again for _, again in panel.repeats]:
        if run.record and (source := run.record["source"]):
            hashes[run.task, run.seed, source["encoder"]][run.place].add(source["hash"])
    return sum(len(set(map(frozenset, by_place.values()))) > 1 for by_place in hashes.values())
