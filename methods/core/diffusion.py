"""Variance-preserving diffusion of adjacency matrices, written as ±1: learning the score, and reconstructing by it."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from sfgda.methods.core.blocks import Blocks, Stack
from sfgda.methods.core.loader import Loader
from sfgda.methods.core.operator import upload
from sfgda.methods.core.pgsn import PGSN
from sfgda.methods.core.steps import adam
from sfgda.methods.core.streams import Streams
from sfgda.tasks.graphs import Graphs

BETA_MIN, BETA_MAX = 0.1, 20.0
EARLIEST = 1e-5
WARM_UP = 1 / 30  # of the steps


@dataclass(frozen=True)
class Preset:
    width: int
    layers: int
    steps: int
    batch: int
    rate: float
    reverse_steps: int


def marginal(time: Tensor) -> tuple[Tensor, Tensor]:
    """m and σ: at this time, A has become mA + σε."""
    log_mean = -time * BETA_MIN / 2 - time.square() * (BETA_MAX - BETA_MIN) / 4
    return log_mean.exp(), (-(2 * log_mean).expm1()).sqrt()


def predicted_noise(network: nn.Module, stack: Stack, noisy: Tensor, time: Tensor) -> Tensor:
    """ε̂, through the expected value of a ±1 entry. Bayes' rule gives what the pair's own value says, and the network
    adds what the rest of its block says. A small network that must learn both deletes a tenth of all edges."""
    mean, spread = (values[stack.owners] for values in marginal(time))
    expected = torch.tanh(mean * noisy / spread.square() + network(stack, noisy, time))
    return (noisy - mean * expected) / spread


def learn_score(graphs: Loader, preset: Preset, streams: Streams) -> PGSN:
    """The moving average of a network trained to predict the noise. It sees neither features nor labels."""
    blocks, rng = graphs.derived(Blocks.of), streams.numpy("score order")
    with streams.initialising("score init"):
        network = PGSN(preset.width, preset.layers).to(graphs.device)
    average, parameters, usable = copy.deepcopy(network), list(network.parameters()), blocks.with_pairs
    optimiser, follow = adam(parameters, preset.rate, 0), list(average.parameters())
    streams.seed_torch("score noise")
    for step in range(1, preset.steps + 1 if len(usable) else 0):
        ids = rng.choice(usable, preset.batch, replace=len(usable) < preset.batch)
        pairs = (blocks.pair_ptr[ids + 1] - blocks.pair_ptr[ids]).sum()
        optimiser.zero_grad()
        for stack in blocks.stacks(ids, graphs.device):
            time, noise = (
                torch.empty(stack.count, device=graphs.device).uniform_(EARLIEST, 1),
                torch.randn_like(stack.signs),
            )
            mean, spread = marginal(time[stack.owners])
            error = predicted_noise(network, stack, mean * stack.signs + spread * noise, time) - noise
            (error.square().sum() / pairs).backward()
        nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
        optimiser.param_groups[0]["lr"] = preset.rate * min(step / (WARM_UP * preset.steps), 1)
        optimiser.step()
        get_ema_multi_avg_fn(min(0.9999, (1 + step) / (10 + step)))(follow, parameters, step)
    return average.eval()


@torch.no_grad()
def reconstruct(target: Loader, network: nn.Module, start: float, steps: int, streams: Streams) -> Loader:
    """The graphs noised to time `start` and brought back by Euler-Maruyama steps, with their own node features."""
    blocks, graphs, stride = target.derived(Blocks.of), target.graphs, start / steps
    times = start - stride * torch.arange(steps)
    means, spreads = (values.tolist() for values in marginal(times))
    streams.seed_torch("reconstruction")
    joined = torch.empty(len(blocks.joined), dtype=torch.bool, device=target.device)
    for stack in blocks.stacks(blocks.with_pairs, target.device):
        a = means[0] * stack.signs + spreads[0] * torch.randn_like(stack.signs)
        for step, (time, spread) in enumerate(zip(times.tolist(), spreads) if start else ()):
            rate = (BETA_MIN + (BETA_MAX - BETA_MIN) * time) * stride
            score = -predicted_noise(network, stack, a, a.new_full((stack.count,), time)) / spread
            a = a + rate * (a / 2 + score)
            if step < steps - 1:
                a += math.sqrt(rate) * torch.randn_like(a)
        joined.index_copy_(0, upload(stack.pairs, target.device), a > 0)
    edges = blocks.edges(joined.cpu().numpy()).astype(np.int32)
    return Loader(Graphs.from_edges(graphs.features[: target.blank], edges, graphs.sizes, graphs.codes), target.device)
