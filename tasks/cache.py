"""Prepared domains, one file each under SFGDA_DATA. Only `prepare` downloads or builds."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sfgda.tasks.archives import data_home, reading
from sfgda.tasks.domains import Domain
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import digest
from sfgda.tasks.recipes import Builder
from sfgda.tasks.settings import DataSettings

if TYPE_CHECKING:
    from sfgda.tasks.graphs import Labelled

MAX_HEADER_BYTES = 4096


def domain_path(domain: Domain, settings: DataSettings) -> Path:
    return data_home() / "domains" / f"{digest(domain.identity(settings))}.safetensors"


def is_prepared(domain: Domain, settings: DataSettings) -> bool:
    """Whether the domain's file is there and as long as its header says. Only `load` checks every byte."""
    path = domain_path(domain, settings)
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(length, MAX_HEADER_BYTES)))
        return path.stat().st_size == 8 + length + max(array["data_offsets"][1] for array in header.values())
    except (OSError, ValueError, KeyError):
        return False


def prepare(domains: Iterable[Domain], settings: DataSettings) -> dict[Domain, SfgdaError]:
    """Build the domains that are missing or damaged, and return those that failed, each with its cause."""
    missing = [domain for domain in dict.fromkeys(domains) if not is_prepared(domain, settings)]
    if not missing:
        return {}

    from sfgda.tasks.packing import write_packed
    from sfgda.tasks.progress import bars, tracked

    builder = Builder(settings)
    failures = {}
    with bars:
        for domain in tracked(missing, "Preparing domains", len(missing)):
            if is_prepared(domain, settings):  # as a twin of an earlier one, or by another process
                continue
            path = domain_path(domain, settings)
            if path.is_file():
                bars.console.out(f"{path} is damaged: rebuilding {domain.id}.", highlight=False)
            try:
                write_packed(path, builder.build(domain.recipe))
            except SfgdaError as error:
                failures[domain] = error
    return failures


def load(domain: Domain, settings: DataSettings) -> Labelled:
    """A prepared domain. A damaged file is removed, so that the next `prepare` builds it again."""
    from sfgda.tasks.packing import read_packed

    path = domain_path(domain, settings)
    if not path.is_file():
        raise SfgdaError(f"{domain.id} is not prepared in {data_home()}. Run `sfgda data` with the same grid first.")
    with reading(path):
        data = read_packed(path)
    if data is None:
        with suppress(OSError):  # the cache may be read-only here
            path.unlink()
        raise SfgdaError(f"{path}, which holds {domain.id}, is damaged. `sfgda data` or `sfgda run` rebuilds it.")
    return data
