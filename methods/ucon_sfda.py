"""UCon-SFDA: Xu et al., "Revisiting Source-Free Domain Adaptation: a New Perspective via Uncertainty Control",
ICLR 2025.

AaD, with dispersion control over one view, and partial labels for the graphs that have ever been uncertain.
The partial labels have the authors' settings for VisDA, since two candidates say nothing where there are two classes.
K and β are theirs for Office-31, for the reason given in aad.py.
Departures: the protocol's optimiser and epochs, a view that drops edges and masks nodes, a repulsion scaled to their
batch of 64, and the last epoch in place of the best.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, method, setting
from sfgda.methods.core.banks import Banks
from sfgda.methods.core.clustering import attract_and_disperse, decayed, view_loss
from sfgda.methods.core.information import cross_entropy, smoothed
from sfgda.methods.core.losses import masked_mean


class PartialLabels:
    """Each graph's candidate classes, and whether it has been uncertain. Both only grow."""

    def __init__(self, p: Tensor, top: int, tau: float) -> None:
        self.top, self.tau = top, tau
        self.candidates, self.uncertain = torch.zeros_like(p), p.new_zeros(len(p), dtype=torch.bool)
        self.observe(torch.arange(len(p), device=p.device), p)

    def observe(self, rows: Tensor, p: Tensor) -> None:
        ranked, classes = p.detach().sort(dim=1, descending=True, stable=True)
        self.candidates.index_copy_(0, rows, self.candidates[rows].scatter_(1, classes[:, : self.top], 1))
        self.uncertain.index_copy_(0, rows, self.uncertain[rows] | (ranked[:, 0] < self.tau * ranked[:, 1]))

    def targets(self, rows: Tensor) -> Tensor:
        return F.normalize(smoothed(self.candidates[rows]), p=1)

    def loss(self, rows: Tensor, p: Tensor) -> Tensor:
        return masked_mean(cross_entropy(self.targets(rows), p), self.uncertain[rows])


@method("ucon_sfda", title="UCon-SFDA", paper="Xu et al., ICLR 2025")
class UConSFDA(Method):
    k: int = setting(3, "Neighbours, by cosine", low=1)
    beta: float = setting(1, "The repulsion decays as (1 + 10 × progress)^-β", low=0)
    lambda_dc: float = setting(1, "Weight of dispersion control", low=0)
    lambda_pl: float = setting(0.01, "Weight of the partial-label loss", low=0)
    top: int = setting(1, "Classes that join a graph's candidates at each visit", low=1)
    tau: float = setting(1.1, "A graph is uncertain once its two top probabilities have a lower ratio", low=1)
    augmentation: float = setting(0.1, "Share of edges dropped and of nodes masked", low=0, high=0.9)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model, source, rng = run.model, run.source_predictions[0], run.streams.numpy("augmentation")
        banks, partial = Banks(source), PartialLabels(source.probabilities, self.top, self.tau)

        def loss(batch: Batch) -> Tensor:
            z, logits = model.outputs(batch)
            p, rows = logits.softmax(1), batch.index
            banks.store(rows, z, p)
            partial.observe(rows, p)
            clustering = attract_and_disperse(p, rows, banks, self.k, decayed(run.progress, self.beta))
            dispersion = view_loss(model, batch, p, rng, self.augmentation)
            return clustering + self.lambda_dc * dispersion + self.lambda_pl * partial.loss(rows, p)

        return run.fine_tune(loss)
