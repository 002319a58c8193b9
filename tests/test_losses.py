"""Losses and their analytic gradients, in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import reference
import scenes

LOSSES = ["iou", "giou", "diou", "ciou", "eiou", "siou", scenes.NWD, "log_iou"]
every_loss = pytest.mark.parametrize("kind", LOSSES, ids=str)
PRED, TARGET = scenes.boxes(300, 1, float, 60), scenes.boxes(300, 2, float, 60)


@every_loss
def test_values(kind, dtype):
    pred, target = PRED.astype(dtype), TARGET.astype(dtype)
    value = reference.paired(pred, target, "iou" if kind == "log_iou" else kind)
    expected = -np.log(value.clip(1e-6)) if kind == "log_iou" else 1 - value
    losses = fastiou.box_loss(pred[:, [2, 1, 0, 3]].reshape(2, 5, 30, 4), target.reshape(2, 5, 30, 4), kind)
    assert (losses.shape, losses.dtype) == ((2, 5, 30), dtype)
    assert_allclose(losses.ravel(), expected, atol=2e-6 if dtype is np.float32 else 1e-12)
    for variant in ("constant_alpha", "authors", "full"):
        assert_array_equal(fastiou.box_loss_and_grad(pred, target, kind, ciou_gradient=variant).loss, losses.ravel())


@every_loss
@pytest.mark.parametrize("fmt", scenes.FORMATS)
def test_gradients_match_finite_differences(kind, fmt):
    flipped = np.vstack([PRED[:150], PRED[150:, [2, 3, 0, 1]]])
    pred, target = fastiou.convert(flipped, "xyxy", fmt), fastiou.convert(TARGET, "xyxy", fmt)
    options = {"fmt": fmt, "weights": np.arange(300) % 3, "ciou_gradient": "full"}

    def loss(step):
        return fastiou.box_loss(pred + step, target, kind, **options)

    expected = np.stack([(loss(step) - loss(-step)) / 2e-6 for step in np.eye(4) * 1e-6], axis=1)
    assert_allclose(fastiou.box_loss_and_grad(pred, target, kind, **options).grad, expected, atol=1e-7, rtol=1e-5)
    mean = fastiou.box_loss_and_grad(pred, target, kind, reduction="mean", **options)
    assert mean.loss == pytest.approx(loss(0).mean())
    assert_allclose(mean.grad * 300, expected, atol=1e-7, rtol=1e-5)


def test_the_authors_gradient_drops_the_squared_diagonal():
    def grad(kind, **options):
        return fastiou.box_loss_and_grad(PRED / 300, TARGET / 300, kind, **options).grad

    squared_diagonal = (((PRED[:, 2:] - PRED[:, :2]) / 300) ** 2).sum(1, keepdims=True)
    expected = (grad("ciou") - grad("diou")) * squared_diagonal
    assert_allclose(grad("ciou", ciou_gradient="authors") - grad("diou"), expected, atol=1e-12)


@every_loss
def test_degenerate_boxes_are_finite(kind, dtype):
    pred, target = (scenes.grid_boxes(2000, seed, dtype, 3) for seed in (1, 2))
    for scale in (1, 1e-17, 1e-21, 1e-30, 1e17):
        loss, grad = fastiou.box_loss_and_grad(pred * dtype(scale), target * dtype(scale), kind)
        assert np.isfinite(loss).all()
        assert np.isfinite(grad).all()
    tiny = [8.5, 47.25, 8.50002, 47.25002]
    assert fastiou.box_loss(tiny, tiny, kind) == 0


@every_loss
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_prediction_passes_through_unless_its_weight_is_zero(kind, bad):
    pred, target = PRED[:5].copy(), TARGET[:5].copy()
    pred[range(4), range(4)] = bad
    loss, grad = fastiou.box_loss_and_grad(pred, target, kind)
    assert np.isnan(loss).tolist() == np.isnan(grad).any(1).tolist() == [True] * 4 + [False]
    assert_array_equal(fastiou.box_loss(pred, target, kind), loss)
    target[0], target[1] = bad, [9, 9, 0, 0]
    masked = fastiou.box_loss_and_grad(pred, target, kind, weights=[[0], [0], [0], [0], [2]], reduction="mean")
    assert masked.loss == pytest.approx(2 * loss[4] / 5)
    assert not masked.grad[:4].any()
    with pytest.raises(ValueError, match="target row 1"):
        fastiou.box_loss(pred, target, kind, weights=[0, 1, 0, 0, 1])


@pytest.mark.parametrize("kind", LOSSES[:4])
@pytest.mark.parametrize("fmt", ["cxcywh", "xywh"])
@pytest.mark.parametrize("side", [2, 3])
def test_a_side_of_zero_opens(kind, fmt, side):
    pred, target = np.array([[5, 5, 4, 4.0]]), np.array([[5, 5, 4, 4.0]])
    pred[0, side] = 0
    pred, target = fastiou.convert(pred, "cxcywh", fmt), fastiou.convert(target, "cxcywh", fmt)
    slope = fastiou.box_loss_and_grad(pred, target, kind, fmt=fmt).grad[0, side]
    assert slope == -0.25 if kind == "giou" else slope < -0.1


def test_reductions_and_shapes():
    assert fastiou.box_loss([], [], reduction="mean") == 0
    assert fastiou.box_loss(PRED, TARGET, reduction="sum") == pytest.approx(fastiou.box_loss(PRED, TARGET).sum())
    shared = fastiou.box_loss_and_grad(PRED[:1], TARGET).grad
    assert_allclose(shared, fastiou.box_loss_and_grad(PRED[[0] * 300], TARGET).grad.sum(0, keepdims=True))
    with pytest.raises(ValueError, match="one value for each row"):
        fastiou.box_loss(PRED, TARGET, weights=np.ones((300, 4)))
    with pytest.raises(ValueError, match="do not broadcast"):
        fastiou.box_loss(PRED, TARGET[:7])


def test_smooth_l1():
    pred, target = np.array([[0.1, -0.25], [-2, 0], [np.nan, 1]]), np.zeros((3, 2))
    expected, positive = np.array([[0.02, 0.125], [1.875, 0], [0, 0]]), [True, True, False]
    assert_allclose(fastiou.smooth_l1_loss(pred, target, sigma=2, positive=positive), expected)
    for reduction, divisor in [("sum", 1), ("mean", 6), ("per_positive", 2)]:
        result = fastiou.smooth_l1_loss(pred, target, sigma=2, positive=positive, reduction=reduction)
        assert result == pytest.approx(expected.sum() / divisor)
    assert fastiou.smooth_l1_loss(pred, target, positive=[False] * 3, reduction="per_positive") == 0
    assert np.isnan(fastiou.smooth_l1_loss(pred, target, reduction="sum"))
