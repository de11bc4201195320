"""The position-enhanced graph score network, PGSN (Huang et al., ICDM 2022), which gives each pair of nodes a value."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sfgda.methods.core.blocks import LARGEST, Stack
from sfgda.methods.core.layers import Linear, linear

WALK_STEPS = 16
HEADS = 8
DROPOUT = 0.1


class PGSN(nn.Module):
    """Pair features are symmetric throughout, so each pair is computed once and the output needs no symmetrising."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.width = width
        self.of_time = nn.Sequential(
            nn.Linear(width, 4 * width),
            nn.SiLU(),
            nn.Linear(4 * width, 4 * width),
            nn.SiLU(),
            nn.Linear(4 * width, 2 * width),
        )
        self.of_nodes = Linear(LARGEST + WALK_STEPS, width)
        self.of_pairs = Linear(1 + WALK_STEPS + 1, width, bias=False)
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.of_initial, self.of_final = Linear(width, width // 2), Linear(width, width // 2, bias=False)
        self.output = nn.Sequential(nn.SiLU(), Linear(width // 2, width // 2), nn.SiLU())
        self.evidence = Linear(width // 2, 1)
        nn.init.zeros_(self.evidence.weight)
        nn.init.zeros_(self.evidence.bias)

    def forward(self, stack: Stack, noisy: Tensor, time: Tensor) -> Tensor:
        """From a value per pair and a time per block."""
        nodes, pairs, attended = structure(stack, noisy)
        for_nodes, for_pairs = (
            self.of_time(sinusoid(999 * time, self.width)).repeat_interleave(stack.size, 0).chunk(2, 1)
        )
        h = self.of_nodes(nodes) + for_nodes
        e = initial = (stack.ends @ (for_pairs / 2)).add_(self.of_pairs(pairs))
        for layer in self.layers:
            h, e = layer(stack, h, e, attended)
        return self.evidence(self.output(self.of_initial(initial) + self.of_final(e)))[:, 0]


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projections = Linear(width, 3 * width)
        self.key_gates, self.value_gates = Linear(width, width, bias=False), Linear(width, width, bias=False)
        self.feed_forward = nn.Sequential(Linear(width, 2 * width), nn.SiLU(), Linear(2 * width, width))
        self.norms = nn.ModuleList(nn.GroupNorm(min(width // 4, 32), width) for _ in range(2))
        self.to_pairs = nn.Linear(width, width)
        # Summing and repeating a head's few channels is far quicker as a product with this matrix.
        self.heads: Tensor
        self.register_buffer("heads", torch.eye(HEADS).repeat_interleave(width // HEADS, 1), persistent=False)

    def forward(self, stack: Stack, h: Tensor, e: Tensor, attended: Tensor) -> tuple[Tensor, Tensor]:
        h = self.norms[0](h + self._attend(stack, h, e, attended))
        h = self.norms[1](h + self.feed_forward(h))
        halves = linear(h, self.to_pairs.weight, self.to_pairs.bias / 2)  # Linear(h_u + h_v), node by node
        return h, (e + F.silu(stack.ends @ halves)).mul_(0.5**0.5)

    def _attend(self, stack: Stack, h: Tensor, e: Tensor, attended: Tensor) -> Tensor:
        """Tensors are blocks × senders × receivers × channels, so that every sum runs over an outer dimension."""
        query, key, value = self.projections(h).view(stack.count, stack.size, 1, -1).chunk(3, 3)
        products = stack.matrices(self.key_gates(e)) * key * query.transpose(1, 2)
        scores = products @ (self.heads.T / math.sqrt(h.shape[1] // HEADS))
        weights = torch.add(scores, attended - 1, alpha=1e4).softmax(1)
        # A node that attends to nothing gets nothing.
        kept = attended * (torch.rand_like(weights) >= DROPOUT) / (1 - DROPOUT) if self.training else attended
        return (stack.matrices(self.value_gates(e)) * value * ((weights * kept) @ self.heads)).sum(1).flatten(0, 1)


@torch.no_grad()
def structure(stack: Stack, noisy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The inputs of nodes and of pairs, and ones in the matrices where a pair is attended to."""
    soft = stack.matrices((noisy[:, None] + 1) / 2)[..., 0]  # from 0 for no edge to 1 for an edge
    adjacency = (soft > 0.5).to(soft.dtype)
    walk = power = adjacency / adjacency.sum(2, keepdim=True).clamp(min=1)
    returns, reached = [], torch.zeros_like(walk)
    for _ in range(WALK_STEPS):
        power = power @ walk
        returns.append(power.diagonal(dim1=1, dim2=2))
        reached += power.sign()
    degrees = soft.clamp(min=0).sum(2).clamp(max=LARGEST - 1)
    nodes = torch.cat([_one_hot(degrees.flatten(), LARGEST), torch.stack(returns, 2).flatten(0, 1)], 1)
    vanishing = WALK_STEPS - reached.flatten().index_select(0, stack.places)
    pairs = torch.cat([noisy[:, None], _one_hot(vanishing, WALK_STEPS + 1)], 1)
    return nodes, pairs, (soft > 0).to(soft.dtype)[..., None]


def sinusoid(steps: Tensor, width: int) -> Tensor:
    angles = steps[:, None] * torch.logspace(0, -4, width // 2, device=steps.device)
    return torch.cat([angles.sin(), angles.cos()], 1)


def _one_hot(values: Tensor, classes: int) -> Tensor:
    return torch.eye(classes, device=values.device).index_select(0, values.long())
