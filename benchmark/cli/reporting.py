"""The commands that read results: table, figure, report, compare and export."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sfgda.benchmark.cli.options import Format, Plugins, Set, Tasks, comma_list, parse_settings
from sfgda.benchmark.reporting import api
from sfgda.benchmark.reporting.render import SUFFIXES, Table, render, show
from sfgda.tasks.files import write_whole

Results = Annotated[
    list[Path] | None,
    typer.Option(help="A results folder or a CSV of scores; may be repeated.", show_default="sfgda-results"),
]
Published = Annotated[bool, typer.Option("--published", help="Read the paper's figures; --results adds to them.")]
Rows = Annotated[
    str | None,
    typer.Option(help="NAME,… chooses the rows and +NAME adds one; also 'references' and 'all'.", show_default=False),
]
Profile = Annotated[str | None, typer.Option(help="The profile to show.", show_default="the best covered")]
Reference = Annotated[
    str | None, typer.Option(help="The method that the others are tested against.", show_default="s2plr")
]
Select = Annotated[str, typer.Option(help="The epoch that counts: last, or oracle, which target labels choose.")]


def _choices(
    tasks: Tasks,
    methods: Rows,
    profile: Profile,
    settings: Set,
    plugins: Plugins,
    reference: Reference = None,
    select: Select = "last",
) -> api.Choices:
    return api.Choices(
        tasks=comma_list(tasks),
        methods=comma_list(methods),
        profile=profile,
        settings=parse_settings(settings),
        plugins=plugins or (),
        reference=reference,
        select=select,
    )


def _deliver(tables: list[Table], format: str, out: Path | None) -> None:
    if out is None:
        show(tables, format)
        return
    for table in tables:
        text = render(table, format)
        path = out / f"table-{table.id}{SUFFIXES[format]}"
        write_whole(path, text)
        print(path)
        if format == "csv":  # the one format that has no room for them
            _tell(table.title, table.basis, table.notes)


def _tell(title: str, basis: str, notes: list[str]) -> None:
    print(f"{title}. {basis}".strip(), *notes, sep="\n  ", file=sys.stderr)


def table(
    ids: Annotated[list[str], typer.Argument(metavar="ID…", help="III, X, …, all or checks; see `sfgda list tables`.")],
    results: Results = None,
    published: Published = False,
    tasks: Tasks = None,
    methods: Rows = None,
    profile: Profile = None,
    settings: Set = None,
    reference: Reference = None,
    select: Select = "last",
    format: Format = "md",
    out: Annotated[Path | None, typer.Option(help="Write a file for each table into this folder.")] = None,
    plugins: Plugins = None,
) -> None:
    """Print tables from records, from a CSV of scores, or as published."""
    choices = _choices(tasks, methods, profile, settings, plugins, reference=reference, select=select)
    tables = api.tables(ids, results or (), published, **choices)
    _deliver(tables, format, out)
    if not any(table.rows for table in tables):
        raise typer.Exit(1)


def figure(
    ids: Annotated[list[str], typer.Argument(metavar="ID…", help="1 to 7, cd, gain or all.")],
    results: Results = None,
    published: Published = False,
    tasks: Tasks = None,
    methods: Rows = None,
    profile: Profile = None,
    settings: Set = None,
    select: Select = "last",
    out: Annotated[Path, typer.Option(help="The folder to write into.")] = Path("figures"),
    plugins: Plugins = None,
) -> None:
    """Draw figures, as PDF and PNG."""
    choices = _choices(tasks, methods, profile, settings, plugins, select=select)
    pictures = api.figures(ids, results or (), published, **choices)
    for picture in pictures:
        _tell(picture.title, picture.basis, picture.notes)
        for path in picture.save(out):
            print(path, flush=True)
    if not any(picture.figure for picture in pictures):
        raise typer.Exit(1)


def report(
    results: Results = None,
    published: Published = False,
    tasks: Tasks = None,
    methods: Rows = None,
    profile: Profile = None,
    settings: Set = None,
    reference: Reference = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("report.html"),
    plugins: Plugins = None,
) -> None:
    """Write one self-contained HTML page with every table and figure, beside the published ones."""
    choices = _choices(tasks, methods, profile, settings, plugins, reference=reference)
    write_whole(out, api.report(results or (), published, **choices))
    print(out)


def compare(
    results: Results = None,
    against: Annotated[
        list[Path] | None, typer.Option(help="The other results folder or CSV.", show_default="the published figures")
    ] = None,
    against_profile: Annotated[
        str | None, typer.Option(help="The other side's profile. Alone, it compares two profiles of --results.")
    ] = None,
    by: Annotated[str, typer.Option(help="The tables to print.")] = "method,dataset,ranking",
    tasks: Tasks = None,
    methods: Rows = None,
    profile: Profile = None,
    settings: Set = None,
    select: Select = "last",
    format: Format = "md",
    plugins: Plugins = None,
) -> None:
    """Set results beside the published figures, or beside other results."""
    choices = _choices(tasks, methods, profile, settings, plugins, select=select)
    show(api.compare(results or (), against or (), against_profile, comma_list(by), **choices), format)


def export(
    results: Results = None,
    published: Published = False,
    tasks: Tasks = None,
    methods: Annotated[str | None, typer.Option(help="Only these methods, separated by commas.")] = None,
    profile: Annotated[str | None, typer.Option(help="Only this profile.")] = None,
    settings: Set = None,
    format: Format = "csv",
    plugins: Plugins = None,
) -> None:
    """Print every record, packed or not, as one tidy CSV."""
    show(api.export(results or (), published, **_choices(tasks, methods, profile, settings, plugins)), format)
