"""Random streams that depend on the seed, a name and the committee member, and on nothing else."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch


@dataclass(frozen=True)
class Streams:
    seed: int
    member: int = 0

    def numpy(self, name: str, epoch: int = 0) -> np.random.Generator:
        """A new generator, at the start of the named stream."""
        return np.random.default_rng([self.seed, zlib.crc32(name.encode()), self.member, epoch])

    def seed_torch(self, name: str, epoch: int = 0) -> None:
        """Point torch's global generators, which dropout uses, at the named stream."""
        torch.manual_seed(self._integer(name, epoch))

    @contextmanager
    def initialising(self, name: str = "init") -> Iterator[None]:
        """Modules built in here, on the CPU, get the same weights whatever ran before and wherever they move."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self._integer(name, 0))
            yield

    def _integer(self, name: str, epoch: int) -> int:
        return int(self.numpy(name, epoch).integers(2**63))
