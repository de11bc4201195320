"""Matcha (Bao et al., ICLR 2025): adapt a model's hop weights alone, so that a base method's classes form clusters.

Its authors take a fixed number of SGD steps, which suits one base method on one shift: the accuracy peaks and then
falls. That is the rule `fixed`. The default, `guarded`, is ours, and was chosen on the development tasks. Its steps
have a fixed length, since the gradient's scale depends on how soft the base method is. It keeps the round of lowest
PIC, and stops when the predicted classes grow less balanced, which is how the loop fails under an attribute shift.
"""

import math
from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from sfgda.methods import Method, Outcome, Prediction, Run, method, setting
from sfgda.methods.core.run import SourceOnly, resolve
from sfgda.methods.matcha.hop_encoder import HopEncoder
from sfgda.methods.matcha.losses import LOSSES, Afresh, Cached, pic
from sfgda.tasks.errors import SfgdaError

PAPER = "Bao et al., ICLR 2025"
STRIDE = 0.02  # the length of a guarded step at rate 1, as a share of the hop weights' norm, or of 1 if that is more
FEWEST_ROWS = 32


class Round(NamedTuple):
    hop_weights: Tensor
    prediction: Prediction
    pic: float


def balance(probabilities: Tensor) -> float:
    """The entropy of the predicted classes' shares: 1 if they are equal, and 0 if one class has all."""
    shares = probabilities.max(1).indices.bincount() / len(probabilities)
    return torch.special.entr(shares).sum().item() / math.log(probabilities.shape[1])


def can_cluster(probabilities: Tensor) -> bool:
    rows, classes = probabilities.shape
    return rows >= max(FEWEST_ROWS, 2 * classes) and int((probabilities.sum(0) >= 1).sum()) >= 2


def on_a_copy(base: Method, run: Run) -> Prediction:
    """The base method's last prediction, from a fresh state, and with the random draws that it has alone."""
    base, models, votes, artefacts = deepcopy((base, run.models, run.source_predictions, run.artefacts))
    run.streams.seed_torch("dropout")
    yielded = base.adapt(replace(run, models=models, source_predictions=votes, artefacts=artefacts))
    if not isinstance(yielded, Iterator) or not (last := deque(yielded, maxlen=1)):
        raise SfgdaError(f"Matcha's base method, {type(base).__name__}, must yield at least one prediction.")
    with torch.no_grad():
        prediction = resolve(last[0])
    return replace(prediction, probabilities=prediction.probabilities.detach())


@dataclass
class Matcha:
    loss: str = setting("pic", "What the hop weights descend", choices=list(LOSSES))
    rule: str = setting("guarded", "guarded stops by itself; fixed is plain SGD", choices=("guarded", "fixed"))
    rate: float = setting(1, "SGD's learning rate, or a multiple of the guarded step", low=0)
    steps: int = setting(100, "Updates of the hop weights; under guarded, at most this many", low=0)
    patience: int = setting(5, "guarded: stop after this many updates without a lower PIC", low=1)
    imbalance: float = setting(0.01, "guarded: stop once the classes' balance has fallen by this", low=0, high=1)

    keeps_norm: ClassVar[bool] = False
    trains_base_once: ClassVar[bool] = False

    def adapt(self, run: Run, base: Method) -> Iterator[Outcome]:
        if not (run.models and isinstance(run.model, HopEncoder)):
            raise SfgdaError(
                "Matcha needs a source model with hop weights. Put one first in the base method's setting `committee`: "
                "hop_gin for graphs, or gprgnn, appnp, jknet or gcnii for nodes."
            )
        model = run.model
        is_unadapted = type(base).adapt is SourceOnly.adapt and len(run.models) == 1
        start = run.source_predictions[0] if is_unadapted else on_a_copy(base, run)
        if self.trains_base_once and isinstance(start.model, HopEncoder):
            model, is_unadapted = start.model.eval(), True
        if not (self.steps and self.rate and can_cluster(start.probabilities)):
            yield start
            return

        run.optimised[id(model.hop_weights)] = model.hop_weights.numel()
        z = (Cached if model.mixes_fixed_states else Afresh)(model.requires_grad_(), run.target)
        kept = Round(model.hop_weights.detach().clone(), start, math.inf)
        for step, kept in enumerate(self._kept(self._rounds(run, None if is_unadapted else base, z, start))):
            if 0 < step < self.steps:
                yield kept.prediction.probabilities
        model.hop_weights.data.copy_(kept.hop_weights)
        z.update()
        yield (
            Prediction(kept.prediction.probabilities, z.embeddings(), model=model) if is_unadapted else kept.prediction
        )

    def _rounds(self, run: Run, base: Method | None, z: Afresh | Cached, prediction: Prediction) -> Iterator[Round]:
        """Before any update, and after each. Without a `base`, the model's own prediction informs the clusters."""
        weights = z.model.hop_weights
        norm = weights.norm().item()
        for step in range(self.steps + 1):
            p = prediction.probabilities
            clustering = pic(z, p)
            if not math.isfinite(value := clustering.item()):  # all rows coincide, or the weights have diverged
                return
            yield Round(weights.detach().clone(), prediction, value)
            if step == self.steps:
                return
            (gradient,) = torch.autograd.grad(clustering if self.loss == "pic" else LOSSES[self.loss](z, p), weights)
            if self.rule == "guarded":
                gradient *= STRIDE * max(norm, 1) / gradient.norm().clamp(min=1e-12)
            weights.data.sub_(gradient, alpha=self.rate)
            if self.keeps_norm:
                weights.data *= norm / weights.data.norm()
            z.update()
            prediction = Prediction(z.logits().detach().softmax(0).T)
            if base is not None:
                votes = [replace(prediction, embeddings=z.embeddings(), model=z.model), *run.source_predictions[1:]]
                prediction = on_a_copy(base, replace(run, source_predictions=votes, optimised={}))

    def _kept(self, rounds: Iterator[Round]) -> Iterator[Round]:
        """After each round, the one that would be the result. It ends where the rule stops."""
        if self.rule == "fixed":
            yield from rounds
            return
        for step, now in enumerate(rounds):
            if step == 0:
                best, best_step, floor = now, 0, balance(now.prediction.probabilities) - self.imbalance
            elif balance(now.prediction.probabilities) < floor:
                return
            elif now.pic < best.pic:
                best, best_step = now, step
            elif step - best_step >= self.patience:
                return
            yield best


@method("matcha", title="Matcha", paper=PAPER, level="node", wraps=True, profiles={"smoke": {"steps": 3}})
class NodeMatcha(Matcha):
    pass


@method("matcha", title="Matcha", paper=PAPER, wraps=True, uses=(), profiles={"smoke": {"steps": 3}})
class GraphMatcha(Matcha):
    """Our lift, with graphs as rows. A base method that yields a trained model runs once, beforehand."""

    steps: int = setting(10, "Updates of the hop weights; under guarded, at most this many", low=0)

    keeps_norm = True  # or the predictions would sharpen as the norm grows
    trains_base_once = True
