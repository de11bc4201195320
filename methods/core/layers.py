"""Dense layers, equal to torch's own to rounding, and tuned for rows that stand for several nodes."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sfgda.methods.core.colours import Colours

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_ONEDNN_PAYS_FROM = 8_000_000  # multiply-adds
_IMAGES = 16  # with fewer, torch keeps a one-thread convolution away from oneDNN


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` for a matrix of rows.

    MKL leaves AVX-512 unused on AMD processors, and oneDNN is twice as quick there. torch's way to oneDNN is a
    1 × 1 convolution. It compiles a kernel for each shape, so the rows are padded to one of eight sizes per doubling.
    """
    rows = len(x)
    if not (_HAS_ONEDNN and x.is_cpu and x.dtype == torch.float32 and rows * weight.numel() >= _ONEDNN_PAYS_FROM):
        return F.linear(x, weight, bias)
    padding = -rows % max(2 * _IMAGES, 1 << max(rows.bit_length() - 4, 0))
    if padding:
        x = torch.cat([x, x.new_zeros(padding, x.shape[1])])
    images = x.reshape(_IMAGES, -1, 1, x.shape[1]).permute(0, 3, 1, 2)
    product = F.conv2d(images, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(len(x), -1)
    return product.split([rows, padding])[0] if padding else product


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Norm(nn.BatchNorm1d):
    """Batch norm over the nodes that the rows stand for. Fewer than two nodes get the running statistics."""

    running_mean: Tensor
    running_var: Tensor
    momentum: float

    def forward(self, x: Tensor, colours: Colours | None = None) -> Tensor:
        nodes = len(x) if colours is None else len(colours.of_node)
        on_batch = self.training and nodes > 1
        if not on_batch or colours is None or colours.is_plain:
            statistics = self.running_mean, self.running_var
            return F.batch_norm(x, *statistics, self.weight, self.bias, on_batch, self.momentum, self.eps)
        with torch.no_grad():
            mean = colours.shares @ x
            centred = x - mean
            variance = colours.shares @ centred.square()
            # Through .data, as torch's own update is: an earlier pass may have saved these for a backward pass.
            self.running_mean.data.lerp_(mean, self.momentum)
            self.running_var.data.lerp_(variance * (nodes / (nodes - 1)), self.momentum)
        return _WeightedNorm.apply(x, self.weight, self.bias, centred, (variance + self.eps).rsqrt(), colours.shares)


class _WeightedNorm(torch.autograd.Function):
    """Batch norm's gradient in closed form, where a row's gradient is already the sum over its nodes."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, centred: Tensor, inverse_std: Tensor, shares: Tensor
    ) -> Tensor:
        scale = weight * inverse_std
        context.save_for_backward(centred, inverse_std, scale, shares)
        return torch.addcmul(bias, centred, scale)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        centred, inverse_std, scale, shares = context.saved_tensors
        of_bias = gradient.sum(0)
        of_weight = (gradient * centred).sum(0) * inverse_std
        through_statistics = torch.addcmul(of_bias, centred, of_weight * inverse_std)
        of_x = torch.addcmul(gradient, through_statistics, shares[:, None], value=-1).mul_(scale)
        return of_x, of_weight, of_bias, None, None, None
