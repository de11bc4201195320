"""A release: source models as safetensors files, and a JSON card. It holds no graph, and loading it runs no code."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Value
from sfgda.benchmark.tensors import Damaged, Stored
from sfgda.methods.core.settings import within
from sfgda.tasks.classes import ClassName
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import digest, write_whole
from sfgda.tasks.vocabulary import Vocabulary

FORMAT = 1
CARD = "card.json"


@dataclass(frozen=True)
class Part:
    """A source model, or something else derived from the source that a method needs."""

    role: dict[str, Any]  # what a method asks for it by
    about: str
    stored: Stored

    @property
    def file(self) -> str:
        """Named by content, so that a new release never overwrites the files of the card that it replaces."""
        return f"{self.role['name']}-{self.stored.info['hash']}.safetensors"


def role_of(stage: Stage) -> dict[str, Any]:
    role: dict[str, Any] = {"kind": stage.kind, "name": stage.name, "member": stage.member}
    if stage.kind == "artefact":
        role |= {"settings": within("artefact", stage.settings), "from_models": [n.name for n in stage.inputs]}
    return role


@dataclass(frozen=True)
class Release:
    classes: list[ClassName]
    class_counts: list[int]  # at the source
    label_column: str
    metric: str  # of the validation scores
    profile: str
    seed: int
    settings: dict[str, Value]  # those that the parts were made with
    vocabulary: Vocabulary
    parts: list[Part] = field(repr=False)
    adapted_by: list[str] = field(default_factory=list)  # the methods that have changed a model since

    def part_for(self, stage: Stage) -> Part | None:
        return next((part for part in self.parts if part.role == role_of(stage)), None)

    def write(self, folder: Path) -> None:
        """The card goes last, so the folder holds the old release or the new one at every moment."""
        old: list[str] = []
        with suppress(SfgdaError, LookupError, TypeError):
            old = [_file(entry) for entry in _card(folder)["parts"]]
        for part in self.parts:
            part.stored.write(folder / part.file)
        parts = [{"role": part.role, "about": part.about, "file": part.file, **part.stored.info} for part in self.parts]
        card = {"format": FORMAT, "sfgda": version("sfgda")}
        card |= {item.name: getattr(self, item.name) for item in fields(self) if item.name != "vocabulary"}
        card |= {"parts": parts, "vocabulary": asdict(self.vocabulary)}
        write_whole(folder / CARD, json.dumps(card | {"checksum": digest(card)}, indent=1, ensure_ascii=False) + "\n")
        for name in set(old) - {part.file for part in self.parts}:
            (folder / name).unlink(missing_ok=True)

    @classmethod
    def read(cls, folder: Path) -> Release:
        card = _card(folder)
        if card.pop("checksum", None) != digest(card):
            raise _damaged(folder, f"{CARD} does not match its checksum")
        try:
            parts = [Part(entry["role"], entry["about"], _stored(folder, entry)) for entry in card["parts"]]
            card.update(parts=parts, vocabulary=Vocabulary.from_json(card["vocabulary"]))
            return cls(**{item.name: card[item.name] for item in fields(cls)})
        except (LookupError, TypeError):
            raise _damaged(folder, f"{CARD} is incomplete") from None


def require_writable(folder: Path, for_release: bool = False) -> None:
    """Find out before the work, not after it."""
    try:
        TemporaryFile(dir=next(place for place in (folder, *folder.parents) if place.exists())).close()
    except OSError as error:
        raise SfgdaError(f"Cannot write in {folder}: {error.strerror}.") from error
    if for_release and (folder / CARD).exists() and b'"sfgda"' not in (folder / CARD).read_bytes():
        raise SfgdaError(f"{folder / CARD} is not a release's card, and would be replaced. Choose another folder.")


def _card(folder: Path) -> dict[str, Any]:
    if not (folder / CARD).is_file():
        raise SfgdaError(f"There is no release at {folder}: it must be a folder with a {CARD}, from `sfgda train`.")
    try:
        card = json.loads((folder / CARD).read_bytes())
        newer = card["format"] > FORMAT
    except (ValueError, LookupError, TypeError):
        raise _damaged(folder, f"{CARD} cannot be read") from None
    if newer:
        raise SfgdaError(
            f"The release at {folder} has the newer format {card['format']}, and this sfgda reads up to {FORMAT}. "
            "Upgrade sfgda."
        )
    return card


def _file(entry: dict[str, Any]) -> str:
    if not re.fullmatch(r"[\w-]+\.safetensors", entry["file"]):  # and so within the folder
        raise LookupError(entry["file"])
    return entry["file"]


def _stored(folder: Path, entry: dict[str, Any]) -> Stored:
    name = _file(entry)
    if not (folder / name).is_file():
        raise _damaged(folder, f"{name} is missing")
    with suppress(Damaged):
        stored = Stored.read(folder / name)
        if stored.info.items() <= entry.items():
            return stored
    raise _damaged(folder, f"{name} does not match its checksum")


def _damaged(folder: Path, how: str) -> SfgdaError:
    return SfgdaError(f"The release at {folder} is damaged: {how}. Copy it again from where it was trained.")
