"""The settings that methods share. The defaults are the `paper` profile."""

import math
from dataclasses import dataclass

from sfgda.tasks.settings import setting


@dataclass(frozen=True)
class ModelSettings:
    width: int = setting(256, "Hidden width; GMT needs a multiple of 4", low=1)
    layers: int = setting(3, "Message-passing layers", low=1)


@dataclass(frozen=True)
class SourceSettings:
    epochs: int = setting(200, "At most this many epochs", low=1)
    steps: int = setting(0, "End with the epoch that reaches this many steps; 0 sets no limit", low=0)
    patience: int = setting(50, "Stop after this many epochs without a lower validation loss", low=1)
    batch: int = setting(128, "Graphs per step", low=2)
    rate: float = setting(1e-3, "Adam's learning rate", low=0)
    decay: float = setting(1e-12, "Weight decay", low=0)
    validation: float = setting(0.2, "The share of each class held out to choose the epoch", low=0.01, high=0.5)


@dataclass(frozen=True)
class AdaptSettings:
    epochs: int = setting(50, "At most this many epochs", low=1)
    steps: int = setting(0, "End with the epoch that reaches this many steps; 0 sets no limit", low=0)
    batch: int = setting(128, "Graphs per step", low=2)
    rate: float = setting(1e-4, "Adam's learning rate", low=0)
    decay: float = setting(1e-12, "Weight decay", low=0)


@dataclass(frozen=True)
class NodeSettings:
    """Node-level backbones and their training. Each task brings its own hops and width."""

    hops: int = setting(9, "Propagation steps", low=1)
    width: int = setting(32, "Hidden width", low=1)
    epochs: int = setting(500, "Full-batch source epochs; the last is kept", low=1)
    rate: float = setting(0.01, "Adam's learning rate", low=0)
    decay: float = setting(5e-4, "Weight decay", low=0)

    @property
    def layers(self) -> int:
        return self.hops


SECTIONS: dict[str, type] = {
    "model": ModelSettings,
    "source": SourceSettings,
    "adapt": AdaptSettings,
    "node": NodeSettings,
}


class Settings:
    """Only the sections in a stage's identity, so that nothing else can change what the cache holds."""

    model: ModelSettings
    source: SourceSettings
    adapt: AdaptSettings
    node: NodeSettings

    def __init__(self, dotted: dict) -> None:
        for name, section in SECTIONS.items():
            if values := within(name, dotted):
                setattr(self, name, section(**values))


def within(prefix: str, dotted: dict) -> dict:
    """The settings `prefix.NAME`, by NAME."""
    return {key.removeprefix(f"{prefix}."): value for key, value in dotted.items() if key.startswith(f"{prefix}.")}


def limited_epochs(epochs: int, steps: int, steps_per_epoch: int) -> int:
    """`epochs`, or as few whole epochs as reach `steps`."""
    return min(epochs, math.ceil(steps / max(steps_per_epoch, 1))) if steps else epochs
