"""Self-training: fit the source model to its own confident predictions on the target."""

import torch.nn.functional as F

from sfgda.methods import Method, method, setting


@method("self_training", title="Self-training", paper="Lee, ICML workshop 2013")
class SelfTraining(Method):
    threshold: float = setting(0.8, "The confidence from which a prediction is trusted", low=0, high=1)

    def adapt(self, run):
        model = run.model  # this run's own copy of the source model
        optimiser = run.optimiser(model.parameters())

        def loss(batch):
            errors = F.cross_entropy(model(batch), labels[batch.index], reduction="none")
            return (errors * trusted[batch.index]).mean()

        for epoch in run.epochs:
            confidence, labels = run.target.predict(model).probabilities.max(1)
            trusted = confidence >= self.threshold
            run.train(model, optimiser, loss, epoch)
            yield run.prediction(model, masks={"trusted": trusted}, pseudo_labels=labels)
