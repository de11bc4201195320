"""Recipes say how data is made without making it, so naming and identifying a domain loads nothing."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import digest
from sfgda.tasks.settings import DataSettings


@dataclass(frozen=True)
class Setting:
    """In a recipe, the value of one `data.*` setting."""

    name: str


@dataclass(frozen=True)
class Limit:
    """In a recipe, the size of the sample: the tightest of these settings, or 0 if none cuts `graphs` down."""

    graphs: int
    names: tuple[str, ...] = ("max_graphs",)

    def value(self, settings: DataSettings) -> int:
        limit = min(filter(None, (getattr(settings, name) for name in self.names)), default=0)
        return 0 if 0 < self.graphs <= limit else limit


@dataclass(frozen=True)
class Recipe:
    """A call that has not been made. Its arguments are recipes, settings, limits or JSON values."""

    function: Callable[..., Any]
    name: str  # stands for the function in identities
    arguments: tuple[Any, ...] = ()

    def identity(self, settings: DataSettings) -> list[Any]:
        return [self.name, *self.resolved(settings, lambda recipe: recipe.identity(settings))]

    def resolved(self, settings: DataSettings, evaluate: Callable[[Recipe], Any]) -> list[Any]:
        """The arguments, with settings filled in and inner recipes passed through `evaluate`."""

        def value(argument: Any) -> Any:
            match argument:
                case Recipe():
                    return evaluate(argument)
                case Setting():
                    return asdict(settings)[argument.name]
                case Limit():
                    return argument.value(settings)
                case tuple():
                    return list(argument)  # as it would come back from JSON
            return argument

        return [value(argument) for argument in self.arguments]

    def setting_names(self) -> set[str]:
        names: set[str] = set()
        for argument in self.arguments:
            match argument:
                case Recipe():
                    names |= argument.setting_names()
                case Setting():
                    names.add(argument.name)
                case Limit():
                    names.update(argument.names)
        return names


@dataclass(frozen=True)
class Imported:
    """A function of this package, imported when it is first called."""

    path: str

    def __call__(self, *arguments: Any) -> Any:
        module, name = self.path.split(".")
        return getattr(importlib.import_module(f"sfgda.tasks.{module}"), name)(*arguments)


def step(path: str, *arguments: Any, version: int = 1) -> Recipe:
    """A call to `module.function` of this package. Raise `version` whenever the function's result changes."""
    return Recipe(Imported(path), f"{path} v{version}", arguments)


class Builder:
    """Follows recipes, doing each shared step once, whether it succeeds or fails."""

    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.outcomes: dict[str, Any] = {}

    def build(self, recipe: Recipe) -> Any:
        return recipe.function(*recipe.resolved(self.settings, self._shared))

    def _shared(self, recipe: Recipe) -> Any:
        key = digest(recipe.identity(self.settings))
        if key not in self.outcomes:
            try:
                self.outcomes[key] = self.build(recipe)
            except SfgdaError as error:
                self.outcomes[key] = error
        if isinstance(self.outcomes[key], SfgdaError):
            raise self.outcomes[key]
        return self.outcomes[key]
