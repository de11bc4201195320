"""AaD: Yang et al., "Attracting and Dispersing: A Simple Approach for Source-free Domain Adaptation", NeurIPS 2022.

K and β are the authors' for Office-31. With VisDA's β = 5 the repulsion falls below the attraction after 7% of the
steps, too few in a short run, and two-class development tasks collapse to one class.
Departures: the protocol's optimiser and epochs, and the repulsion, a sum over the batch, is scaled to a batch of 64.
"""

from collections.abc import Iterator

from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, method, setting
from sfgda.methods.core.banks import Banks
from sfgda.methods.core.clustering import attract_and_disperse, decayed


@method("aad", title="AaD", paper="Yang et al., NeurIPS 2022")
class AaD(Method):
    k: int = setting(3, "Neighbours, by cosine", low=1)
    beta: float = setting(1, "The repulsion decays as (1 + 10 × progress)^-β", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        banks = Banks(run.source_predictions[0])

        def loss(batch: Batch) -> Tensor:
            z, logits = run.model.outputs(batch)
            p = logits.softmax(1)
            banks.store(batch.index, z, p)
            return attract_and_disperse(p, batch.index, banks, self.k, decayed(run.progress, self.beta))

        return run.fine_tune(loss)
