"""The source models that Matcha can adapt."""

from torch import Tensor, nn, tensordot

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.encoder import Encoder


class HopEncoder(Encoder):
    """An encoder in which `hop_weights` decide how much each hop counts. By default z = Σ γ_k H_k."""

    hop_weights: nn.Parameter
    mixes_fixed_states = True  # if not, the hop weights act within the layers, and only `embed` is called

    def states(self, batch: Batch) -> Tensor:
        """H_0 … H_K, as hops × rows × width. They must not depend on the hop weights."""
        raise NotImplementedError

    def gamma(self) -> Tensor:
        """The coefficient of each state."""
        return self.hop_weights

    def embed(self, batch: Batch) -> Tensor:
        return tensordot(self.gamma(), self.states(batch), 1)
