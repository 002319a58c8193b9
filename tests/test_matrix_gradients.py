"""One matrix on CPU tensors gets its gradient from a kernel, and a batch from torch's own differentiation."""

from functools import partial

import numpy as np
import pytest

import fastiou
import peers
import scenes

torch = peers.need("torch")

UPRIGHT_CASES = [("xyxy", kind) for kind in ("iou", "giou", "diou", "ciou", "eiou", "siou", scenes.NWD)]
CASES = [
    *UPRIGHT_CASES,
    *[(fmt, "ciou") for fmt in scenes.FORMATS[1:]],
    *[(fmt, kind) for fmt in scenes.SHAPE_SCENES for kind in ("iou", "giou", "diou")],
    ("cxcywh_rad", "probiou"),
]


def leaves(fmt, counts=(45, 7), dtype="d"):
    scene = scenes.SHAPE_SCENES.get(fmt) or scenes.in_format(scenes.boxes, "xyxy", fmt)
    return [torch.tensor(scene(count, seed, dtype, 60), requires_grad=True) for seed, count in enumerate(counts)]


def both_gradients(a, b, weights, *arguments, **options):
    matrix, batch = (
        fastiou.pairwise(a, b, *arguments, **options),
        fastiou.pairwise(a[None], b, *arguments, **options)[0],
    )
    assert "CompiledMatrix" in matrix.grad_fn.name()
    return [torch.autograd.grad(result, (a, b), weights) for result in (matrix, batch)]


@pytest.mark.parametrize(("fmt", "kind"), CASES, ids=str)
def test_the_kernel_agrees_with_autograd(fmt, kind):
    weights = np.random.default_rng(0).normal(size=(45, 7))
    weights[:, 2] = weights[33:, 4] = 0
    ours, theirs = both_gradients(*leaves(fmt), torch.tensor(weights), kind, fmt=fmt, workers=2)
    assert all(part.any() for part in ours)
    torch.testing.assert_close(ours, theirs, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize(("fmt", "kind"), UPRIGHT_CASES, ids=str)
def test_shared_edges_and_boxes_without_area(fmt, kind):
    a, b = ((side.detach() / 50).round().requires_grad_() for side in leaves(fmt))
    torch.testing.assert_close(*both_gradients(a, b, torch.ones(45, 7, dtype=a.dtype), kind))


@pytest.mark.parametrize("counts", [(3000, 5), (5, 3000), (0, 4), (4, 0)])
def test_long_and_empty_sides_in_float32(counts):
    ours, theirs = both_gradients(*leaves("xyxy", counts, "f"), torch.ones(()).expand(counts), "giou")
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_one_tensor_on_both_sides_and_a_result_changed_in_place():
    a = leaves("xyxy")[0]
    ours, theirs = (
        torch.autograd.grad(fastiou.pairwise(first, a, "diou").triu_(1).square().sum(), a) for first in (a, a[None])
    )
    torch.testing.assert_close(ours, theirs)


def test_second_derivatives_and_vectorised_jacobians():
    a, b = leaves("xyxy", (3, 2))
    assert torch.autograd.gradgradcheck(lambda a, b: fastiou.pairwise(a, b, "giou"), (a, b))
    jacobians = [torch.autograd.functional.jacobian(fastiou.pairwise, (a, b), vectorize=flag) for flag in (False, True)]
    torch.testing.assert_close(*jacobians)


def test_boxes_may_change_before_the_backward_pass():
    a, b = leaves("xyxy")
    b = b.detach()
    expected, matrix = torch.autograd.grad(fastiou.pairwise(a, b).sum(), a), fastiou.pairwise(a, b)
    b *= 2
    torch.testing.assert_close(torch.autograd.grad(matrix.sum(), a), expected)


def test_a_tall_matrix_can_be_viewed():
    assert fastiou.pairwise(*leaves("xyxy", (300, 6))).view(-1).shape == (1800,)


@pytest.mark.parametrize(
    ("compiled", "by_formulas"),
    [
        (partial(fastiou.pairwise, kind="giou"), lambda a, b: fastiou.pairwise(a[None], b, "giou")[0]),
        (partial(fastiou.box_loss, kind="giou"), lambda a, b: 1 - fastiou.paired(a, b, "giou")),
    ],
    ids=["pairwise", "box_loss"],
)
def test_inference_tensors_tangents_and_transforms(compiled, by_formulas):
    a, b = leaves("xyxy", (5, 5))
    with torch.inference_mode():
        teacher = b.detach().clone()

    def uses(function):
        result, forward_ad = function(a, b), torch.autograd.forward_ad
        ones = torch.ones_like(result)
        with forward_ad.dual_level():
            (gradient,) = torch.autograd.grad((function(a, b) * forward_ad.make_dual(ones, 2 * ones)).sum(), a)
            tangent = forward_ad.unpack_dual(gradient).tangent
        return [
            tangent,
            torch.autograd.grad(function(a, teacher).sum(), a),
            torch.vmap(lambda weight: (weight * function(a, b)).sum())(torch.arange(3.0)),
            torch.func.grad(lambda v: torch.autograd.grad(result, a, v, create_graph=True)[0].square().sum())(ones),
        ]

    torch.testing.assert_close(uses(compiled), uses(by_formulas))
