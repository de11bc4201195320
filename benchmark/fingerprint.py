"""Fingerprints of code, which ignore comments, docstrings and layout."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from sfgda.tasks.files import digest

# The wording of an error cannot change a result.
UNTRACKED = {"sfgda.tasks.errors"}


def fingerprint(module: str) -> str:
    """Of an imported module, and all that it imports from this project or from beside itself."""
    return digest(sorted(_parsed(path)[0] for path in sources(module)))


@cache
def sources(module: str) -> frozenset[Path]:
    start = Path(str(sys.modules[module].__file__))
    home = start.parents[module.count(".") + (start.name == "__init__.py")]
    found, waiting = set(), [(start, sys.modules[module].__package__ or "")]
    while waiting:
        path, package = waiting.pop()
        if path not in found:
            found.add(path)
            names = (resolve_name(name, package) for name in _parsed(path)[1] if package or name[0] != ".")
            waiting += filter(None, (_own_file(name, home, module) for name in names if name not in UNTRACKED))
    return frozenset(found)


def _own_file(name: str, home: Path, importer: str) -> tuple[Path, str] | None:
    """A module's file and package, unless it is a library's. Nothing is imported to find out."""
    top, *rest = parts = name.split(".")
    if top == "sfgda" and rest and (folder := sys.modules.get(f"sfgda.{rest[0]}")):
        stem = Path(folder.__path__[0], *rest[1:])
    elif top != "sfgda" and (top == importer.split(".")[0] or home.name not in ("site-packages", "dist-packages")):
        stem = home.joinpath(*parts)
    else:
        return None
    for path, package in ((stem / "__init__.py", name), (stem.with_suffix(".py"), name.rpartition(".")[0])):
        if path.is_file():
            return path, package
    return None


@cache
def _parsed(path: Path) -> tuple[str, list[str]]:
    """A file's own fingerprint, and the names that may be modules that it imports."""
    tree = ast.parse(path.read_bytes())
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = "." * node.level + (node.module or "")
            imported += [parent, *(f"{parent}{'.' * bool(node.module)}{alias.name}" for alias in node.names)]
    return digest(list(_tokens(tree))), imported


def _tokens(node: object) -> Iterator[str]:
    """The syntax tree without its empty fields, of which each version of Python has different ones."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.AST):
        yield type(node).__name__
        for name, value in ast.iter_fields(node):
            if tokens := [token for item in (value if isinstance(value, list) else [value]) for token in _tokens(item)]:
                yield from (name, *tokens, "end")
    elif node is not None:
        yield repr(node)
