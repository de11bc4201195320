"""PIC against its definition, worked values and invariances."""

import pytest
import torch
from support import DEVICE

from sfgda.methods import Loader, Shape
from sfgda.methods.matcha.backbones import APPNP, GPRGNN, JKNet
from sfgda.methods.matcha.hop_encoder import HopEncoder
from sfgda.methods.matcha.hop_gin import HopGIN
from sfgda.methods.matcha.losses import LOSSES, Afresh, Cached, pic
from sfgda.tasks.specimens import molecules, network

pytestmark = pytest.mark.usefixtures("doubles")
BOTH = pytest.mark.parametrize("kind", [Afresh, Cached])


class Given(HopEncoder):
    def __init__(self, states, gamma):
        super().__init__(Shape(1, states.shape[2], len(states) - 1, 3))
        self.given, self.hop_weights = states, torch.nn.Parameter(gamma)
        self.classifier = torch.nn.Linear(states.shape[2], 3)

    def states(self, batch):
        return self.given


def representation(kind, states, gamma=None):
    model = Given(states[None], torch.ones(1)) if gamma is None else Given(states, gamma)
    return kind(model, Loader(molecules(0, 1).graphs, torch.device("cpu")))


def drawn(seed, *shape):
    torch.manual_seed(seed)
    return torch.randn(*shape, 30, 5) + 3, (2 * torch.randn(30, 3)).softmax(1)


def intra(z, p):
    centroids = p.T @ z / p.sum(0)[:, None]
    return (p * torch.cdist(z, centroids).square()).sum()


@BOTH
@pytest.mark.parametrize("seed", range(5))
def test_the_variances_add_up_and_pic_is_their_ratio(kind, seed):
    z, p = drawn(seed)
    inter, total = representation(kind, z).variances(p)
    torch.testing.assert_close(total, z.var(0, correction=0).sum() * len(z))
    torch.testing.assert_close(intra(z, p) + inter, total)
    torch.testing.assert_close(pic(representation(kind, z), p), intra(z, p) / total)
    assert 0 <= pic(representation(kind, z), p) <= 1


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_pic_ignores_scale_position_rotation_order_and_duplication(kind, seed):
    z, p = drawn(seed)
    rotation, order = torch.linalg.qr(torch.randn(5, 5)).Q, torch.randperm(30)
    same = [(-7 * z, p), (z + torch.randn(5), p), (z @ rotation, p), (z, p.roll(1, 1)), (z[order], p[order])]
    for other_z, other_p in [*same, (z.repeat(2, 1), p.repeat(2, 1))]:
        torch.testing.assert_close(pic(representation(kind, other_z), other_p), pic(representation(kind, z), p))


@BOTH
@pytest.mark.parametrize(
    ("z", "p", "expected"),
    [
        ([0, 2, 5], [[0.3, 0.7]] * 3, 1),
        ([1, 1, 4], [[1, 0], [1, 0], [0, 1]], 0),
        ([0, 2, 4, 6], [[1, 0], [1, 0], [0, 1], [0, 1]], 0.2),
        ([0, 2, 4, 6], [[1, 0, 0], [1, 0, 0], [0, 0, 1], [0, 0, 1]], 0.2),  # with an empty class
        ([0, 2], [[0.75, 0.25], [0.25, 0.75]], 0.75),
    ],
)
def test_worked_values(kind, z, p, expected):
    z = representation(kind, torch.tensor(z).double()[:, None])
    loss = pic(z, torch.tensor(p).double())
    assert loss.item() == pytest.approx(expected)
    assert torch.autograd.grad(loss, z.model.hop_weights)[0].isfinite().all()


@BOTH
def test_pic_is_a_ratio_of_quadratic_forms_whose_gradient_is_orthogonal_to_gamma(kind):
    (states, p), gamma = drawn(0, 4), torch.randn(4)
    centred = states - states.mean(1, keepdim=True)
    centroids = torch.einsum("nc,knd->kcd", p / p.sum(0), centred)
    total = torch.einsum("knd,lnd->kl", centred, centred)
    between = torch.einsum("c,kcd,lcd->kl", p.sum(0), centroids, centroids)
    z = representation(kind, states, gamma)
    loss = pic(z, p)
    torch.testing.assert_close(loss, 1 - gamma @ between @ gamma / (gamma @ total @ gamma))
    (gradient,) = torch.autograd.grad(loss, z.model.hop_weights)
    assert gradient.norm() > 1e-3 and abs(gradient @ gamma) < 1e-12


@BOTH
def test_the_other_losses_follow_their_definitions(kind):
    z, p = drawn(0)
    view = representation(kind, z)
    q = torch.distributions.Categorical(logits=view.model.classifier(z))
    total = (z - z.mean(0)).square().sum()
    expected = {
        "entropy": q.entropy().mean(),
        "pseudo_label": -q.log_prob(p.argmax(1)).mean(),
        "difference": (intra(z, p) - (total - intra(z, p))) / len(z),
    }
    for name, value in expected.items():
        assert LOSSES[name](view, p).item() == pytest.approx(value.item(), abs=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", [GPRGNN, APPNP, JKNet, HopGIN])
def test_the_cache_gives_the_direct_representation_and_gradient(kind, loss, perturbed):
    graphs = (molecules(0) if kind is HopGIN else network(0, 0.5, directed=True)).graphs
    model, target = perturbed(kind, graphs.width), Loader(graphs, DEVICE)
    cached, afresh = Cached(model, target), Afresh(model, target)
    model.hop_weights.data *= 1 + torch.rand_like(model.hop_weights)
    cached.update(), afresh.update()
    torch.testing.assert_close(cached.embeddings(), target.predict(model).embeddings)
    p = torch.randn(len(cached.embeddings()), 3, device=DEVICE).softmax(1)
    torch.testing.assert_close(*(torch.autograd.grad(LOSSES[loss](z, p), model.hop_weights) for z in (cached, afresh)))
