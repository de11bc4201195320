"""Encoders, source training and adaptation methods. A plug-in imports what it needs from here."""

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.encoder import Encoder, Shape
from sfgda.methods.core.loader import Loader, Prediction
from sfgda.methods.core.registry import artefact, encoder, method
from sfgda.methods.core.run import Method, Outcome, Run
from sfgda.methods.core.source import Source
from sfgda.tasks.settings import setting

__all__ = [
    "Batch",
    "Encoder",
    "Loader",
    "Method",
    "Outcome",
    "Prediction",
    "Run",
    "Shape",
    "Source",
    "artefact",
    "encoder",
    "method",
    "setting",
]
