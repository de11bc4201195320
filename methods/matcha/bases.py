"""What Matcha's base methods share."""

from dataclasses import dataclass

from sfgda.methods.core.run import Method, Run
from sfgda.methods.matcha.backbones import Backbone
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.settings import setting


@dataclass
class NodeMethod(Method):
    committee: str = setting("gprgnn", "The source model: gprgnn, appnp, jknet or gcnii")


@dataclass
class GraphMethod(Method):
    committee: str = setting("hop_gin", "The source model; Matcha needs one with hop weights")


def backbone(run: Run) -> Backbone:
    """The primary model, for a method that works on its stages."""
    if not isinstance(run.model, Backbone):
        raise SfgdaError(f"This method needs a subclass of Backbone, such as gprgnn, not {type(run.model).__name__}.")
    return run.model
