"""The `sfgda` command. Its modules import what is slow only when a command needs it."""

import importlib
import pkgutil
import sys

import typer

from sfgda.benchmark.cli import reporting
from sfgda.tasks.errors import SfgdaError

app = typer.Typer(
    help="A benchmark for source-free graph domain adaptation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(__path__):
    for command in getattr(importlib.import_module(f"{__name__}.{module.name}"), "COMMANDS", ()):
        app.command(command.__name__.rstrip("_"))(command)
for command in (reporting.table, reporting.figure, reporting.report, reporting.compare, reporting.export):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="sfgda")
    except SfgdaError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
