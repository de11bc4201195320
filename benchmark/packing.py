"""`sfgda pack`: records in a form that is small enough to commit or mail."""

import gzip
import io
import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from sfgda.benchmark.reporting.api import statistics_snapshot
from sfgda.benchmark.store import DEFAULT_RESULTS, Record, Store, Value, parse_pack
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import digest, write_whole


@dataclass(frozen=True)
class Packed:
    records: int
    files: list[Path]
    notes: list[str]


def pack(results: Path | str = DEFAULT_RESULTS, out: Path | str | None = None) -> Packed:
    """Merge the records into one pack per profile and seed, in place or, leaving the folder alone, in `out`."""
    source = Store.existing(Path(results))
    target = source if out is None else Store(Path(out))
    if out is not None and target.root.resolve() == source.root.resolve():
        raise SfgdaError("--out names the results folder itself. Leave it out to pack in place.")
    earlier = _packs(target)
    records = {key: record for path in earlier for key, record in read_pack(path).items()}
    contents = source.read()
    if not contents.records:
        raise SfgdaError(f"{source.root} holds no records.")
    notes = [f"{path} is damaged, and is left out." for path in contents.damaged]
    public = {key: _without_paths(record) for key, record in contents.records.items()}
    if out is None and (private := [key for key in public if public[key] != contents.records[key]]):
        notes.append(f"Left loose, since a setting names a local path: {len(private):,}. --out packs them without it.")
        for key in private:
            del public[key]
    files = _write(target, records | public)
    _write_statistics(source, target)
    for path in set(earlier) - set(files):  # packs under other names, whose records are now in these
        path.unlink()
    for key in public.keys() - contents.packed if out is None else ():
        with suppress(FileNotFoundError):
            if json.loads(source.record(key).read_bytes()) == public[key]:  # a job may have redone it meanwhile
                source.record(key).unlink()
    return Packed(len(records | public), [*files, target.statistics], notes)


def pack_path(store: Store, profile: str, seed: int) -> Path:
    return store.pack(f"{profile}-seed{seed}")


def read_pack(path: Path) -> dict[str, Record]:
    try:
        return parse_pack(path)
    except ValueError:
        raise SfgdaError(f"{path} is damaged. Restore it, or move it away.") from None


def _packs(store: Store) -> list[Path]:
    pattern = store.pack("[!.]*")
    return sorted(pattern.parent.glob(pattern.name))


def _write(store: Store, records: dict[str, Record]) -> list[Path]:
    by_path: dict[Path, dict[str, Record]] = defaultdict(dict)
    # A method's records lie together, since gzip finds repeats only nearby.
    for record in sorted(records.values(), key=lambda record: (record["method"], record["task"], record["key"])):
        by_path[pack_path(store, record["profile"], record["seed"])][record["key"]] = record
    for path, held in by_path.items():
        if path.exists() and read_pack(path) == held:
            continue
        buffer = io.BytesIO()
        with gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0) as file:
            file.write("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in held.values()).encode())
        write_whole(path, buffer.getvalue())
        if read_pack(path) != held:
            raise SfgdaError(f"{path} does not hold what was written to it. No loose record was removed.")
    return sorted(by_path)


def _write_statistics(source: Store, target: Store) -> None:
    snapshots = []
    for store in (target, source):
        with suppress(FileNotFoundError, ValueError):  # a damaged one is written anew
            snapshots.append(json.loads(store.statistics.read_bytes()))
    merged: dict[str, dict[str, Any]] = defaultdict(dict)
    for snapshot in (*snapshots, statistics_snapshot()):
        for name, by_dataset in snapshot.items():
            merged[name] |= by_dataset
    ordered = {name: dict(sorted(merged[name].items())) for name in sorted(merged)}
    write_whole(target.statistics, json.dumps(ordered) + "\n")


def _without_paths(record: Record) -> Record:
    """Only a plug-in's setting can hold a path. Its file name stays, and a hash keeps variants apart."""

    def public(settings: dict[str, Value]) -> dict[str, Value]:
        return settings | {
            key: f"{PurePath(value).name}@{digest(value)[:8]}"
            for key, value in settings.items()
            if isinstance(value, str) and value.startswith(("/", "~/"))
        }

    return {**record, "settings": public(record["settings"]), "variant": public(record["variant"])}
