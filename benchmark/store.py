"""A results folder: one file per record, source model, artefact and failure, and records in packed form."""

import gzip
import json
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import write_whole

FORMAT = 1
DEFAULT_RESULTS = Path("sfgda-results")

Value = bool | int | float | str


class SourceModel(TypedDict):
    """The primary source model of a run."""

    encoder: str
    hash: str  # of its weights
    validation: float | None  # its score on the source's validation split
    target: float  # its score on the target, unadapted


class MaskCounts(TypedDict):
    """The graphs that a method selected, counted by the class that it gave them."""

    selected: list[int]
    correct: list[int]


class Record(TypedDict):
    """One finished run. Scores are percentages."""

    format: int
    key: str  # the run's identity
    task: str
    level: str  # graph or node
    group: str  # the task's group: paper, dev, demo, ...
    metric: str  # accuracy or roc_auc
    method: str
    title: str  # the method's name in tables
    family: str  # source-only, adaptation, reference, or target-labels for the rows that use them
    variant: dict[str, Value]  # the settings that differ from the profile's
    settings: dict[str, Value]  # every setting that the run depends on
    seed: int
    profile: str
    score: float  # after the last epoch
    epochs: int
    trajectory: list[tuple[int, float]]  # (epoch, score) at a few epochs and the last
    confusion: list[list[int]]  # true class by predicted class
    masks: dict[str, MaskCounts]
    changed: float | None  # the share of predictions, from 0 to 1, that differ from the primary source model's
    source: SourceModel | None
    hypotheses: int  # released source models
    parameters: int  # trained during adaptation, target-side artefacts included
    seconds: float  # the run alone
    shared_seconds: float  # the target-side artefacts that it shares with other runs
    peak_memory_mb: float  # the largest of the run's and those artefacts', on the GPU where one was used
    code: dict[str, str]  # the fingerprint of each method, encoder and artefact that it ran
    provenance: dict[str, str]  # versions, commit and device
    points: NotRequired[dict[str, Any]]  # what the figures draw, with record.points=true


@dataclass
class Contents:
    """What a folder holds. A loose record takes the place of a packed one with the same key."""

    records: dict[str, Record] = field(default_factory=dict)
    packed: set[str] = field(default_factory=set)  # the keys of the records that came from a pack
    damaged: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Store:
    """The layout of a results folder. Creating one touches nothing."""

    root: Path

    @classmethod
    def existing(cls, root: Path) -> "Store":
        if not root.is_dir():
            raise SfgdaError(f"There is no results folder at {root}. `sfgda run` creates one; --results names another.")
        return cls(root)

    def record(self, key: str) -> Path:
        return self.root / "records" / f"{key}.json"

    def failure(self, key: str) -> Path:
        return self.root / "failures" / f"{key}.json"

    def tensors(self, name: str) -> Path:
        """A source model or an artefact."""
        return self.root / "shared" / f"{name}.safetensors"

    def checkpoint(self, name: str) -> Path:
        return self.root / "checkpoints" / f"{name}.safetensors"

    def pack(self, name: str) -> Path:
        """Records as gzipped JSON lines."""
        return self.root / "packed" / f"{name}.jsonl.gz"

    @property
    def statistics(self) -> Path:
        """What Tables VIII and IX and Figure 4 need, so that a packed set renders without data."""
        return self.root / "packed" / "statistics.json"

    def write(self, record: Record) -> None:
        write_whole(self.record(record["key"]), json.dumps(record, allow_nan=False))

    def failures(self) -> dict[str, dict[str, Any]]:
        """The last failure of each stage, by its key. An unreadable one counts as absent."""
        found = {}
        for entry in _listing(self.root / "failures", ".json"):
            try:
                found[entry.stem] = json.loads(entry.read_bytes())
            except (ValueError, FileNotFoundError):
                continue
        return found

    def read(self) -> Contents:
        contents = Contents()
        for path in _listing(self.root / "packed", ".jsonl.gz"):
            try:
                contents.records |= parse_pack(path)
            except ValueError:
                contents.damaged.append(path)
        contents.packed = set(contents.records)
        for path in _listing(self.root / "records", ".json"):
            try:
                record = parse_record(path.read_bytes(), path)
            except ValueError:
                contents.damaged.append(path)
            except FileNotFoundError:  # packed since the listing
                continue
            else:
                contents.records[record["key"]] = record
                contents.packed.discard(record["key"])
        return contents


def parse_pack(path: Path) -> dict[str, Record]:
    """Raises ValueError for a damaged pack."""
    try:
        lines = gzip.decompress(path.read_bytes()).splitlines()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError("not gzip") from error
    return {record["key"]: record for record in (parse_record(line, path) for line in lines)}


def parse_record(text: bytes, path: Path) -> Record:
    """Raises ValueError for a damaged record."""
    record: Any = json.loads(text)
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise ValueError("not a record")
    if record["format"] > FORMAT:
        raise SfgdaError(f"{path} has format {record['format']}, and this sfgda reads up to {FORMAT}. Upgrade sfgda.")
    if not Record.__required_keys__ <= record.keys() or not isinstance(record["score"], int | float):
        raise ValueError("incomplete record")
    return record  # type: ignore[return-value]


def variant_label(variant: dict[str, Value]) -> str:
    """As `--set` would take it; empty for default settings."""
    return " ".join(
        f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in sorted(variant.items())
    )


def _listing(folder: Path, suffix: str) -> Iterable[Path]:
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208  (far quicker than glob on 100,000 files)
    return (folder / name for name in sorted(names) if name.endswith(suffix) and not name.startswith("."))
