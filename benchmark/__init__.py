"""The Python API. Each name is imported when first used, so that commands start quickly."""

import importlib
from typing import Any

_MODULES = {
    "grid": ["Grid"],
    "runner": ["prepare_data", "run"],
    "conformance": ["check"],
    "training": ["train"],
    "adaptation": ["adapt"],
    "cluster.submission": ["submit"],
    "cluster.control": ["cancel"],
    "standing": ["status"],
    "packing": ["pack"],
    "cleaning": ["clean"],
    "reporting.api": ["compare", "export", "figure", "report", "table"],
    "reporting.render": ["render"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
