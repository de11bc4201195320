"""What is registered, from an index that spares commands the import of torch."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.store import Record
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.files import cache_home, digest, write_whole

PAPER_METHODS, REFERENCES = tuple(paper.METHODS), tuple(paper.REFERENCE_ROWS)

Facts = dict[str, Any]
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Catalog:
    entries: dict[str, Facts]  # by KIND:LEVEL:NAME
    sections: dict[str, dict[str, Facts]]
    plugins: tuple[Path, ...]

    def names(self, kind: str, level: str) -> list[str]:
        return [key.removeprefix(f"{kind}:{level}:") for key in self.entries if key.startswith(f"{kind}:{level}:")]

    def methods(self, level: str) -> list[str]:
        """All that can be run, each BASE+WRAPPER included."""
        names = self.names("method", level)
        wrappers = [name for name in names if self.entries[f"method:{level}:{name}"]["wraps"]]
        bases = [name for name in names if name not in wrappers]
        return bases + [f"{base}+{wrapper}" for wrapper in wrappers for base in bases] + self.names("reference", level)

    def parts(self, level: str, method: str) -> list[str]:
        """The key of a method's entry, then that of its wrapper if it has one."""
        if method not in self.methods(level):
            raise unknown(f"{level}-level method", method, self.methods(level), "`sfgda list methods` shows them all.")
        kind = "reference" if method in self.names("reference", level) else "method"
        return [f"{kind}:{level}:{name}" for name in method.split("+")]

    @cached_property
    def fields(self) -> dict[str, list[Facts]]:
        """Every dotted setting. A method that exists at both levels has two descriptions."""
        methods = [(name_of(key), facts["fields"]) for key, facts in self.entries.items() if key.startswith("method:")]
        fields: dict[str, list[Facts]] = {}
        for prefix, described in [*self.sections.items(), *methods]:
            for name, field in described.items():
                fields.setdefault(f"{prefix}.{name}", []).append(field)
        return fields

    def is_stale(self, record: Record) -> bool:
        """Whether code that the record ran has changed. Nothing is known of a plug-in that is not loaded."""
        return any(key in self.entries and self.entries[key]["code"] != code for key, code in record["code"].items())


def name_of(key: str) -> str:
    return key.rpartition(":")[2]


def load_catalog(plugins: Iterable[Path | str] = (), *, imported: bool = False) -> Catalog:
    """The catalog with these plug-ins, whose tasks are then registered. With `imported`, the code is loaded too."""
    paths = tuple(dict.fromkeys(Path(plugin).resolve() for plugin in plugins))
    for path in paths:
        if not path.is_file():
            raise SfgdaError(f"There is no plug-in at {path}.")
    code = [path for path in paths if path.suffix not in (".yaml", ".yml")]
    installed = sorted({point.module for point in entry_points(group="sfgda")})
    built_in = sorted(_HERE.parent.glob("methods/**/*.py"))
    index_file = cache_home() / "index" / f"{digest([list(map(str, built_in + code)), installed])}.json"
    index = None if imported else _cached(index_file)
    if index is None or index["adds_tasks"]:
        from sfgda.benchmark.discovery import discover

        index, read = discover(code, installed)
        index["files"] = _HASHED_AT_IMPORT.setdefault(index_file, _hashes([*read, *_HERE.glob("*.py")]))
        with suppress(SfgdaError):  # a read-only home costs only time
            write_whole(index_file, json.dumps(index))
    for path in paths:
        if path not in code:
            from sfgda.tasks.user_tasks import register_file

            register_file(path)
    return Catalog(index["entries"], index["sections"], paths)


# A process keeps the code that it imported, so its index describes the files as they were then.
_HASHED_AT_IMPORT: dict[Path, dict[str, str]] = {}


def _cached(index_file: Path) -> Facts | None:
    try:
        index = json.loads(index_file.read_bytes())
        return index if index["files"] == _hashes(list(map(Path, index["files"]))) else None
    except (OSError, ValueError):
        return None


def _hashes(paths: Sequence[Path]) -> dict[str, str]:
    return {str(path): hashlib.blake2b(path.read_bytes(), digest_size=10).hexdigest() for path in paths}
