"""SHOT: Liang, Hu and Feng, "Do We Really Need to Access the Source Data?", ICML 2020.

Information maximisation and pseudo-labels from class centroids, under a frozen classifier.
Departures: the protocol's optimiser and epochs, and the shared source model, which has no label smoothing.
"""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Batch, Method, Outcome, Prediction, Run, method, setting
from sfgda.methods.core.banks import class_means, embeddings_of, members
from sfgda.methods.core.information import information_loss


def centroid_labels(prediction: Prediction) -> Tensor:
    """The nearest centroid by cosine, twice: centroids weighted by the probabilities, then by the first labels."""
    z, weights = F.normalize(F.pad(embeddings_of(prediction), (0, 1), value=1)), prediction.probabilities
    labels = members(weights)
    for _ in range(2):
        similarity = z @ F.normalize(class_means(weights, z)).T
        weights = labels = members(similarity.masked_fill(labels.sum(0) == 0, -torch.inf))
    return labels.argmax(1)


@method("shot", title="SHOT", paper="Liang et al., ICML 2020")
class SHOT(Method):
    lambda_pseudo: float = setting(0.3, "Weight of the cross-entropy on pseudo-labels", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model, unsupervised = run.model, self.unsupervised_loss(run)
        model.classifier.requires_grad_(False)
        optimiser = run.optimiser(model.parameters())

        def loss(batch: Batch) -> Tensor:
            logits = model(batch)
            pseudo = F.cross_entropy(logits, labels[batch.index])
            return unsupervised(logits.softmax(1), batch.index) + self.lambda_pseudo * pseudo

        latest = run.source_predictions[0]
        for epoch in run.epochs:
            labels = centroid_labels(latest)
            run.train(model, optimiser, loss, epoch)
            latest = run.target.predict(model)  # one pass serves the score and the next labels
            yield latest

    def unsupervised_loss(self, run: Run) -> Callable[[Tensor, Tensor], Tensor]:
        """A function of a batch's probabilities and graph ids."""
        return lambda p, rows: information_loss(p)
