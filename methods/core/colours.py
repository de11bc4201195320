"""Groups of nodes that are bound to have the same embedding, so that a layer computes each group once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sfgda.methods.core.operator import Operator, upload

# With more distinct nodes than this, the bookkeeping costs more than sharing saves.
WORTH_SHARING = 0.8


def scramble(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """A fixed 64-bit hash of integers (SplitMix64's finaliser), the same on every machine."""
    mixed = values.astype(np.uint64) + np.uint64((0x9E3779B97F4A7C15 * (salt + 1)) % 2**64)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def refined(own: np.ndarray, members: np.ndarray, pointer: np.ndarray) -> np.ndarray:
    """One Weisfeiler-Lehman step: a hash of each `own` value and the multiset of its run of `members`."""
    totals = np.zeros(len(members) + 1, np.uint64)
    np.cumsum(scramble(members), out=totals[1:])
    return scramble(own, salt=1) + np.diff(totals[pointer])


@dataclass(frozen=True, eq=False)
class Colours:
    """A layer's tensors have one row per colour. In the plain case every node is its own colour."""

    of_node: np.ndarray
    representatives: np.ndarray  # one node of each colour
    device: torch.device

    @classmethod
    def plain(cls, nodes: int, device: torch.device) -> Colours:
        every = np.arange(nodes, dtype=np.int32)
        return cls(every, every, device)

    @classmethod
    def by(cls, keys: np.ndarray, device: torch.device) -> Colours:
        """One colour per distinct key. Twice as quick as np.unique, which must sort stably to name representatives."""
        if device.type != "cpu":  # a GPU waits for the host and for launches, and sharing adds to both
            return cls.plain(len(keys), device)
        order = keys.argsort()
        in_order = keys[order]
        is_new = np.ones(len(keys), bool)
        is_new[1:] = in_order[1:] != in_order[:-1]
        if np.count_nonzero(is_new) > WORTH_SHARING * len(keys):
            return cls.plain(len(keys), device)
        of_node = np.empty(len(keys), np.int32)
        of_node[order] = is_new.cumsum(dtype=np.int32) - 1
        return cls(of_node, order[is_new], device)

    def __len__(self) -> int:
        return len(self.representatives)

    @property
    def is_plain(self) -> bool:
        return self.of_node is self.representatives

    @cached_property
    def shares(self) -> Tensor:
        """The share of the nodes that has each colour."""
        return upload(np.bincount(self.of_node) / len(self.of_node), self.device, torch.get_default_dtype())

    def spread(self, rows: Tensor, finer: Colours) -> Tensor:
        """`rows`, one per colour, repeated for the colours of a finer grouping."""
        if self.is_plain:
            return rows
        return Operator.gather(self.of_node[finer.representatives], len(self), self.device) @ rows
