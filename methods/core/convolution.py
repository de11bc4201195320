"""A linear map and an aggregation, which commute, in whichever order is cheaper."""

from torch import Tensor, nn

from sfgda.methods.core.batch import Hop
from sfgda.methods.core.layers import linear


class Convolution(nn.Linear):
    def forward(self, h: Tensor, hop: Hop) -> Tensor:  # type: ignore[override]
        if hop.before.is_plain or self.in_features < self.out_features // 4:
            return linear(hop.operator @ h, self.weight, self.bias)
        mapped = hop.operator @ linear(h, self.weight)  # there are fewer colours before a hop than after it
        return mapped if self.bias is None else mapped + self.bias
