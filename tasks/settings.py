"""Settings are dataclass fields, with a description and the values that they admit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


def setting(
    default: Any, doc: str, low: float | None = None, high: float | None = None, choices: Sequence[str] = ()
) -> Any:
    """A field that `--set` checks against inclusive bounds or a list of choices."""
    return field(default=default, metadata={"doc": doc, "low": low, "high": high, "choices": list(choices)})


@dataclass(frozen=True)
class DataSettings:
    """The `data.*` settings."""

    max_graphs: int = setting(0, "Sample each domain down to this many graphs; 0 keeps all", low=0)
    max_images: int = setting(0, "The same for the image domains alone", low=0)
    frankenstein: str = setting("attributes", "FRANKENSTEIN's node features", choices=("attributes", "degree"))
