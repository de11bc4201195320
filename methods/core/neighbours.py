"""Nearest neighbours, searched in blocks so that no n × n matrix is held."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods.core.layers import linear

BLOCK_ENTRIES = {"cpu": 2**21, "cuda": 2**26}
LEAST_ROWS = 256  # with fewer, the time goes on reading a large bank again for each block


@torch.no_grad()
def nearest(queries: Tensor, bank: Tensor, k: int, own_rows: Tensor) -> Tensor:
    """The k rows of `bank` with the largest inner product, for each query. Its own row is excluded by id, since
    duplicate graphs tie with it; k is cut to the rows that there are."""
    block = max(LEAST_ROWS, BLOCK_ENTRIES.get(bank.device.type, BLOCK_ENTRIES["cpu"]) // len(bank))
    found = [
        linear(part, bank).scatter_(1, own[:, None], -torch.inf).topk(min(k, len(bank) - 1)).indices
        for part, own in zip(queries.split(block), own_rows.split(block))
    ]
    return torch.cat(found)


def cosine_neighbours(embeddings: Tensor, k: int) -> Tensor:
    unit = F.normalize(embeddings)
    return nearest(unit, unit, k, torch.arange(len(unit), device=unit.device))
