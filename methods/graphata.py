"""GraphATA: Zhang and He, "Aggregate to Adapt: Node-Centric Aggregation for Multi-Source-Free Graph Domain
Adaptation", WWW 2025. The networks are in core/mixing.py.

Departures: the sources are seeds on one domain; the protocol's optimiser; mini-batches, with the banks refreshed
once an epoch; and a prediction bank that starts from the sources' mean. Two more let the mixture start from a working
model. Each source keeps its batch norms and its two-layer head, which the authors' GCN lacks. And its hidden units are
first matched to the first source's, without which the mixture starts near chance on the development tasks.
A committee that is not all GCNs is mixed on its logits alone. There is no dropout; the authors' is in effect off
after their first step.
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Encoder, Method, Outcome, Prediction, Run, method, setting
from sfgda.methods.core.banks import MomentumBanks
from sfgda.methods.core.information import information_loss
from sfgda.methods.core.loader import evaluate
from sfgda.methods.core.mixing import LogitMixture, NodeMixture
from sfgda.methods.encoders.gcn import GCN


def mixture(run: Run) -> Encoder:
    gcns = [model for model in run.models if type(model) is GCN]
    with run.streams.initialising("mixture init"):
        if len(gcns) < len(run.models):
            return LogitMixture(run.models).to(run.device)
        sample = run.streams.numpy("mixture sample").permutation(len(run.target))[: run.settings.adapt.batch]
        return NodeMixture(gcns, run.target.batch(sample))


@method("graphata", title="GraphATA", paper="Zhang and He, WWW 2025")
class GraphATA(Method):
    committee: str = setting("gcn+gcn+gcn", "Source encoders joined by +; only GCNs are mixed node by node")
    k: int = setting(40, "Neighbours in the bank, which vote for the pseudo-label", low=1)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model = mixture(run)
        optimiser = run.optimiser(model.parameters())
        # The loader keeps prediction batches by kind of encoder, so they are asked for in a member's name.
        heaviest = max(run.models, key=lambda member: member.loads(run.target) is not None)

        def predict() -> Prediction:
            embeddings, logits = evaluate(model, run.target.prediction_batches(heaviest))
            return Prediction(logits.softmax(1), embeddings)

        def loss(batch: Batch) -> Tensor:
            logits = model(batch)
            return information_loss(logits.softmax(1)) + F.cross_entropy(logits, labels[batch.index])

        consensus = torch.stack([vote.probabilities for vote in run.source_predictions]).mean(0)
        banks = MomentumBanks(replace(predict(), probabilities=consensus))
        for epoch in run.epochs:
            labels = banks.votes(self.k)
            run.train(model, optimiser, loss, epoch)
            banks.refresh(predict())
            yield banks.latest
