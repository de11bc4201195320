"""The command that shows what is registered."""

from pathlib import Path
from typing import Annotated

import typer

from sfgda.benchmark.catalog import PAPER_METHODS, Catalog, load_catalog, name_of
from sfgda.benchmark.cli.options import Format, Plugins, Tasks, comma_list
from sfgda.benchmark.grid import studies
from sfgda.benchmark.reporting.contents import TABLES
from sfgda.benchmark.reporting.render import Table, show
from sfgda.benchmark.settings import profiles
from sfgda.tasks.errors import unknown
from sfgda.tasks.registry import all_tasks, select_tasks

KINDS = ("tasks", "methods", "settings", "studies", "tables")


def list_(
    kind: Annotated[str, typer.Argument(metavar="|".join(KINDS))] = "",
    tasks: Tasks = None,
    format: Format = "md",
    plugins: Plugins = None,
) -> None:
    """Show what is registered; with no argument, the tasks and the methods."""
    if kind and kind not in KINDS:
        raise unknown("list", kind, KINDS, f"The lists are {', '.join(KINDS)}.")
    makers = {
        "tasks": lambda: _tasks(comma_list(tasks), plugins or []),
        "methods": lambda: _methods(load_catalog(plugins or ())),
        "settings": lambda: _settings(load_catalog(plugins or ())),
        "studies": lambda: Table(
            "studies", "Studies", ["study", "about"], [[n, s["about"]] for n, s in studies().items()]
        ),
        "tables": lambda: Table("tables", "Tables", ["table", "about"], [[n, t.about] for n, t in TABLES.items()]),
    }
    show([makers[name]() for name in ([kind] if kind else KINDS[:2])], format)


def _tasks(patterns: list[str], plugins: list[Path]) -> Table:
    load_catalog(plugins)  # plug-ins may register tasks
    chosen = select_tasks(patterns or ["paper", *{task.group for task in all_tasks().values()} & {"user"}])
    groups = ", ".join(dict.fromkeys(task.group for task in all_tasks().values()))
    rows = [[task.id, task.group, task.level, task.metric] for task in chosen]
    note = f"`--tasks GROUP` lists another group: {groups}."
    return Table("tasks", f"{len(rows)} tasks", ["task", "group", "level", "metric"], rows, [note])


def _methods(catalog: Catalog) -> Table:
    rows = []
    for key, facts in catalog.entries.items():
        kind, level, name = key.split(":")
        if kind in ("method", "reference"):
            committee = facts["fields"].get("committee", {}).get("default", "")
            needs = [catalog.entries[need] for need in facts["needs"]]
            released = filter(None, [committee, *(need["about"] for need in needs if need["side"] == "source")])
            in_paper = level == "graph" and name in PAPER_METHODS
            shown = f"BASE+{name}" if facts["wraps"] else name
            rows.append(
                [shown, level, "yes" if in_paper else "no", facts["family"], "; ".join(released), facts["paper"]]
            )
    rows.sort(key=lambda row: (row[1], PAPER_METHODS.index(row[0]) if row[2] == "yes" else len(PAPER_METHODS), row[3]))
    default = sum(row[2] == "yes" for row in rows)
    columns = ["method", "level", "default", "family", "from the source side", "paper"]
    return Table("methods", f"The paper's {default} methods, and {len(rows) - default} others", columns, rows)


def _settings(catalog: Catalog) -> Table:
    presets = {name: dict(values) for name, values in profiles().items()}
    for key, facts in catalog.entries.items():
        for profile, values in facts.get("profiles", {}).items():
            presets.get(profile, {}).update({f"{name_of(key)}.{name}": value for name, value in values.items()})
    rows = [
        [key, *(str(preset.get(key, field["default"])) for preset in presets.values()), field.get("doc", "")]
        for key, fields in catalog.fields.items()
        for field in fields
    ]
    return Table("settings", "Settings", ["setting", *presets, "about"], rows)
