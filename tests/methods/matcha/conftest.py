import pytest
import torch
from support import DEVICE, adapted, double_precision, started

from sfgda.methods import Shape
from sfgda.tasks.specimens import network

NODE = {"task": "CSBM/structure/homo-hetero"}
SMALL = {"node.hops": 3, "node.width": 8, "node.epochs": 15}


@pytest.fixture
def doubles():
    with double_precision():
        yield


@pytest.fixture
def perturbed():
    """A model in evaluation mode, with no weight or statistic left at a value that would hide a fault."""

    def make(kind, features=8, layers=3):
        torch.manual_seed(0)
        model = kind(Shape(features, width=6, layers=layers, classes=3)).to(DEVICE).eval()
        for tensor in model.state_dict().values():
            if tensor.is_floating_point():
                tensor += 0.3 * torch.rand_like(tensor)
        return model

    return make


@pytest.fixture
def on_nodes():
    """A method's last prediction on a heterophilous graph, after training on a homophilous one."""

    def run(method, settings=None, target=None, **options):
        target = target or network(1, 0.2)
        return adapted(method, network(0, 0.8), target, SMALL | (settings or {}), **NODE, **options)

    return run


@pytest.fixture
def node_run():
    """The same, before it starts: the stage and the Run."""
    return lambda method, settings=None, **options: started(
        method, network(0, 0.8), network(1, 0.2), SMALL | (settings or {}), **NODE, **options
    )
