"""GALA: graph diffusion-based alignment with jigsaw (Luo et al., TPAMI 2024), as published.

A score network, trained on the source's adjacency matrices and released with the classifier, redraws each target graph
in the source's style. The classifier then learns from confident reconstructions, and to be consistent under jigsaw.

Departures: the default score network is far smaller than the authors' (see PRESETS), and predicts an edge's
log-odds, from which the noise follows. Graphs of over 64 nodes are diffused in blocks, where the authors cut them
short. The released code has no reconstruction, thresholds or working exchange (gala_released.py is what it does), so
t₀, α, the rewiring and the consistency loss are our reading.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Run, Source, artefact, method, setting
from sfgda.methods.core.committees import apart
from sfgda.methods.core.diffusion import Preset, learn_score, reconstruct
from sfgda.methods.core.jigsaw import jigsaw
from sfgda.methods.core.losses import masked_mean
from sfgda.methods.core.norms import norm_momentum
from sfgda.methods.core.operator import upload
from sfgda.methods.core.pgsn import PGSN

PRESETS = {
    "official": Preset(width=128, layers=4, steps=30_000, batch=128, rate=2e-5, reverse_steps=100),
    "small": Preset(width=32, layers=2, steps=2_000, batch=32, rate=1e-3, reverse_steps=20),
    "laptop": Preset(width=32, layers=2, steps=300, batch=32, rate=1e-3, reverse_steps=5),
    "smoke": Preset(width=16, layers=1, steps=10, batch=4, rate=1e-2, reverse_steps=2),
}


@artefact("score_network", side="source", about="diffusion model of the source's edges")
def score_network(source: Source, *, preset: str) -> dict[str, Tensor]:
    return learn_score(source.graphs, PRESETS[preset], source.streams).state_dict()


def confident_graphs(probabilities: Tensor, alpha: float) -> Tensor:
    """Those whose top probability exceeds α times the largest in their predicted class."""
    top, label = probabilities.max(1)
    return top > alpha * top.new_zeros(probabilities.shape[1]).scatter_reduce(0, label, top, "amax")[label]


@method(
    "gala",
    title="GALA",
    paper="Luo et al., TPAMI 2024",
    needs=[score_network],
    profiles={"laptop": {"preset": "laptop"}, "smoke": {"preset": "smoke"}},
)
class GALA(Method):
    preset: str = setting("small", "The score network's size, training and reverse steps", choices=tuple(PRESETS))
    t0: float = setting(0.1, "Target graphs are noised up to this time", low=0, high=1)
    alpha_start: float = setting(0.95, "α in the first epoch", low=0, high=1)
    alpha_end: float = setting(0.99, "α in the last epoch", low=0, high=1)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        preset = PRESETS[self.preset]
        network = PGSN(preset.width, preset.layers).to(run.device).eval()
        network.load_state_dict(run.artefacts["score_network"])
        reconstructed = reconstruct(run.target, network, self.t0, preset.reverse_steps, run.streams)
        yield from apart(replace(run, target=reconstructed), self._adapt_one)

    def _adapt_one(self, run: Run) -> Iterator[Outcome]:
        model, optimiser = run.model, run.optimiser(run.model.parameters())

        def loss(batch: Batch) -> Tensor:
            log_p = model(batch).log_softmax(1)
            supervised = masked_mean(F.nll_loss(log_p, label[batch.index], reduction="none"), confident[batch.index])
            sure, unsure = np.flatnonzero(on_host[batch.ids]), np.flatnonzero(~on_host[batch.ids])
            if not (len(sure) and len(unsure)):
                return supervised
            partners = np.resize(unsure, len(sure))  # the batch's order is random
            mixed = jigsaw(run.target, batch.ids[sure], batch.ids[partners], rng)
            with norm_momentum(model, 0):  # prediction is on whole graphs
                of_sure, of_partners = model(mixed).log_softmax(1).chunk(2)
            original = log_p.detach()[upload(partners, run.device)]
            drift = F.kl_div(of_partners, original, reduction="batchmean", log_target=True)
            return supervised + F.nll_loss(of_sure, label[mixed.index[: len(sure)]]) + drift

        prediction = run.target.predict(model)
        for epoch, alpha in enumerate(np.linspace(self.alpha_start, self.alpha_end, len(run.epochs))):
            label, confident = prediction.probabilities.argmax(1), confident_graphs(prediction.probabilities, alpha)
            on_host, rng = confident.cpu().numpy(), run.streams.numpy("jigsaw", epoch)
            run.train(model, optimiser, loss, epoch)
            prediction = run.target.predict(model)
            # The model alone would not give these probabilities, which are of the reconstructions.
            yield replace(prediction, masks={"confident": confident}, pseudo_labels=label, model=None)
