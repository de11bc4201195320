"""Tensors on disk, as safetensors with a checksum: loading runs no code, and damage shows."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.files import write_whole


class Damaged(SfgdaError):
    """A file that does not hold what was written to it."""


@dataclass(frozen=True)
class Stored:
    """A source model or an artefact."""

    tensors: dict[str, Tensor]  # on the CPU
    info: dict[str, Any]  # JSON

    @classmethod
    def of(cls, tensors: dict[str, Tensor], **info: Any) -> "Stored":
        copies = {
            name: t.detach().to("cpu", memory_format=torch.contiguous_format, copy=True) for name, t in tensors.items()
        }
        return cls(copies, info | {"hash": _hash(copies)})

    @classmethod
    def read(cls, path: Path) -> "Stored":
        try:
            with safe_open(path, "pt") as file:
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
                info = json.loads(file.metadata()["info"])
            if info["hash"] == _hash(tensors):
                return cls(tensors, info)
        except (SafetensorError, ValueError, KeyError, TypeError):
            pass
        raise Damaged(f"{path} is damaged.")

    def write(self, path: Path) -> None:
        write_whole(path, save(self.tensors, {"info": json.dumps(self.info)}))


@dataclass(frozen=True)
class FileCheckpoint:
    path: Path
    seconds: float = 60

    def load(self) -> dict[str, Tensor] | None:
        try:
            return Stored.read(self.path).tensors
        except (FileNotFoundError, Damaged):
            return None

    def save(self, state: dict[str, Tensor]) -> None:
        Stored.of(state).write(self.path)


def _hash(tensors: dict[str, Tensor]) -> str:
    hashed = hashlib.sha256()
    for name in sorted(tensors):
        hashed.update(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode())
        hashed.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return hashed.hexdigest()[:16]
