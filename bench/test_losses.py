"""Losses, forward and backward, against torchvision with all its threads."""

from functools import partial

import numpy as np
import pytest

import fastiou
import peers
import scenes
from race import OURS, Case, race


def rows(count):
    target = scenes.boxes(count)
    return scenes.jittered(target, share=0.2), target


def forward_and_backward(loss, pred, target, device="cpu"):
    torch = peers.need("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    pred, target = peers.tensor(pred).to(device).requires_grad_(), peers.tensor(target).to(device)

    def call():
        pred.grad = None
        loss(pred, target, reduction="sum").backward()
        if device == "cuda":
            torch.cuda.synchronize()
        return pred.grad

    return call, lambda gradient: gradient.cpu()


def torchvision(kind, *scene, **options):
    return forward_and_backward(peers.torchvision_loss(kind), *scene, **options)


def loss_case(kind, count, target):
    ours = partial(forward_and_backward, partial(fastiou.box_loss, kind=kind))
    contenders = {OURS: ours, "torchvision": partial(torchvision, kind)}
    return Case("Losses", f"{kind} {count:,} pairs", partial(rows, count), contenders, target)


def numpy_loss(pred, target):
    return partial(fastiou.box_loss_and_grad, pred, target, reduction="sum"), lambda result: result.grad


def smooth_l1(count, masked):
    mask = np.arange(count) % 100 == 0

    def ours(*scene):
        options = {"positive": peers.tensor(mask)} if masked else {}
        return forward_and_backward(partial(fastiou.smooth_l1_loss, **options), *scene)

    def theirs(*scene):
        loss, flags = peers.need("torch").nn.functional.smooth_l1_loss, peers.tensor(mask)
        return forward_and_backward((lambda a, b, **k: loss(a[flags], b[flags], **k)) if masked else loss, *scene)

    name = f"`smooth_l1_loss` {count:,} rows" + ", 1% positive" * masked
    return Case("Losses", name, partial(rows, count), {OURS: ours, "torch": theirs}, 1)


test_cpu = race(
    [
        *[loss_case("ciou", count, target) for count, target in [(300, 8), (20_000, 10), (200_000, 1)]],
        *[loss_case(kind, 2000, 1) for kind in ("giou", "diou")],
        *[
            Case(
                "Losses",
                f"`box_loss_and_grad` {n:,} pairs",
                partial(rows, n),
                {OURS: numpy_loss, "torchvision": partial(torchvision, "ciou")},
                1,
            )
            for n in (300, 20_000)
        ],
        smooth_l1(300, False),
        smooth_l1(200_000, False),
        smooth_l1(200_000, True),
    ]
)


def matrix_and_gradient(function, a, b):
    a, b, weights = peers.tensor(a).requires_grad_(), peers.tensor(b), peers.tensor(np.ones((len(a), len(b)), "f"))
    grad = peers.need("torch").autograd.grad
    return lambda: grad(function(a, b), a, weights)[0]


test_matrices = race(
    Case(
        "Matrices on CPU tensors, forward and backward",
        f"{kind} {count:,} × {count:,}",
        partial(rows, count),
        {
            OURS: partial(matrix_and_gradient, partial(fastiou.pairwise, kind=kind)),
            "torchvision": lambda a, b, kind=kind: matrix_and_gradient(peers.torchvision_matrix(kind), a, b),
        },
        1,
    )
    for kind in ("iou", "ciou")
    for count in (30, 1000)
)
