"""A user's file before it is parsed: its kind, its size and its identity. Nothing slow is imported."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sfgda.tasks.archives import members, reading
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.limits import require_within

TU_FILES = ("A", "graph_indicator", "graph_labels", "node_labels", "node_attributes")


@dataclass(frozen=True)
class Outline:
    hash: str  # of the content alone
    graphs: int  # about as many; 0 if unknown
    nodes: int


def is_tu(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith((".zip", ".tar.gz"))


def outline(path: Path) -> Outline:
    """Refuses what is past the limits, for the price of reading it once."""
    if not path.exists():
        raise SfgdaError(f"There is no file or folder at {path}.")
    hashed, lines = hashlib.blake2b(digest_size=16), {}
    with reading(path):
        for kind, content in _contents(path):
            hashed.update(f"{kind} {len(content)} ".encode())
            hashed.update(content)
            lines[kind] = max(content.count(b"\n"), content.count(b"\r"))
    graphs, nodes = lines.get("graph_labels", 0), lines.get("graph_indicator", 0)
    require_within(path, lines=lines.get("csv", 0), graphs=graphs, nodes=nodes)
    return Outline(hashed.hexdigest(), lines.get("csv", graphs), nodes)


def _contents(path: Path) -> Iterator[tuple[str, bytes]]:
    if not is_tu(path):
        require_within(path, bytes=path.stat().st_size)
        yield "csv", path.read_bytes()
        return
    with members(path) as files:
        for kind in TU_FILES:
            yield from ((kind, files[name]()) for name in files if name.endswith(f"_{kind}.txt") and name[0] != ".")
