"""AdaNPC (Zhang et al., ICML 2023): a vote of the nearest source nodes. It is therefore not source-free.

The original also stores confident test points, which changes nothing when the target is one batch.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods import Outcome, Prediction, Run, Source, artefact, method, setting
from sfgda.methods.core.layers import linear
from sfgda.methods.core.neighbours import BLOCK_ENTRIES
from sfgda.methods.core.operator import upload
from sfgda.methods.matcha.bases import NodeMethod


@artefact("memory", side="source", about="source embeddings and labels", level="node", models=True)
def memory(source: Source) -> dict[str, Tensor]:
    z, labels = source.graphs.predict(source.models[0]).embeddings, upload(source.labels, source.graphs.device)
    assert z is not None
    return {"keys": F.normalize(z[labels >= 0]), "labels": labels[labels >= 0]}


def votes(z: Tensor, keys: Tensor, classes: Tensor, k: int, tau: float) -> Tensor:
    """Each class's share of the k nearest keys, weighted by softmax(cosine / τ). `classes` is one-hot."""
    block = max(1, BLOCK_ENTRIES.get(z.device.type, BLOCK_ENTRIES["cpu"]) // len(keys))
    found = (linear(part, keys).topk(min(k, len(keys)), sorted=False) for part in F.normalize(z).split(block))
    shares = [
        F.embedding_bag(rows, classes, mode="sum", per_sample_weights=(cosines / tau).softmax(1))
        for cosines, rows in found
    ]
    return F.normalize((torch.cat(shares) + 1e-5).clamp(max=1), p=1)


@method("adanpc", title="AdaNPC", paper="Zhang et al., ICML 2023", level="node", needs=[memory])
class AdaNPC(NodeMethod):
    k: int = setting(10, "Source nodes that vote", low=1)
    tau: float = setting(1e-3, "Temperature of their weights", low=1e-6)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        z, stored = run.source_predictions[0].embeddings, run.artefacts["memory"]
        assert z is not None
        classes = F.one_hot(stored["labels"], run.classes).to(z.dtype)
        yield Prediction(votes(z, stored["keys"], classes, self.k, self.tau), z)
