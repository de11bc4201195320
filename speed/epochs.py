"""Epochs at width 256 and batch 128, timed turn about in two processes, so that neither side tunes the other's."""

import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric.data import Data

from sfgda.benchmark.catalog import load_catalog
from sfgda.benchmark.machine import Meter, tune_process
from sfgda.benchmark.reporting.render import Table
from sfgda.methods import Encoder, Loader, Run, Shape
from sfgda.methods.core.registry import ENTRIES
from sfgda.methods.core.settings import Settings
from sfgda.methods.core.steps import adam, descend
from sfgda.methods.core.streams import Streams
from sfgda.methods.encoders.gcn import GCN
from sfgda.methods.graphata import GraphATA
from speed.baseline import Script, now
from speed.domains import TASKS, UNTUNED, as_fields, prepared
from speed.ordinary_graphata import adapt

WIDTH, BATCH, TURNS = 256, 128, 3
MOST_GRAPHS = {"ogbg-molhiv": 1024, "MNIST": 256, "CIFAR10": 256, "DD": 256, "Tox21_ARE": 1024}  # on a CPU

Epoch = Callable[[], Any]
_loaded: dict[str, Any] = {}  # what this side's process is timing


def product_epoch(dataset: str, kind: str, most: int, device: str) -> Epoch:
    tune_process()
    load_catalog(imported=True)
    data, rng = prepared(TASKS[dataset].source, most), np.random.default_rng(0)
    graphs, labels = Loader(data.graphs, torch.device(device)), torch.from_numpy(data.labels).to(device)
    model = ENTRIES[f"encoder:graph:{kind}"].implementation(Shape(data.graphs.width, WIDTH, 3, data.classes)).to(device)
    optimiser = adam(model.parameters(), 1e-3, 1e-12)
    return lambda: descend(
        optimiser,
        lambda batch: F.cross_entropy(model(batch), labels[batch.index]),
        graphs.training_batches(rng.permutation(len(graphs)), BATCH, model.loads(graphs)),
    )


def ordinary_epoch(dataset: str, kind: str, most: int, device: str) -> Epoch:
    data, script = prepared(TASKS[dataset].source, most), Script(WIDTH, BATCH, device=device)
    graphs = [Data(**fields) for fields in as_fields(data)]
    model = script.network(kind, graphs, data.classes)
    optimiser = script.adam(model, 1e-3)
    return lambda: script.source_epoch(model, optimiser, graphs)


def product_graphata(device: str) -> Epoch:
    tune_process()
    target = Loader(prepared(TASKS["Mutagenicity"].source).graphs, torch.device(device))
    models: list[Encoder] = [GCN(Shape(target.graphs.width, WIDTH, 3, 2)).to(device).eval() for _ in range(3)]
    run = Run(target, 2, Settings({"adapt.batch": BATCH}), Streams(0), models, list(map(target.predict, models)))
    return GraphATA().adapt(run).__next__


def ordinary_graphata(device: str) -> Epoch:
    fields = as_fields(prepared(TASKS["Mutagenicity"].source))
    graphs = [Data(**graph, row=row) for row, graph in enumerate(fields)]
    return adapt([Script(WIDTH, device=device).network("gcn", graphs, 2) for _ in range(3)], graphs, 50).__next__


def _load(make: Callable[..., Epoch], *arguments: Any) -> None:
    torch.set_num_threads(1)
    _loaded.clear()
    device = arguments[-1]
    _loaded.update(meter=Meter(torch.device(device)), epoch=make(*arguments), device=device)
    _loaded["epoch"]()  # the first one warms up


def _time() -> tuple[float, float]:
    start = now(_loaded["device"])
    _loaded["epoch"]()
    return now(_loaded["device"]) - start, _loaded["meter"].read()["peak_memory_mb"]


class Sides:
    def __init__(self) -> None:
        self.processes = [ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in range(2)]

    def compare(self, makers: list[Callable[..., Epoch]], *arguments: Any) -> list[Any]:
        """Median seconds of the product and of the baseline, their ratio, and the peak memory of each."""
        sides = self.processes[: len(makers)]
        for side, make in zip(sides, makers):
            side.submit(_load, make, *arguments).result()
        turns = [[side.submit(_time).result() for side in sides] for _ in range(TURNS)]
        ours, *theirs = (statistics.median(seconds for seconds, _ in side) for side in zip(*turns))
        memory = [peak for _, peak in turns[-1]]
        if not theirs:
            return [round(ours, 3), None, None, memory[0], None]
        return [round(ours, 3), round(theirs[0], 3), round(theirs[0] / ours, 1), *memory]


COLUMNS = ["sfgda, s", "PyG, s", "Ratio", "sfgda, MB", "PyG, MB"]


def source_epochs(device: str) -> Table:
    sides, rows = Sides(), []
    for dataset, task in TASKS.items():
        most = MOST_GRAPHS.get(dataset, 0) if device == "cpu" else 1000
        name, graphs = f"{dataset}{' (untuned)' * (dataset in UNTUNED)}", len(prepared(task.source, most).labels)
        alone = ("sage", "rwnn", "pathnn", "cin") if dataset == "Mutagenicity" else ()
        for kind in ("gcn", "gin", "gmt", *alone):
            makers = [product_epoch] if kind in alone else [product_epoch, ordinary_epoch]
            rows.append([name, graphs, kind, *sides.compare(makers, dataset, kind, most, device)])
    return Table("epochs", "Source epochs", ["Data set", "Graphs", "Encoder", *COLUMNS], rows)


def graphata_epochs(device: str) -> Table:
    row = ["Mutagenicity M1, three GCNs", *Sides().compare([product_graphata, ordinary_graphata], device)]
    return Table("graphata", "An epoch of GraphATA's adaptation", ["Target", *COLUMNS], [row])
