"""Progress within one stage: a bar on a terminal, a line now and then in a log."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from rich.markup import escape

from sfgda.benchmark.progress import LOG_EVERY_SECONDS
from sfgda.methods import Batch, Encoder, Loader
from sfgda.tasks.graphs import Graphs
from sfgda.tasks.progress import bars, tracked


def say(line: str) -> None:
    bars.console.out(line, highlight=False)


class WatchedLoader(Loader):
    """Every method and encoder goes over its graphs through a loader, so none needs to know of the bar."""

    def __init__(self, graphs: Graphs, device: torch.device) -> None:
        super().__init__(graphs, device)
        self._title, self._passes, self._logged = "", 0, time.monotonic()

    @contextmanager
    def doing(self, title: str) -> Iterator[None]:
        """A bar that pulses for as long as this lasts, and below it one for each pass over the graphs."""
        self._title, self._passes = title, 0
        if not bars.console.is_terminal:
            say(title)
        bar = bars.add_task(escape(title), total=None)
        try:
            yield
        finally:
            bars.remove_task(bar)

    def training_batches(self, order: np.ndarray, size: int, loads: np.ndarray | None = None) -> Iterator[Batch]:
        self._passes += 1
        return self._shown(super().training_batches(order, size, loads), f"pass {self._passes}", len(order))

    def prediction_batches(self, model: Encoder, ids: np.ndarray | None = None) -> Iterable[Batch]:
        batches = super().prediction_batches(model, ids)
        if isinstance(batches, list):  # few enough to be kept, and a caller may go over them twice
            return batches
        return self._shown(batches, "predicting", len(self if ids is None else ids))

    def _shown(self, batches: Iterable[Batch], doing: str, total: int) -> Iterator[Batch]:
        done = 0
        for batch in tracked(batches, f"  {doing}", total, len):
            yield batch
            done += len(batch)
            if not bars.console.is_terminal and time.monotonic() - self._logged >= LOG_EVERY_SECONDS:
                say(f"{self._title}, {doing}: {done:,} of {total:,} graphs")
                self._logged = time.monotonic()
