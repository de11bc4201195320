"""Rough times of stages on one CPU core, for progress bars, for packing jobs and for the dry run."""

import math

from sfgda.benchmark.stage import Stage

BASIS = "times measured on one core of an AMD EPYC (Zen 5); source training is taken to run 90 epochs at most"
UNKNOWN_GRAPHS, UNKNOWN_NODES = 1000, 30

# Microseconds per node of a training epoch at width 64.
MICROSECONDS = {"gcn": 1.2, "gin": 1.4, "sage": 1.4, "gmt": 3, "pathnn": 15, "cin": 15, "structure": 4}
OTHERS = 4
SOURCE_EPOCHS = 90  # patience usually ends training about here


def basis(gpu: bool = False) -> str:
    return BASIS


def seconds(stage: Stage, gpu: bool = False) -> float:
    settings, domain = stage.settings, stage.domain
    if stage.task.level == "node":
        return 10
    limits = [int(settings.get(f"data.{name}", 0)) or math.inf for name in ("max_graphs", "max_images")]
    graphs = min(domain.graphs or UNKNOWN_GRAPHS, *limits)
    section = "adapt" if stage.side == "target" else "source"
    epochs = min(int(settings.get(f"{section}.epochs", 1)), SOURCE_EPOCHS)
    if steps := int(settings.get(f"{section}.steps", 0)):
        epochs = min(epochs, math.ceil(steps * int(settings[f"{section}.batch"]) / graphs))
    scale = (int(settings.get("model.width", 64)) / 64) ** 1.3
    nodes = graphs * (domain.mean_nodes or UNKNOWN_NODES)
    return 0.05 + epochs * nodes * scale * MICROSECONDS.get(stage.name, OTHERS) / 1e6


def megabytes(stage: Stage) -> float:
    """Of the stage's file."""
    return 0.003 if stage.is_run else 15 * int(stage.settings.get("model.width", 64)) ** 2 * 4 / 2**20
