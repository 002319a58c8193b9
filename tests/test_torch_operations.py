"""Where torch does the arithmetic, a call launches no more operations than torchvision's does."""

from functools import partial

import pytest

import fastiou
import peers
import scenes

torch = peers.need("torch")


def launches(function, device):
    """Views launch nothing."""
    from torch.utils._python_dispatch import TorchDispatchMode

    launched = []

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            launched.append(not operation.is_view)
            return operation(*arguments, **options or {})

    a, b = (torch.tensor(scenes.boxes(5, seed, extent=50), device=device, requires_grad=True) for seed in (1, 2))
    with Counting():
        function(a, b)
    return sum(launched)


@pytest.mark.parametrize("kind", ["iou", "giou", "diou", "ciou"])
def test_matrices(kind):
    assert 0 < launches(partial(fastiou.pairwise, kind=kind), "meta") <= launches(peers.torchvision_matrix(kind), "cpu")


@pytest.mark.parametrize("kind", ["giou", "diou", "ciou"])
def test_losses(kind):
    assert 0 < launches(partial(fastiou.box_loss, kind=kind), "meta") <= launches(peers.torchvision_loss(kind), "cpu")
