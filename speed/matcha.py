"""What Matcha's hop cache saves on CSBM, and its memory on a graph of OGB-Arxiv's size."""

import time
from collections import deque
from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch

from sfgda.benchmark.machine import Meter, tune_process
from sfgda.benchmark.reporting.render import Table
from sfgda.methods import Encoder, Loader, Method, Outcome, Run, Shape, Source
from sfgda.methods.core.settings import Settings
from sfgda.methods.core.streams import Streams
from sfgda.methods.matcha.backbones import GPRGNN
from sfgda.methods.matcha.erm import NodeERM
from sfgda.methods.matcha.matcha import NodeMatcha
from sfgda.tasks.graphs import Graphs
from sfgda.tasks.nodes import csbm

STEPS, TURNS = 50, 3
ARXIV_NODES, ARXIV_EDGES = 169_343, 1_166_243


class Predicting(Method):
    """ERM with a forward pass of its own, as in Matcha's released loop."""

    def adapt(self, run: Run) -> Iterator[Outcome]:
        yield run.prediction(run.model)


def cpu_seconds(model: Encoder, target: Loader, base: Method) -> float:
    """Of the published 50 steps, with the making of the cache. The source prediction is shared by all methods."""
    model = deepcopy(model).eval()
    run = Run(target, model.shape.classes, Settings({}), Streams(0), [model], [target.predict(model)])
    start = time.process_time()
    deque(NodeMatcha(rule="fixed", steps=STEPS).adapt(run, base), maxlen=0)
    return time.process_time() - start


def hop_cache() -> Table:
    tune_process()
    cpu, source = torch.device("cpu"), csbm(5, 0.8, 0, 0)
    cached, target = GPRGNN(Shape(source.graphs.width, 32, 9, 2)), Loader(csbm(5, 0.2, 0, 1).graphs, cpu)
    brief = Settings({"node.epochs": 20})  # the time of a step does not depend on the weights
    cached.fit(Source(Loader(source.graphs, cpu), source.labels, 2, "accuracy", brief, Streams(0)))
    afresh = deepcopy(cached)
    afresh.mixes_fixed_states = False
    loops = {
        "Cached hops": (cached, NodeERM()),
        "Afresh, one pass for both the prediction and the loss": (afresh, NodeERM()),
        "Afresh, a pass for each, as released": (afresh, Predicting()),
    }
    turns = [[cpu_seconds(model, target, base) for model, base in loops.values()] for _ in range(TURNS)]
    seconds = np.median(turns, 0)
    rows = [[name, f"{own:.3f}", f"{own / seconds[0]:.1f}×"] for name, own in zip(loops, seconds)]
    return Table("matcha", f"{STEPS} steps of Matcha over ERM on CSBM", ["Loop", "CPU seconds", "Ratio"], rows)


def large_graph() -> Table:
    tune_process()
    cpu, rng = torch.device("cpu"), np.random.default_rng(0)
    meter = Meter(cpu)
    features, edges = (
        rng.standard_normal((ARXIV_NODES, 128), np.float32),
        rng.integers(ARXIV_NODES, size=(2, ARXIV_EDGES)),
    )
    target = Loader(Graphs.from_edges(features, edges, np.array([ARXIV_NODES]), directed=True), cpu)
    seconds = cpu_seconds(GPRGNN(Shape(128, 128, 5, 40)), target, NodeERM())
    row = [f"{ARXIV_NODES:,}", f"{ARXIV_EDGES:,}", f"{seconds:.1f}", f"{meter.read()['peak_memory_mb'] / 1024:.2f}"]
    return Table("matcha-large", "The same on a generated graph", ["Nodes", "Edges", "CPU seconds", "Peak GB"], [row])
