"""The losses of the other shapes, and their gradients on every path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import scenes
from test_rotated_values import DEG, QUAD, RAD, hard_pairs

SCENES = scenes.SHAPE_SCENES
CASES = [(fmt, kind) for fmt in SCENES for kind in ("iou", "giou", "diou")] + [(RAD, "probiou"), (RAD, "log_iou")]
every_case = pytest.mark.parametrize(("fmt", "kind"), CASES)


def slopes(pred, target, kind, fmt, step=1e-6):
    """From below and from above."""
    steps, here = np.eye(pred.shape[1]) * step, fastiou.box_loss(pred, target, kind, fmt=fmt)[:, None]
    moved = (
        np.stack([fastiou.box_loss(pred + sign * each, target, kind, fmt=fmt) for each in steps], 1) for sign in (-1, 1)
    )
    return (here - next(moved)) / step, (next(moved) - here) / step


@every_case
def test_values_and_finite_differences(fmt, kind):
    pred, target = SCENES[fmt](300, 1, float, 70), SCENES[fmt](300, 2, float, 70)
    loss, grad = fastiou.box_loss_and_grad(pred, target, kind, fmt=fmt)
    assert_array_equal(loss, fastiou.box_loss(pred, target, kind, fmt=fmt))
    if kind != "log_iou":
        assert_array_equal(loss, 1 - fastiou.paired(pred, target, kind, fmt=fmt))
    assert_allclose(grad, np.mean(slopes(pred, target, kind, fmt), axis=0), atol=2e-7, rtol=1e-5)
    single = fastiou.box_loss_and_grad(np.float32(pred), np.float32(target), kind, fmt=fmt).grad
    assert_allclose(single, grad, atol=2e-5, rtol=2e-2 if kind == "log_iou" else 1e-3)


# As a quad, a rectangle has two equal diagonals, and DIoU a kink where they are the diameter.
@pytest.mark.parametrize(("kind", "fmt"), [("iou", DEG), ("giou", DEG), ("diou", DEG), ("iou", QUAD), ("giou", QUAD)])
@pytest.mark.parametrize("base", [0, 90, 37])
@pytest.mark.parametrize("turn", [0, 90, 1e-7])
def test_parallel_and_vertical_edges(kind, fmt, base, turn):
    """Where autograd through the formulas for the areas would be wrong."""
    pred, target = scenes.rotated(200, 1, float, 70), scenes.rotated(200, 2, float, 70)
    pred[:, 4], target[:, 4] = base, base + turn
    pred, target = fastiou.convert(pred, DEG, fmt), fastiou.convert(target, DEG, fmt)
    grad = fastiou.box_loss_and_grad(pred, target, kind, fmt=fmt).grad
    assert_allclose(grad, np.mean(slopes(pred, target, kind, fmt, 1e-5), axis=0), atol=1e-6)


@pytest.mark.parametrize("family", ["identical", "quarter turn", "slid", "wider", "touching"])
@pytest.mark.parametrize("fmt", [DEG, QUAD])
def test_on_shared_edges_a_slope_stays_near_its_two_sides(family, fmt):
    pred, target = (fastiou.convert(boxes, DEG, fmt) for boxes in hard_pairs(family, 100, float))
    grad, sides = fastiou.box_loss_and_grad(pred, target, "iou", fmt=fmt).grad, slopes(pred, target, "iou", fmt)
    assert (abs(grad) <= 2 * np.abs(sides).max(axis=(0, 2))[:, None] + 1e-6).all()


@every_case
def test_equal_touching_and_empty_boxes(fmt, kind, dtype):
    boxes = SCENES[fmt](200, 1, dtype, 70)
    if fmt != QUAD or kind != "giou":  # a quad with a dent is short of its hull
        loss, grad = fastiou.box_loss_and_grad(boxes, boxes, kind, fmt=fmt)
        assert not loss.any()
        assert_allclose(grad, 0, atol=1e-5)
    lattice = np.random.default_rng(0).integers(0, 3, (2, 3000, boxes.shape[1])).astype(dtype)
    for scale in (1, 1e-10, 1e-30, 1e11):
        loss, grad = fastiou.box_loss_and_grad(*lattice * dtype(scale), kind, fmt=fmt, inverted="clamp")
        assert np.isfinite(loss).all()
        assert np.isfinite(grad).all()


def test_a_negative_or_zero_side_and_a_crossed_quad():
    target = [[5, 5, 4, 4, 0.3]]
    flipped = fastiou.box_loss_and_grad([[5, 6, -2, 3, 0.1]], target, fmt=RAD)
    plain = fastiou.box_loss_and_grad([[5, 6, 2, 3, 0.1]], target, "diou", fmt=RAD)
    assert_allclose([*flipped.loss, *flipped.grad[0]], [*plain.loss, *plain.grad[0] * [1, 1, -1, 1, 1]])
    assert fastiou.box_loss_and_grad([[5, 5, 0, 2, 0.1]], target, "iou", fmt=RAD).grad[0, 2] == pytest.approx(-2 / 16)
    crossed = fastiou.box_loss_and_grad([[[0, 0], [4, 4], [4, 0], [0, 4]]], [0, 0, 8, 0, 8, 4, 0, 4], "iou", fmt=QUAD)
    assert (crossed.loss, crossed.grad.shape) == (0.5, (1, 4, 2))


@every_case
def test_autograd(torch, fmt, kind, dtype):
    from test_torch import by_formulas, gradients

    pred, target = SCENES[fmt](100, 1, dtype, 70), SCENES[fmt](100, 2, dtype, 70)
    pred[:5], pred[5:9] = target[:5], 0
    if fmt == QUAD:
        pred = pred.reshape(-1, 4, 2)
    compiled = gradients(lambda a, b: fastiou.box_loss(a, b, kind, fmt=fmt), pred, target)
    formulas = gradients(lambda a, b: by_formulas(a, b, kind, fmt=fmt), pred, target)
    assert all(part.isfinite().all() for part in formulas)
    tolerance = {"atol": 1e-4, "rtol": 2e-2} if dtype is np.float32 else {"atol": 1e-9, "rtol": 1e-7}
    torch.testing.assert_close([part[9:] for part in formulas], [part[9:] for part in compiled], **tolerance)
    torch.testing.assert_close(formulas[0], compiled[0], **tolerance)
    assert_allclose(compiled[1][0], fastiou.box_loss_and_grad(pred, target, kind, fmt=fmt).grad[0])


@pytest.mark.parametrize("fmt", SCENES)
def test_matrices_conversions_and_coders_on_torch(torch, fmt):
    a, b = SCENES[fmt](4, 1, float, 40), SCENES[fmt](4, 2, float, 40)
    if fmt == QUAD:  # convex ones: around a triangle, several rectangles tie for the smallest
        a = fastiou.convert(scenes.rotated(4, 1, float, 40), DEG, QUAD) + np.random.default_rng(0).random((4, 8))
    rule = {"rule": "mmrotate", "edge_swap": True} if fmt in scenes.ROTATED_FORMATS else {}
    functions = [lambda a, b, kind=kind: fastiou.pairwise(a, b, kind, fmt=fmt) for kind in ("giou", "diou", "ios")]
    functions += [
        lambda a, b, dst=dst: fastiou.convert(a, fmt, dst) + fastiou.area(b, fmt=fmt)[:, None]
        for dst in scenes.RELATED[fmt]
    ]
    if fmt != QUAD:
        functions.append(
            lambda a, b: fastiou.decode_deltas(fastiou.encode_deltas(a, b, fmt=fmt, **rule) / 2, b, fmt=fmt, **rule)
        )
    leaves = [torch.tensor(boxes, requires_grad=True) for boxes in (a, b)]
    for function in functions:
        assert_allclose(function(*leaves).detach(), function(a, b), atol=1e-10)
        assert torch.autograd.gradcheck(function, leaves, fast_mode=True)
        assert function(*[leaf.to("meta") for leaf in leaves]).is_meta


def test_rotated_areas_refuse_a_second_derivative(torch):
    pred, target = (torch.tensor(scenes.rotated(3, seed, float, 30), requires_grad=True) for seed in (1, 2))
    (gradient,) = torch.autograd.grad(fastiou.box_loss(pred, target, "iou", fmt=RAD).sum(), pred, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        gradient.norm().backward()
    assert torch.autograd.gradgradcheck(lambda a, b: fastiou.box_loss(a, b, "probiou", fmt=RAD), (pred, target))


@pytest.mark.slow
@pytest.mark.parametrize("fmt", SCENES)
def test_compiles_to_one_graph(torch, fmt):
    from test_torch import gradients

    def loss(a, b):
        return fastiou.box_loss(a, b, "iou", fmt=fmt)

    torch.compiler.reset()
    scene = SCENES[fmt](9, 1, float, 40), SCENES[fmt](9, 2, float, 40)
    torch.testing.assert_close(
        gradients(torch.compile(loss, fullgraph=True, backend="eager"), *scene), gradients(loss, *scene)
    )


def test_ultralytics_obb_loss_with_our_assigner_and_probiou(torch):
    torch.manual_seed(0)
    tasks, losses = peers.ultralytics("nn.tasks"), peers.ultralytics("utils.loss")
    model = tasks.OBBModel("yolo11n-obb.yaml", nc=3, verbose=False)
    model.args = peers.ultralytics("cfg").get_cfg()
    gts = np.float32(scenes.rotated(12, 0, float, 0.6, (0.04, 0.4)) + np.array([0.2, 0.2, 0, 0, 0]))
    batch = {"batch_idx": torch.arange(12) // 6, "cls": torch.arange(12) % 3, "bboxes": torch.tensor(gts)}
    shapes = {"boxes": 64, "scores": 3, "angle": 1}
    preds = {name: torch.randn(2, size, 336, requires_grad=True) for name, size in shapes.items()}
    preds["boxes"] = (preds["boxes"] - 0.4 * (torch.arange(64) % 16)[:, None]).detach().requires_grad_()
    preds["feats"] = [torch.empty(2, 1, side, side) for side in (16, 8, 4)]

    def assign(scores, boxes, points, labels, gts, mask):
        found = [
            fastiou.match_task_aligned(points, *image, fmt=RAD)
            for image in zip(boxes, scores, gts * mask, labels, strict=True)
        ]
        index = torch.stack([match.gt_index for match in found])
        targets = gts.gather(1, index.clamp(min=0)[..., None].expand(-1, -1, 5))
        return None, targets, torch.stack([match.class_targets for match in found]), index >= 0, None

    def probiou(pred, target, floor):
        pred, target = (
            torch.cat([b[:, :2], (b[:, 2:4] ** 2 + 12 * floor).sqrt(), b[:, 4:]], 1) for b in (pred, target)
        )
        return 1 - fastiou.box_loss(pred, target, "probiou", fmt=RAD)[:, None]

    def run(criterion):
        parts = criterion.loss(preds, batch)[0]
        return parts, *torch.autograd.grad(parts.sum(), [preds[name] for name in shapes])

    expected, ours = run(losses.v8OBBLoss(model)), losses.v8OBBLoss(model)
    ours.assigner = assign
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(losses, "probiou", probiou)
        torch.testing.assert_close(run(ours), expected, rtol=2e-3, atol=1e-4)
    assert (expected[0] > 0).all()
