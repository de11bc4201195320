"""T3A (Iwasawa and Matsuo, NeurIPS 2021): class prototypes from the target's own confident embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sfgda.methods import Method, Outcome, Prediction, Run, method, setting
from sfgda.methods.core.information import entropy
from sfgda.methods.matcha.bases import GraphMethod, NodeMethod

PAPER = "Iwasawa and Matsuo, NeurIPS 2021"


@torch.no_grad()
def prototypes(z: Tensor, classifier: nn.Linear, supports: int) -> Tensor:
    """A unit vector per class, or zeros where no candidate has it. The classifier's own rows are candidates too."""
    candidates = torch.cat([classifier.weight, z])
    logits = classifier(candidates)
    members = F.one_hot(logits.argmax(1), classifier.out_features)
    if supports:
        order = entropy(logits.softmax(1)).argsort(stable=True)
        candidates, members = candidates[order], members[order]
        members = members * (members.cumsum(0) <= supports)
    return F.normalize(members.T.to(z.dtype) @ F.normalize(candidates))


@dataclass
class T3A(Method):
    supports: int = setting(0, "Keep this many candidates of lowest entropy per class; 0 keeps all", low=0)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        z = run.source_predictions[0].embeddings
        assert z is not None
        yield Prediction((z @ prototypes(z, run.model.classifier, self.supports).T).softmax(1), z)


@method("t3a", title="T3A", paper=PAPER, level="node")
class NodeT3A(NodeMethod, T3A):
    pass


@method("t3a", title="T3A", paper=PAPER, uses=())
class GraphT3A(GraphMethod, T3A):
    pass
