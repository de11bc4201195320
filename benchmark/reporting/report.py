"""One HTML page with every table and figure, which needs nothing but itself."""

import base64
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from importlib import resources

import jinja2
from markupsafe import Markup, escape

from sfgda.benchmark.reporting import comparison, paper
from sfgda.benchmark.reporting.contents import CHECKS, FIGURES, PUBLISHED_TABLES, TABLES
from sfgda.benchmark.reporting.disclosure import listing
from sfgda.benchmark.reporting.drawing import Picture
from sfgda.benchmark.reporting.query import Query
from sfgda.benchmark.reporting.render import Table, with_commands
from sfgda.benchmark.reporting.runs import Run
from sfgda.benchmark.store import variant_label
from sfgda.tasks.errors import SfgdaError

SUMMARY = ("III", "X")
WITH_PUBLISHED_COLUMNS = ("matcha", "matcha-losses")
DERIVED_FROM_SCORES = ("effects", "X-datasets")


@dataclass
class Block:
    """One heading's content: a table with the published one beside it, or a figure."""

    anchor: str
    name: str  # in the list of contents
    title: str
    tables: list[Table] = field(default_factory=list)
    picture: Picture | None = None


def _table_block(query: Query, id: str) -> Block:
    tables = [TABLES[id].call(query)]
    has_twin = id in DERIVED_FROM_SCORES or (id in PUBLISHED_TABLES and id not in WITH_PUBLISHED_COLUMNS)
    if not query.evidence.published and (has_twin or (id in WITH_PUBLISHED_COLUMNS and not tables[0].rows)):
        twin = TABLES[id].call(query.as_published())
        tables += [twin] if twin.rows else []
    return Block(f"table-{id}", id, tables[0].title, tables)


def _figure_block(query: Query, id: str) -> Block:
    picture = FIGURES[id].call(query)
    return Block(f"figure-{id}", id, picture.title, picture=picture)


def _block(name: str, table: Table) -> Block:
    return Block(table.id, name, table.title, [table])


def _comparison(query: Query) -> list[Block]:
    try:
        tables = comparison.compare(query, query.as_published())
    except SfgdaError as error:
        tables = {"method": Table("compare-method", "Against the published figures", [], [], [str(error)])}
    return [_block(view, table) for view, table in tables.items()]


def _coverage(runs: list[Run]) -> Table:
    groups = defaultdict(list)
    for run in runs:
        groups[run.origin, run.profile, run.level, run.method].append(run)
    rows = []
    for (origin, profile, level, method), members in sorted(groups.items()):
        tasks, seeds = {run.task for run in members}, {run.seed for run in members} - {None}
        variants = {variant_label(run.variant) for run in members}
        counts = [len(tasks & set(paper.TASKS)), len(tasks - set(paper.TASKS)), len(seeds) or None, len(variants)]
        rows.append([method, level, profile or None, origin, *counts, len(members)])
    columns = ["Method", "Level", "Profile", "Origin", "Of the 138 tasks", "Other tasks", "Seeds", "Variants", "Scores"]
    return Table("coverage", "What the results hold", columns, rows)


def _provenance(query: Query) -> Table:
    records = [run.details for run in query.evidence.runs if run.record]
    counts = Counter((key, str(value)) for record in records for key, value in record["provenance"].items())
    rows = [[key, value, number] for (key, value), number in sorted(counts.items())]
    sources = listing(map(str, [*query.evidence.folders, *query.evidence.sheets]))
    notes = query.evidence.damage_notes() + ([] if rows else ["There are no records, only scores."])
    basis = f"Read from {sources}." if sources else ""
    return Table("provenance", "Where the records come from", ["Item", "Value", "Records"], rows, notes, basis)


def _note(note: str) -> Markup:
    return Markup(with_commands(note, escape, Markup("<code>{}</code>").format))


def _image(picture: Picture) -> str:
    return "data:image/png;base64," + base64.b64encode(picture.content("png")).decode()


def page(query: Query) -> str:
    sections = {
        "Summary": [_table_block(query, id) for id in SUMMARY],
        "Against the paper": [] if query.evidence.published else _comparison(query),
        "Checks": [_table_block(query, id) for id in CHECKS],
        "Figures": [_figure_block(query, id) for id in FIGURES],
        "Tables": [_table_block(query, id) for id in PUBLISHED_TABLES if id not in SUMMARY],
        "Records": [_block("coverage", _coverage(query.evidence.scores())), _block("provenance", _provenance(query))],
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(note=_note, image=_image)
    template = (resources.files(__package__) / "report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(sections={name: found for name, found in sections.items() if found})
