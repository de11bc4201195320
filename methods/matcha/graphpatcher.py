"""GraphPatcher (Ju et al., NeurIPS 2023): a generator gives each node virtual neighbours, for the frozen model to read.

The generator learns on the unlabelled target for a fixed number of steps, where the original picks a checkpoint by
labels. The divergence is taken over the classes; the original takes two of its terms over the samples. Virtual nodes
do not depend on the hop weights, so they are an artefact, and Matcha repeats only the last prediction.
"""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor, nn

from sfgda.methods import Outcome, Run, artefact, method, setting
from sfgda.methods.core.layers import Linear
from sfgda.methods.core.operator import Operator, upload
from sfgda.methods.matcha.backbones import Backbone
from sfgda.methods.matcha.bases import NodeMethod, backbone
from sfgda.methods.matcha.egos import Egos
from sfgda.methods.matcha.network import derived, propagation, whole
from sfgda.tasks.graphs import Graphs

START = 0.9  # the chance that a direct neighbour is removed from the ego graph to be patched
REFERENCES = ((0.6, 10), (0.3, 10), (0.0, 1))  # for each virtual node in turn: that chance, and the samples
ANCHORS = 64  # per training step
ANCHORS_AT_ONCE = 512  # in prediction
DROPOUT, DECAY = 0.2, 5e-4


class Generator(nn.Module):
    """Two layers of GCN by means, read at the anchor, then an MLP on that and the anchor's own features."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.first, self.second = Linear(features, width), Linear(width, width)
        self.mlp = nn.Sequential(
            *(Linear(width + features, width), nn.ReLU(), nn.Dropout(DROPOUT)),
            *(Linear(width, width), nn.ReLU(), nn.Dropout(DROPOUT)),
            Linear(width, features),
        )

    def forward(self, egos: Egos, x: Tensor, virtual: list[Tensor]) -> Tensor:
        """One more virtual node per anchor. Only the rows that reach an anchor are computed."""
        looped = egos.adjacency + sparse.eye_array(egos.adjacency.shape[0], format="csr")
        means = sparse.diags_array(1 / looped.sum(1), format="csr") @ looped
        last = means[egos.centres]
        first = means[last.indices]
        real = first[:, : len(egos.nodes)]
        mean = Operator(real.indptr, egos.nodes[real.indices], len(x), x.device, real.data) @ x
        if virtual:
            added = first[:, len(egos.nodes) :]
            mean += Operator(added.indptr, added.indices, added.shape[1], x.device, added.data) @ torch.cat(virtual)
        h = F.dropout(self.first(mean).relu(), DROPOUT, self.training)
        h = self.second(Operator(last.indptr, np.arange(last.nnz), last.nnz, x.device, last.data) @ h).relu()
        return self.mlp(torch.cat([h, x[upload(egos.nodes[egos.centres], x.device)]], 1))


class Reader:
    """The frozen model's logits at the anchors of some ego graphs.

    Nodes keep their degrees in the whole graph. The model reaches further than two hops, and with an ego graph's own
    degrees its rim would weigh far too much.
    """

    def __init__(self, egos: Egos, device: torch.device) -> None:
        self.nodes, self.centres = upload(egos.nodes, device), upload(egos.centres, device)
        self.propagate = propagation(egos.adjacency, device, egos.outside)

    def __call__(self, model: Backbone, h: Tensor, virtual: list[Tensor]) -> Tensor:
        """From H₀ of the whole graph and of the virtual nodes."""
        rows = torch.cat([h.index_select(0, self.nodes), *virtual])
        return model.classify(rows, self.propagate).index_select(0, self.centres)


def _parts(graph: sparse.csr_array) -> Iterator[Egos]:
    for start in range(0, graph.shape[0], ANCHORS_AT_ONCE):
        yield Egos.around(graph, np.arange(start, min(start + ANCHORS_AT_ONCE, graph.shape[0])))


def _readers(graphs: Graphs, device: torch.device) -> list[Reader]:
    readers = []
    for egos in _parts(graphs.adjacency()):
        for _ in REFERENCES:
            egos = egos.patched()
        readers.append(Reader(egos, device))
    return readers


@artefact("patches", side="target", about="virtual neighbours", level="node", models=True)
def patches(run: Run, *, steps: int, rate: float, width: int) -> dict[str, Tensor]:
    """Train the generator, and keep H₀ of each node's virtual neighbours, as 3 × nodes × width."""
    model, batch = backbone(run).eval().requires_grad_(False), whole(run.target)
    graph, x, h = batch.graphs.adjacency(), batch.x, model.activate(model.project(batch))
    with run.streams.initialising("generator init"):
        generator = Generator(x.shape[1], width).to(run.device)
    optimiser = torch.optim.AdamW(generator.parameters(), rate, weight_decay=DECAY, fused=True)

    def embedded(virtual: list[Tensor]) -> list[Tensor]:
        return [model.activate(model.entry(features)) for features in virtual]

    linked, rng = np.flatnonzero(batch.graphs.degrees), run.streams.numpy("anchors")
    for _ in range(steps if len(linked) else 0):
        anchors = rng.choice(linked, min(ANCHORS, len(linked)), replace=False)
        egos, virtual, losses = Egos.around(graph, anchors, START, rng), [], []  # type: ignore[var-annotated]
        for removal, samples in REFERENCES:
            richer = Egos.around(graph, np.tile(anchors, samples), removal, rng)
            reference = Reader(richer, run.device)(model, h, []).softmax(1)
            newest, egos = generator(egos, x, virtual), egos.patched()
            log_p = Reader(egos, run.device)(model, h, embedded([*virtual, newest])).log_softmax(1)
            losses.append(F.kl_div(log_p.repeat(samples, 1), reference, reduction="batchmean"))
            virtual.append(newest.detach())
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()
        optimiser.step()

    found = []
    generator.eval().requires_grad_(False)
    for egos in _parts(graph):
        virtual = []
        for _ in REFERENCES:
            virtual.append(generator(egos, x, virtual))
            egos = egos.patched()
        found.append(torch.stack(embedded(virtual)))
    return {"virtual": torch.cat(found, 1)}


@method(
    "graphpatcher",
    title="GraphPatcher",
    paper="Ju et al., NeurIPS 2023",
    level="node",
    needs=[patches],
    profiles={"smoke": {"steps": 2, "width": 16}},
)
class GraphPatcher(NodeMethod):
    steps: int = setting(200, "The generator's training steps", low=0)
    rate: float = setting(1e-4, "AdamW's learning rate", low=0)
    width: int = setting(1024, "The generator's hidden width", low=1)

    def adapt(self, run: Run) -> Iterator[Outcome]:
        model = backbone(run).eval().requires_grad_(False)
        h = model.activate(model.project(whole(run.target)))
        parts = zip(derived(run.target, _readers), run.artefacts["patches"]["virtual"].split(ANCHORS_AT_ONCE, 1))
        yield torch.cat([read(model, h, list(virtual)) for read, virtual in parts]).softmax(1)
