"""An LSTM over many short sequences that share their inputs and their prefixes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sfgda.methods.core.colours import Colours
from sfgda.methods.core.layers import linear
from sfgda.methods.core.operator import Operator, upload

BLOCK_ENTRIES = {"cpu": 2**16, "cuda": 2**25}  # on a CPU, a block's gates stay in the cache


def last_states(lstm: nn.LSTMCell, inputs: Tensor, sequences: np.ndarray) -> tuple[Tensor, np.ndarray]:
    """Read sequences of row numbers into `inputs`. Gives the distinct last hidden states, and each sequence's."""
    # tanh(x) = 2σ(2x) − 1, so with the candidate's weights doubled one sigmoid serves all four gates.
    doubled = inputs.new_ones(4, lstm.hidden_size).index_fill_(0, upload(np.array([2]), inputs.device), 2).flatten()
    of_inputs = linear(inputs, lstm.weight_ih * doubled[:, None], (lstm.bias_ih + lstm.bias_hh) * doubled)
    recurrent = lstm.weight_hh * doubled[:, None]
    every = np.arange(len(inputs))
    start = of_inputs.new_zeros(1, len(doubled)), inputs.new_zeros(1, lstm.hidden_size)
    hidden, cell = _Step.apply(*start, of_inputs, np.zeros_like(every), every)
    prefixes = sequences[:, 0]
    for step in sequences.T[1:]:
        longer = Colours.by(prefixes.astype(np.int64) * len(inputs) + step, inputs.device)
        chosen = longer.representatives
        hidden, cell = _Step.apply(linear(hidden, recurrent), cell, of_inputs, prefixes[chosen], step[chosen])
        prefixes = longer.of_node
    return hidden, prefixes


class _Step(torch.autograd.Function):
    """One step for pairs of a prefix and an input. The gates are not stored: the backward pass recomputes them."""

    @staticmethod
    def forward(
        context: Any, of_prefixes: Tensor, cells: Tensor, of_inputs: Tensor, prefixes: np.ndarray, inputs: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        context.rows = prefixes, inputs
        context.set_materialize_grads(False)
        arguments = of_prefixes, cells, of_inputs, upload(prefixes, cells.device), upload(inputs, cells.device)
        context.save_for_backward(*arguments)
        hidden, cell = (cells.new_empty(len(prefixes), cells.shape[1]) for _ in range(2))
        for rows, gates, _, _, new_cell, squashed in _blocks(*arguments):
            cell[rows] = new_cell
            torch.mul(gates.chunk(4, 1)[3], squashed, out=hidden[rows])
        return hidden, cell

    @staticmethod
    def backward(context: Any, of_hidden: Tensor, of_cell: Tensor | None) -> tuple[Tensor | None, ...]:
        of_prefixes, cells, of_inputs, *_ = arguments = context.saved_tensors
        of_gates, of_old = of_hidden.new_empty(len(of_hidden), of_inputs.shape[1]), torch.empty_like(of_hidden)
        for rows, gates, candidate, old_cell, _, squashed in _blocks(*arguments):
            admit, forget, _, emit = gates.chunk(4, 1)
            of_new = torch.ops.aten.tanh_backward(of_hidden[rows] * emit, squashed)
            if of_cell is not None:
                of_new += of_cell[rows]
            parts = [of_new * candidate, of_new * old_cell, (of_new * admit).mul_(2), of_hidden[rows] * squashed]
            torch.ops.aten.sigmoid_backward(torch.cat(parts, 1), gates, grad_input=of_gates[rows])
            torch.mul(of_new, forget, out=of_old[rows])
        to_prefixes, to_inputs = (
            Operator.gather(rows, len(table), cells.device).transposed
            for rows, table in zip(context.rows, (of_prefixes, of_inputs))
        )
        return to_prefixes @ of_gates, to_prefixes @ of_old, to_inputs @ of_gates, None, None


def _blocks(
    of_prefixes: Tensor, cells: Tensor, of_inputs: Tensor, prefixes: Tensor, inputs: Tensor
) -> Iterator[tuple[slice, Tensor, Tensor, Tensor, Tensor, Tensor]]:
    """Each block's rows, gates, candidate, old cell, new cell, and the new cell's tanh."""
    size = max(1, BLOCK_ENTRIES.get(cells.device.type, BLOCK_ENTRIES["cpu"]) // cells.shape[1])
    for start in range(0, len(prefixes), size):
        rows = slice(start, start + size)
        gates = of_prefixes.index_select(0, prefixes[rows]).add_(of_inputs.index_select(0, inputs[rows])).sigmoid_()
        admit, forget, half_candidate, _ = gates.chunk(4, 1)
        candidate, old_cell = (2 * half_candidate).sub_(1), cells.index_select(0, prefixes[rows])
        cell = (admit * candidate).addcmul_(forget, old_cell)
        yield rows, gates, candidate, old_cell, cell, (2 * cell).sigmoid_().mul_(2).sub_(1)
