"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from sfgda.benchmark.grid import Grid
from sfgda.tasks.errors import SfgdaError


def _option(*names: str, show_default: str | bool = False, **details: Any) -> Any:
    return typer.Option(*names, show_default=show_default, **details)


Tasks = Annotated[str | None, _option(metavar="GLOB,…", help="Task ids, globs, or a group such as dev.")]
Methods = Annotated[str | None, _option(metavar="NAME,…", help="Methods; +NAME adds one to the default ones.")]
Set = Annotated[list[str] | None, _option("--set", metavar="KEY=VALUE", help="A setting; may be repeated.")]
Sweep = Annotated[list[str] | None, _option(metavar="KEY=A,B", help="Run each value; may be repeated.")]
Plugins = Annotated[list[Path] | None, _option("--plugin", metavar="FILE", help="Your own methods or tasks.")]
Profile = Annotated[str | None, _option(help="paper, laptop or smoke.", show_default="paper")]
Format = Annotated[str, typer.Option("--format", help="md, latex, csv or json.")]
ResultsFolder = Annotated[Path, typer.Option("--results", help="The folder of records, source models and artefacts.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
KeepStale = Annotated[bool, typer.Option("--keep-stale", help="Do not redo runs whose code has changed.")]


def comma_list(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """KEY=VALUE texts. The values stay text until the setting's type is known."""
    for pair in pairs or ():
        if "=" not in pair:
            raise SfgdaError(f"A setting is given as KEY=VALUE, such as source.epochs=20, not '{pair}'.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs or ())}


def _grid(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE.yaml]", help="A grid; options override it.")] = None,
    tasks: Tasks = None,
    methods: Methods = None,
    study: Annotated[str | None, _option(help="A named grid; see `sfgda list studies`.")] = None,
    seeds: Annotated[int | None, _option(help="How many seeds, counting from 0.", show_default="5")] = None,
    profile: Profile = None,
    settings: Set = None,
    sweep: Sweep = None,
    plugins: Plugins = None,
) -> Grid:
    grid = Grid.from_file(file) if file else Grid()
    return replace(
        grid,
        tasks=comma_list(tasks) or grid.tasks,
        methods=comma_list(methods) or grid.methods,
        study=study or grid.study,
        seeds=grid.seeds if seeds is None else seeds,
        profile=profile or grid.profile,
        set={**grid.set, **parse_settings(settings)},
        sweep={**grid.sweep, **{key: comma_list(values) for key, values in parse_settings(sweep).items()}},
        plugins=[*grid.plugins, *(plugins or ())],
    )


def takes_grid(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's first parameter, a Grid, into the GRID options."""
    of_grid = inspect.signature(_grid).parameters
    own = [item.replace(kind=item.KEYWORD_ONLY) for item in inspect.signature(command).parameters.values()][1:]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        command(_grid(**{name: given.pop(name) for name in of_grid}), **given)

    with_options.__signature__ = inspect.Signature([*of_grid.values(), *own])  # type: ignore[attr-defined]
    with_options.__annotations__ = {item.name: item.annotation for item in [*of_grid.values(), *own]}
    return with_options
