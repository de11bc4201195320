"""Every run as one tidy table, which `--results` reads back."""

from typing import Any

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.disclosure import count
from sfgda.benchmark.reporting.panel import oracle_score
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Table
from sfgda.benchmark.reporting.runs import Run, canonical
from sfgda.benchmark.store import variant_label

COLUMNS = [
    *("task", "method", "variant", "seed", "profile", "score", "std", "dataset", "shift", "level", "group"),
    *("title", "family", "origin", "metric", "oracle_score", "source_encoder", "source_validation", "source_target"),
    *("changed", "epochs", "parameters", "seconds", "shared_seconds", "peak_memory_mb", "device", "commit", "key"),
]


def _row(run: Run) -> list[Any]:
    cells: dict[str, Any] = {"dataset": paper.dataset_of(run.task), "shift": paper.shift_of(run.task)}
    if record := run.record:
        cells |= {**record["provenance"], **record, "oracle_score": oracle_score(run)}
        cells |= {f"source_{key}": value for key, value in (record["source"] or {}).items()}
    cells |= {name: getattr(run, name) for name in COLUMNS if hasattr(run, name)}
    cells["variant"] = variant_label(run.variant)
    return [cells.get(name) for name in COLUMNS]


def _is_wanted(query: Query, run: Run) -> bool:
    settings = [(run.settings[key], value) for key, value in query.settings.items() if key in run.settings]
    return (
        query.wants(run.task)
        and query.profile in (None, run.profile)
        and (not query.chosen_methods() or run.method in query.chosen_methods() + query.added_methods())
        and all(canonical(own) == canonical(value) for own, value in settings)
    )


def export(query: Query) -> Table:
    runs = [run for run in query.evidence.scores() if _is_wanted(query, run)]
    cells: dict[tuple[str, str, str, str, int], Run] = {}
    for run in runs:
        seed = -1 if run.seed is None else run.seed
        cells.setdefault((run.task, run.method, variant_label(run.variant), run.profile, seed), run)
    notes = query.evidence.damage_notes()
    if repeats := len(runs) - len(cells):
        notes.append(f"Given twice: {count(repeats, 'score')}, of which the first is exported.")
    if stale := sum(map(query.evidence.is_stale, cells.values())):
        notes.append(f"Stale: {count(stale, 'record')}, whose code has changed since.")
    return Table("export", "Scores", COLUMNS, [_row(cells[cell]) for cell in sorted(cells)], notes)
