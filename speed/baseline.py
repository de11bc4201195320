"""Source training and S²PLR as a careful researcher writes them in ordinary PyG, one script run per task and method.

As a script: python -m speed.baseline JOB.json. The committee is GMT, GIN and GCN, since PyG has no PathNN.
"""

import copy
import json
import math
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import dropout_edge, dropout_node, mask_feature

from speed.ordinary import Network

COMMITTEE = ("gmt", "gin", "gcn")


@dataclass
class Script:
    width: int = 256
    batch: int = 128
    source_epochs: int = 200
    warm_up: int = 20
    epochs: int = 50
    device: str = "cpu"

    def network(self, kind: str, graphs: list[Data], outputs: int) -> Network:
        return Network(kind, graphs[0].num_features, self.width, outputs).to(self.device)

    def adam(self, model: nn.Module, rate: float) -> torch.optim.Adam:
        return torch.optim.Adam(model.parameters(), rate, weight_decay=1e-12)

    @torch.no_grad()
    def outputs(self, model: Network, graphs: list[Data]) -> Tensor:
        model.eval()
        return torch.cat([model(batch.to(self.device)) for batch in DataLoader(graphs, self.batch)])

    def source_epoch(self, model: Network, optimiser: torch.optim.Optimizer, graphs: list[Data]) -> None:
        model.train()
        for batch in DataLoader(graphs, self.batch, shuffle=True):
            batch = batch.to(self.device)
            _step(optimiser, F.cross_entropy(model(batch), batch.y))

    def train(self, kind: str, graphs: list[Data], classes: int) -> Network:
        shuffled = [graphs[i] for i in torch.randperm(len(graphs))]
        training, validation = shuffled[len(graphs) // 5 :], shuffled[: len(graphs) // 5]
        labels = torch.cat([graph.y for graph in validation]).to(self.device)
        model = self.network(kind, graphs, classes)
        optimiser, lowest, best = self.adam(model, 1e-3), math.inf, model
        for _ in range(self.source_epochs):
            self.source_epoch(model, optimiser, training)
            loss = F.cross_entropy(self.outputs(model, validation), labels).item()
            if loss < lowest:
                lowest, best = loss, copy.deepcopy(model)
        return best

    def s2plr(self, committee: list[Network], graphs: list[Data]) -> Network:
        """Algorithm 1, line by line."""
        model, structure = copy.deepcopy(committee[0]), self.network("gin", graphs, self.width)
        optimiser = self.adam(nn.ModuleList([model, structure]), 1e-4)
        for _ in range(self.warm_up):
            for batch in DataLoader(graphs, self.batch, shuffle=True):
                _step(optimiser, _contrast(structure, batch.to(self.device)))
        for _ in range(self.epochs):
            experts = torch.stack([self.outputs(expert, graphs).softmax(1) for expert in committee])
            mean = experts.mean(0)
            spread = ((experts - mean) ** 2).sum(2).mean(0)
            labels = mean.argmax(1)
            semantic = (mean.amax(1) >= 0.8) & (spread <= spread.quantile(0.5))
            z = F.normalize(self.outputs(structure, graphs))
            near = (z @ z.T).fill_diagonal_(-math.inf).topk(10).indices
            safe = semantic & (((labels[near] == labels[:, None]) & semantic[near]).sum(1) >= 6)
            model.train()
            structure.train()
            for batch in DataLoader(graphs, self.batch, shuffle=True):
                batch = batch.to(self.device)
                log_p, rows = model(batch).log_softmax(1), batch.row
                hard = F.nll_loss(log_p, labels[rows], reduction="none")
                soft = F.kl_div(log_p, mean[rows], reduction="none").sum(1) - (log_p.exp() * log_p).sum(1)
                parts = [part.mean() for part in (hard[safe[rows]], 0.5 * soft[~safe[rows]]) if len(part)]
                _step(optimiser, _contrast(structure, batch) + sum(parts))
        return model


def _step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def _contrast(structure: Network, batch: Batch) -> Tensor:
    views = []
    for _ in range(2):
        edges, _, kept = dropout_node(batch.edge_index, 0.1, batch.num_nodes)
        x = mask_feature(batch.x * kept[:, None], 0.1, mode="row")[0]
        edges = dropout_edge(edges, 0.1, force_undirected=True)[0]
        views.append(F.normalize(structure(Data(x=x, edge_index=edges, batch=batch.batch))))
    z, count = torch.cat(views), len(views[0])
    logits = (z @ z.T / 0.2).masked_fill(torch.eye(2 * count, dtype=torch.bool, device=z.device), -math.inf)
    return F.cross_entropy(logits, (torch.arange(2 * count, device=z.device) + count) % (2 * count))


def load(path: Path | str) -> list[Data]:
    return [Data(**fields, row=row) for row, fields in enumerate(torch.load(path))]


def main(job: dict) -> None:
    """Train the source models, adapt and score. Prints the seconds of each part."""
    torch.set_num_threads(1)
    script, source, target = Script(**job["script"]), load(job["source"]), load(job["target"])
    start = now(script.device)
    kinds = COMMITTEE if job["method"] == "s2plr" else [job["method"]]
    committee = [script.train(kind, source, job["classes"]) for kind in kinds]
    trained = now(script.device)
    model = script.s2plr(committee, target) if job["method"] == "s2plr" else committee[0]
    right = script.outputs(model, target).argmax(1).cpu() == torch.cat([graph.y for graph in target])
    print(json.dumps({"source": trained - start, "target": now(script.device) - trained, "right": int(right.sum())}))


def now(device: str) -> float:
    """Processor time for one thread on a CPU, which other work on the machine disturbs least; else the wall clock."""
    if device == "cpu":
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
