"""The `sfgda` command. Its modules import what is slow only when a command needs it."""

import sys

import typer

from sfgda.benchmark.cli import checking, cluster, listing, own_data, reporting, running
from sfgda.tasks.errors import SfgdaError

app = typer.Typer(
    help="A benchmark for source-free graph domain adaptation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(running.demo, listing.list_, running.data, running.run),
    *(cluster.submit, cluster.status, cluster.logs, cluster.cancel, cluster.pack, cluster.clean),
    *(reporting.table, reporting.figure, reporting.report, reporting.compare, reporting.export),
    *(checking.check, own_data.train, own_data.adapt),
):
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    try:
        app(prog_name="sfgda")
    except SfgdaError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
