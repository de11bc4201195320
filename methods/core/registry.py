"""The decorators that register methods, encoders and artefacts."""

import dataclasses
import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sfgda.methods.core.run import Method, SourceOnly
from sfgda.methods.core.settings import SECTIONS
from sfgda.tasks.errors import SfgdaError

Registered = TypeVar("Registered", bound=Callable)

SOURCE_SECTIONS = {"graph": ("model", "source"), "node": ("node",)}
RESERVED = {*SECTIONS, "data", "record", "references", "target_majority", "target_cv"}


@dataclass(frozen=True)
class Entry:
    implementation: Any
    module: str
    facts: dict[str, Any] = field(default_factory=dict)  # all that planning needs, as JSON

    @property
    def file(self) -> str:
        return sys.modules[self.module].__file__ or self.module


ENTRIES: dict[str, Entry] = {}  # by KIND:LEVEL:NAME


def method(
    name: str,
    *,
    title: str = "",
    paper: str = "",
    level: str = "graph",
    family: str = "adaptation",
    needs: Sequence[Callable] = (),
    uses: Sequence[str] | None = None,
    profiles: Mapping[str, Mapping[str, Any]] | None = None,
    wraps: bool = False,
) -> Callable[[Registered], Registered]:
    """Register a subclass of Method, and make it a dataclass.

    `needs` lists its artefacts. `uses` names the shared settings that it reads, by default `adapt` at graph level.
    `profiles` gives its own settings under a profile, as in {"smoke": {"rounds": 1}}.
    One that `wraps` runs as BASE+NAME, on the base's source models, and its `adapt` is also given the base.
    """
    facts: dict[str, Any] = {"title": title or name, "paper": paper, "family": family, "wraps": wraps}
    facts["profiles"] = profiles or {}
    facts["uses"] = list(uses if uses is not None else ["adapt"] * (level == "graph"))
    facts["needs"] = [key for need in needs for key, entry in ENTRIES.items() if entry.implementation is need]

    def register(cls: Any) -> Any:
        if not (wraps or isinstance(cls, type) and issubclass(cls, Method)):
            raise SfgdaError(f"The method '{name}' must be a subclass of sfgda.methods.Method.")
        if name in RESERVED:
            raise SfgdaError(f"The name '{name}' is taken by the harness.")
        if len(facts["needs"]) != len(needs):
            raise SfgdaError(f"Each of the needs of '{name}' must be a function decorated with @artefact.")
        cls = cls if "__dataclass_fields__" in vars(cls) else dataclass(cls)
        _add("method", level, name, Entry(cls, cls.__module__, facts | {"fields": describe(cls)}))
        return cls

    return register


def encoder(
    name: str, *, title: str = "", paper: str = "", level: str = "graph", row: bool = True
) -> Callable[[Registered], Registered]:
    """Register a subclass of Encoder. With `row`, it is also a source-only method of the same name."""

    def register(cls: Any) -> Any:
        _add("encoder", level, name, Entry(cls, cls.__module__, {"uses": list(SOURCE_SECTIONS[level])}))
        if row:
            unadapted = dataclasses.make_dataclass(name, [("committee", str, name)], bases=(SourceOnly,))
            unadapted.__module__ = cls.__module__
            method(name, title=title, paper=paper, level=level, family="source-only", uses=())(unadapted)
        return cls

    return register


def artefact(
    name: str,
    *,
    side: str,
    about: str,
    level: str = "graph",
    uses: Sequence[str] = (),
    models: bool = False,
    when: str = "",
) -> Callable[[Registered], Registered]:
    """Register a function whose dictionary of tensors is cached, and shared by all runs that need it.

    On the "source" side it is given a Source, and its result is released with the models. On the "target" side it
    is given a Run. Its keyword-only parameters name the method's settings that it depends on. It gets the method's
    committee only with `models`, and is skipped unless the method's setting `when` is true.
    """

    def register(function: Any) -> Any:
        parameters = inspect.signature(function).parameters.values()
        facts = {"side": side, "about": about, "uses": list(uses), "models": models, "when": when}
        facts["fields"] = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
        _add("artefact", level, name, Entry(function, function.__module__, facts))
        return function

    return register


def describe(settings: type) -> dict[str, dict[str, Any]]:
    """A dataclass's fields, with their defaults and bounds."""
    described = {}
    for item in dataclasses.fields(settings):
        if not isinstance(item.default, bool | int | float | str):
            raise SfgdaError(f"The setting '{item.name}' needs a default that is a number, a string or a Boolean.")
        default = float(item.default) if item.type in (float, "float") else item.default
        described[item.name] = {"default": default, **item.metadata}
    return described


def _add(kind: str, level: str, name: str, entry: Entry) -> None:
    if level not in SOURCE_SECTIONS or not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
        raise SfgdaError(f"Cannot register '{name}': a name is letters, digits, _ and -, and a level is graph or node.")
    taken = ENTRIES.setdefault(f"{kind}:{level}:{name}", entry)
    if taken is not entry:
        raise SfgdaError(f"The {kind} name '{name}' is taken by {taken.file}.")
