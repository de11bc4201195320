"""PathNN-SP (Michel et al., ICML 2023): layer k sums an LSTM's reading of the shortest paths of k edges to a node.

Departures: beyond one edge a node keeps at most 32 paths of each length, and their sum is scaled up to the true
count; a batch holds at most 200,000 paths; there is no dropout, which is one of the authors' two settings.
"""

import numpy as np
from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.colours import Colours, refined
from sfgda.methods.core.encoder import Head, Shape
from sfgda.methods.core.layers import Linear, Norm
from sfgda.methods.core.loader import Loader
from sfgda.methods.core.lstm import last_states
from sfgda.methods.core.operator import Operator
from sfgda.methods.core.paths import path_finder
from sfgda.methods.core.registry import encoder
from sfgda.tasks.graphs import spans

PATHS_PER_BATCH = 200_000


@encoder("pathnn", title="PathNN", paper="Michel et al., ICML 2023")
class PathNN(Head):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.inputs = nn.ModuleList(Linear(width, shape.width) for width in (shape.features, shape.width))
        self.input_norms = nn.ModuleList(Norm(shape.width) for _ in self.inputs)
        self.lstm = nn.LSTMCell(shape.width, shape.width)
        self.norms = nn.ModuleList(Norm(shape.width) for _ in range(shape.layers))

    def loads(self, loader: Loader) -> np.ndarray:
        return loader.derived(path_finder(self.shape.layers)).per_graph() / PATHS_PER_BATCH

    def readout(self, batch: Batch) -> Tensor:
        colours = batch.colours()
        h = batch.inputs(colours)
        for layer, norm in zip(self.inputs, self.input_norms):
            h = norm(layer(h), colours).relu_()
        for paths, norm in zip(batch.derived(path_finder(self.shape.layers)).lengths, self.norms):
            if len(paths.steps):
                readings, of_path = last_states(self.lstm, h, colours.of_node[paths.nodes()])
                keys = refined((paths.found.astype(np.int64) << 32) + colours.of_node, of_path, paths.pointer)
                finer = colours if colours.is_plain else Colours.by(keys, batch.device)
                rows, pointer = spans(paths.pointer, finer.representatives)
                kept = np.diff(pointer)
                scale = np.repeat(paths.found[finer.representatives] / kept.clip(1), kept)
                total = Operator(pointer, of_path[rows], len(readings), batch.device, scale) @ readings
                h, colours = colours.spread(h, finer) + total, finer
            h = norm(h, colours).relu_()
        return batch.pool(h, colours)
