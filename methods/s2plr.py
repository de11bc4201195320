"""S²PLR: Safe-Subspace Pseudo-Label Refinement (Wang, Liu, Gao and Yin). Numbers are the paper's equations.

The paper leaves q_u, k_nn, τ_g, the warm-up, the augmentation rates and the three λ open; see docs/methods.md.
Two rearrangements of Algorithm 1 change no value. The committee is frozen, so lines 6 to 8 are done once. The
structure encoder learns from Eq. 14 alone, so its side of the loop is an artefact that all sources of a target share.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, Shape, artefact, method, setting
from sfgda.methods.core.augment import augment
from sfgda.methods.core.loader import evaluate
from sfgda.methods.core.losses import masked_mean
from sfgda.methods.core.neighbours import cosine_neighbours
from sfgda.methods.core.settings import limited_epochs
from sfgda.methods.core.steps import descend
from sfgda.methods.encoders.gin import GIN


@dataclass(frozen=True)
class Votes:
    consensus: Tensor
    label: Tensor
    confidence: Tensor
    variance: Tensor

    @classmethod
    def of(cls, experts: Tensor) -> "Votes":
        """From probabilities, experts × graphs × classes."""
        consensus = experts.mean(0)  # (10)
        confidence, label = consensus.max(1)
        return cls(consensus, label, confidence, (experts - consensus).square().sum(2).mean(0))  # (11)

    def candidates(self, zeta: float, q_u: float) -> Tensor:
        """Eq. 12. A single expert has no variance, so only its confidence counts."""
        return (self.confidence >= zeta) & (self.variance <= self.variance.quantile(q_u / 100))


def contrastive_loss(first: Tensor, second: Tensor, tau: float) -> Tensor:
    """Eq. 13 and 14, on the embeddings of two views."""
    z = F.normalize(torch.cat([first, second]))
    similarity = (z @ z.T / tau).fill_diagonal_(-torch.inf)
    return F.cross_entropy(similarity, torch.arange(len(z), device=z.device).roll(len(first)))


def consistency(label: Tensor, candidate: Tensor, neighbours: Tensor) -> Tensor:
    """Eq. 15, in double precision, where 7 of 10 neighbours do reach a threshold of 0.7."""
    agreeing = candidate[neighbours] & (label[neighbours] == label[:, None])
    return agreeing.sum(1, dtype=torch.float64) / max(neighbours.shape[1], 1)


def hard_loss(log_p: Tensor, label: Tensor, safe: Tensor) -> Tensor:
    """Eq. 19."""
    return masked_mean(F.nll_loss(log_p, label, reduction="none"), safe)


def soft_loss(log_p: Tensor, consensus: Tensor, uncertain: Tensor, lambda_kl: float) -> Tensor:
    """Eq. 18."""
    entropy = -(log_p.exp() * log_p).sum(1)
    drift = F.kl_div(log_p, consensus, reduction="none").sum(1)
    return masked_mean(entropy + lambda_kl * drift, uncertain)


@artefact("structure", side="target", about="neighbour lists", uses=("model", "adapt"), when="learn_structure")
def structure(
    run: Run, *, k_nn: int, tau_g: float, lambda_struct: float, warm_up: int, warm_up_steps: int, augmentation: float
) -> dict[str, Tensor]:
    """Train the structure encoder g_ψ, and keep the neighbours that it gives at the start of each epoch."""
    model = run.settings.model
    with run.streams.initialising("structure init"):
        encoder = GIN(Shape(run.target.graphs.width, model.width, model.layers, model.width)).to(run.device)
    optimiser = run.optimiser(encoder.parameters())

    def train(epoch: int, stream: str, weight: float) -> None:
        rng = run.streams.numpy(f"{stream} augmentation", epoch)

        def loss(batch: Batch) -> Tensor:
            first, second = (encoder(augment(batch, rng, augmentation, augmentation, 1 - augmentation)) for _ in "12")
            return weight * contrastive_loss(first, second, tau_g)

        descend(optimiser, loss, run.batches(epoch, stream=stream))

    for epoch in range(limited_epochs(warm_up, warm_up_steps, run.steps_per_epoch)):  # line 4
        train(epoch, "warm-up", 1)
    neighbours = []
    for epoch in run.epochs:
        neighbours.append(cosine_neighbours(evaluate(encoder, run.target.prediction_batches(encoder))[1], k_nn))  # 9
        if epoch != run.epochs[-1]:  # nothing reads the encoder after the last epoch
            train(epoch, "order", lambda_struct)  # lines 15 and 16
    small = torch.int16 if len(run.target) <= np.iinfo(np.int16).max else torch.int32
    return {"neighbours": torch.stack(neighbours).to(small)}


PROFILES = {"laptop": {"warm_up_steps": 180}, "smoke": {"warm_up": 2}}


@method("s2plr", title="S²PLR", paper="Wang, Liu, Gao and Yin", needs=[structure], profiles=PROFILES)
class S2PLR(Method):
    committee: str = setting("gmt+gin+pathnn", "Source experts joined by +; the first is adapted")
    zeta: float = setting(0.8, "Confidence threshold ζ", low=0, high=1)
    q_u: float = setting(50, "The percentile of the variance that gives ν", low=0, high=100)
    rho_min: float = setting(0.6, "Neighbourhood threshold ρ_min", low=0, high=1)
    k_nn: int = setting(10, "Neighbours, by cosine", low=1)
    lambda_reg: float = setting(0.5, "Weight of the soft loss", low=0)
    lambda_kl: float = setting(1, "Weight of the divergence within it", low=0)
    lambda_struct: float = setting(1, "Weight of the contrastive loss", low=0)
    learn_structure: bool = setting(True, "If false, neighbours come from the frozen primary model")
    tau_g: float = setting(0.2, "Contrastive temperature", low=1e-3)
    warm_up: int = setting(20, "Warm-up epochs of the structure encoder", low=0)
    warm_up_steps: int = setting(0, "End the warm-up with the epoch that reaches this many steps", low=0)
    augmentation: float = setting(0.1, "Share of edges dropped, of nodes masked, of nodes cut off", low=0, high=0.9)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model = run.model  # line 3
        optimiser = run.optimiser(model.parameters())
        votes = Votes.of(torch.stack([expert.probabilities for expert in run.source_predictions]))  # line 6
        candidate = votes.candidates(self.zeta, self.q_u)  # lines 7 and 8

        def loss(batch: Batch) -> Tensor:
            log_p, rows = model(batch).log_softmax(1), batch.index  # (17)
            hard = hard_loss(log_p, votes.label[rows], safe[rows])  # line 13
            soft = soft_loss(log_p, votes.consensus[rows], ~safe[rows], self.lambda_kl)  # lines 11 and 14
            return hard + self.lambda_reg * soft  # (20), whose third term is in `structure`

        for epoch, neighbours in zip(run.epochs, self._neighbours(run)):  # lines 5 and 9
            safe = candidate & (consistency(votes.label, candidate, neighbours.long()) >= self.rho_min)  # (16)
            run.train(model, optimiser, loss, epoch)  # lines 12 to 17
            yield run.prediction(model, masks={"candidate": candidate, "safe": safe}, pseudo_labels=votes.label)

    def _neighbours(self, run: Run) -> Tensor:
        if self.learn_structure:
            return run.artefacts["structure"]["neighbours"]
        embeddings = run.source_predictions[0].embeddings
        assert embeddings is not None
        return cosine_neighbours(embeddings, self.k_nn).expand(len(run.epochs), -1, -1)
