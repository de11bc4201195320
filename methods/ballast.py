"""Ballast, this project's own method. It trains nothing on the target; docs/ballast.md has the reasons and figures.

The source releases its networks and a logistic model on subtree counts, with mixture weights from its validation
split. If the target's own normalisation statistics make the mixture clearly more informative, the features have moved,
and those statistics are the answer. If not, what has moved is taken to be the class prior: each network is shifted to
the mixture's class shares, so that none drags it towards one class, and the mixture takes a step of EM on the prior.
A mixture that expects to be wrong more often than right cannot tell the prior, and is left as it is.
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sfgda.methods import Encoder, Method, Outcome, Prediction, Run, Source, artefact, method, setting
from sfgda.methods.core.count_model import CountModel
from sfgda.methods.core.information import information_loss
from sfgda.methods.core.norms import norm_momentum
from sfgda.methods.s2plr import PROFILES, S2PLR, structure

NETWORKS = "gmt+gin+gcn"
IMAGINED_GRAPHS = 4  # the mixture weights' prior: half of these favour the count model, and half the networks
TINY = 1e-30


def mixture_weights(likelihoods: Tensor) -> Tensor:
    """By EM, from each member's probability of each validation graph's true class. The count model is the last."""
    prior = likelihoods.new_full((len(likelihoods),), 0.5 / max(len(likelihoods) - 1, 1))
    prior[-1] = 0.5
    weights = prior
    for _ in range(100):
        responsibilities = F.normalize(weights[:, None] * likelihoods, p=1, dim=0, eps=TINY)
        weights = F.normalize(responsibilities.sum(1) + IMAGINED_GRAPHS * prior, p=1, dim=0)
    return weights


def reweighted(p: Tensor, new_shares: Tensor, old_shares: Tensor) -> Tensor:
    """Bayes' rule for a change of prior."""
    return F.normalize((p + TINY) * new_shares / (old_shares + TINY), p=1, eps=TINY)


def with_shares(p: Tensor, shares: Tensor) -> Tensor:
    """`p` with a bias added to each class's logit, such that its mean is `shares`."""
    for _ in range(30):
        p = reweighted(p, shares, p.mean(0))
    return p


@artefact("count_model", side="source", about="subtree count model, mixture weights", uses=("source",), models=True)
def count_model(source: Source) -> dict[str, Tensor]:
    training, validation = source.split
    counts = CountModel.unfitted(source.graphs.graphs)
    design = counts.design(source.graphs.graphs)
    votes = [source.graphs.predict(model, validation).probabilities.cpu().double() for model in source.models]
    held_out = counts.fitted(design[training], source.labels[training], source.classes)
    members = torch.stack([*votes, held_out.probabilities(design[validation])])
    weights = mixture_weights(members[:, range(len(validation)), source.labels[validation]])
    released = {"mixture": weights, "shares": torch.tensordot(weights, members, 1).mean(0)}
    return counts.fitted(design, source.labels, source.classes).tensors() | released


def members_of(run: Run) -> Tensor:
    """Members × graphs × classes, unadapted: the networks, then the count model."""
    counts = CountModel.from_tensors(run.artefacts["count_model"])
    by_counts = counts.probabilities(counts.design(run.target.graphs)).to(run.device)
    return torch.stack([*(vote.probabilities.double() for vote in run.source_predictions), by_counts])


def mixed(run: Run, members: Tensor) -> Tensor:
    return torch.tensordot(run.artefacts["count_model"]["mixture"], members, 1)


@torch.no_grad()
def renormalised(model: Encoder, run: Run) -> Tensor:
    """The model's prediction once its batch norms hold the mean of their statistics over the target's batches."""
    for module in model.modules():
        module.training = isinstance(module, nn.BatchNorm1d)
    for count, batch in enumerate(run.batches(0, model), 1):
        with norm_momentum(model, 1 / count):
            model(batch)
    return run.target.predict(model).probabilities.double()


@method("ballast", title="Ballast", paper="This project", needs=[count_model])
class Ballast(Method):
    committee: str = setting(NETWORKS, "The networks beside the count model, joined by +")
    margin: float = setting(0.05, "Nats of information that the target's statistics must add to be used", low=0)
    least_confidence: float = setting(0.5, "The mean confidence below which the prior is left alone", low=0, high=1)
    align: bool = setting(True, "Shift each network to the mixture's class shares")
    prior_steps: int = setting(1, "Steps of EM on the class prior", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        members = members_of(run)
        p = mixed(run, members)
        on_target = torch.stack([*(renormalised(model, run) for model in run.models), members[-1]])
        if information_loss(mixed(run, on_target)) < information_loss(p) - self.margin:
            members, p = on_target, mixed(run, on_target)
        elif p.amax(1).mean() > self.least_confidence:
            if self.align:
                members = torch.stack([*(with_shares(network, p.mean(0)) for network in members[:-1]), members[-1]])
            p = aligned = mixed(run, members)
            for _ in range(self.prior_steps):
                p = reweighted(aligned, p.mean(0), run.artefacts["count_model"]["shares"])
        yield Prediction(p, masks={"unanimous": (members.argmax(2) == p.argmax(1)).all(0)})


@method("ballast_committee", title="Ballast's committee", family="reference", needs=[count_model], uses=())
class Unadapted(Method):
    committee: str = setting(NETWORKS, "The networks beside the count model, joined by +")

    def adapt(self, run: Run) -> Iterator[Outcome]:
        yield mixed(run, members_of(run))


@method("s2plr_counts", title="S²PLR, Ballast's committee", needs=[structure, count_model], profiles=PROFILES)
class S2PLRWithCounts(S2PLR):
    committee: str = setting(NETWORKS, "The networks beside the count model, joined by +; the first is adapted")

    def adapt(self, run: Run) -> Iterator[Outcome]:
        by_counts = Prediction(members_of(run)[-1].to(torch.get_default_dtype()))
        return super().adapt(replace(run, source_predictions=[*run.source_predictions, by_counts]))
