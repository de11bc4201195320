"""Importing the built-in methods and the plug-ins, which registers them. This is what costs torch's import."""

import importlib
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sfgda.methods
from sfgda.benchmark import references
from sfgda.benchmark.fingerprint import fingerprint, sources
from sfgda.benchmark.settings import RecordSettings
from sfgda.methods.core.registry import ENTRIES, describe
from sfgda.methods.core.settings import SECTIONS
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import digest
from sfgda.tasks.registry import all_tasks
from sfgda.tasks.settings import DataSettings

_adding_tasks: set[str] = set()


def discover(files: Sequence[Path], installed: Sequence[str]) -> tuple[dict[str, Any], set[Path]]:
    """The index of the built-in methods and these plug-ins, and the files that it was read from."""
    modules = {references.__name__, *_built_in(), *map(_import_module, installed), *map(_import_file, files)}
    read = {path for module in modules for path in sources(module)}
    entries = {
        key: entry.facts | {"file": entry.file, "code": fingerprint(entry.module)}
        for key, entry in ENTRIES.items()
        if Path(entry.file) in read  # and not a plug-in that this process loaded for another grid
    }
    sections = SECTIONS | {"data": DataSettings, "record": RecordSettings}
    described = {name: describe(section) for name, section in sections.items()}
    return {"entries": entries, "sections": described, "adds_tasks": bool(modules & _adding_tasks)}, read


def _built_in() -> Iterator[str]:
    for module in pkgutil.walk_packages(sfgda.methods.__path__, "sfgda.methods."):
        yield _import_module(module.name)


@cache
def _import_module(name: str) -> str:
    with _registering(name, name):
        importlib.import_module(name)
    return name


@cache
def _import_file(path: Path) -> str:
    if path.is_relative_to(sfgda.methods.__path__[0]):
        return sfgda.methods.__name__
    name = f"sfgda_plugin_{digest(str(path))}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise SfgdaError(f"The plug-in {path} is not a .py file.")
    sys.path.append(str(path.parent))  # for its own helper modules, which must not shadow a library
    sys.modules[name] = importlib.util.module_from_spec(spec)
    with _registering(name, str(path)):
        spec.loader.exec_module(sys.modules[name])
    return name


@contextmanager
def _registering(module: str, shown: str) -> Iterator[None]:
    entries, tasks = set(ENTRIES), len(all_tasks())
    try:
        yield
    except Exception as error:
        for key in ENTRIES.keys() - entries:
            del ENTRIES[key]
        raise SfgdaError(f"Cannot load {shown}: {_explained(error)}") from error
    if len(all_tasks()) > tasks:
        _adding_tasks.add(module)


def _explained(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        return f"syntax error in {error.filename}, line {error.lineno}: {error.msg}."
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    where = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
    return f"{error if isinstance(error, SfgdaError) else repr(error)}{where}"
