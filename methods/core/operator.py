"""Sparse matrices that are laid out on the host and applied on the device."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor


def upload(array: np.ndarray, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """A tensor on `device`. Pinned memory lets the host go on without waiting for the GPU."""
    tensor = torch.from_numpy(np.ascontiguousarray(array)).to(dtype)
    is_small = array.nbytes <= 2**16  # CUDA sends these along with its commands, which waits for nothing either
    return (tensor if device.type == "cpu" or is_small else tensor.pin_memory()).to(device, non_blocking=True)


class Operator:
    """A matrix in compressed rows; `operator @ dense` is differentiable and repeats bit for bit.

    Without `values` every entry is 1, and entries in the same place add up. The product is an embedding bag,
    which is quicker than torch's sparse tensors at these sizes and costs nothing to set up.
    """

    def __init__(
        self,
        pointer: np.ndarray,
        columns: np.ndarray,
        width: int,
        device: torch.device,
        values: np.ndarray | Tensor | None = None,
        symmetric: bool = False,
    ) -> None:
        self.pointer, self.columns = pointer.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
        self.width, self.device, self.values, self.symmetric = width, device, values, symmetric
        self._offsets, self._indices = upload(self.pointer, device), upload(self.columns, device)
        self._weights = upload(values, device, torch.get_default_dtype()) if isinstance(values, np.ndarray) else values

    @classmethod
    def gather(cls, rows: np.ndarray, width: int, device: torch.device) -> Operator:
        """`dense[rows]`."""
        return cls(np.arange(len(rows) + 1), rows, width, device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if isinstance(self.values, Tensor) or not (dense.requires_grad and torch.is_grad_enabled()):
            return self._apply(dense)
        return _Product.apply(dense, self)

    def _apply(self, dense: Tensor) -> Tensor:
        return F.embedding_bag(
            self._indices, dense, self._offsets, mode="sum", per_sample_weights=self._weights, include_last_offset=True
        )

    @cached_property
    def transposed(self) -> Operator:
        height = len(self.pointer) - 1
        entries = np.ones(len(self.columns), np.int8) if self.values is None else self.values
        flipped = sparse.csr_array((entries, self.columns, self.pointer), shape=(height, self.width)).tocsc()
        values = None if self.values is None else flipped.data
        return Operator(flipped.indptr, flipped.indices, height, self.device, values)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: Tensor, operator: Operator) -> Tensor:
        context.operator = operator
        return operator._apply(dense.detach().contiguous())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        operator = context.operator
        return (operator if operator.symmetric else operator.transposed)._apply(gradient.contiguous()), None
