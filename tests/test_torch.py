"""Gradients, devices and `torch.compile`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import scenes
from test_losses import LOSSES, PRED, TARGET

torch = peers.need("torch")
VARIANTS = [(kind, "constant_alpha") for kind in LOSSES] + [("ciou", "authors"), ("ciou", "full")]


def leaf(array, **options):
    return torch.tensor(array, requires_grad=True, **options)


def gradients(function, *arrays):
    tensors = [leaf(array) for array in arrays]
    result = function(*tensors)
    upstream = torch.linspace(1, 2, result.numel(), dtype=result.dtype).reshape(result.shape)
    return [result.detach(), *torch.autograd.grad(result, tensors, upstream)]


def by_formulas(pred, target, *arguments, **options):
    """Weights that need gradients send a CPU call down the path that other devices take."""
    weights = torch.ones((), dtype=pred.dtype, requires_grad=True) * options.pop("weights", 1)
    return fastiou.box_loss(pred, target, *arguments, weights=weights, **options)


@pytest.mark.parametrize("kind", ["giou", "diou", "ciou"])
@pytest.mark.parametrize("loss", [fastiou.box_loss, by_formulas])
def test_losses_against_torchvision(kind, loss):
    expected = gradients(lambda a, b: peers.torchvision_loss(kind)(a, b, eps=1e-30), PRED, TARGET)
    torch.testing.assert_close(gradients(lambda a, b: loss(a, b, kind), PRED, TARGET), expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("kind", scenes.KINDS[:4])
def test_matrices_against_torchvision(kind):
    expected = gradients(peers.torchvision_matrix(kind), PRED[:30], TARGET[:20])
    result = gradients(lambda a, b: fastiou.pairwise(a, b, kind), PRED[:30], TARGET[:20])
    torch.testing.assert_close(result, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize(("kind", "variant"), VARIANTS)
@pytest.mark.parametrize("fmt", ["xyxy", "cxcywh"])
def test_both_paths_agree_on_ties_and_degenerate_boxes(kind, variant, fmt):
    pred, target = scenes.grid_boxes(3000, 1, float, 4), scenes.grid_boxes(3000, 2, float, 4)
    pred[::3] = pred[::3, [2, 1, 0, 3]]
    pred, target = fastiou.convert(pred, "xyxy", fmt), fastiou.convert(target, "xyxy", fmt)
    options = {"ciou_gradient": variant, "fmt": fmt, "weights": torch.arange(3000) % 4}
    expected = gradients(lambda a, b: by_formulas(a, b, kind, **options), pred, target)
    torch.testing.assert_close(gradients(lambda a, b: fastiou.box_loss(a, b, kind, **options), pred, target), expected)
    fixed_target = gradients(lambda a: fastiou.box_loss(a, target, kind, **options), pred)
    torch.testing.assert_close(fixed_target, expected[:2])


@pytest.mark.parametrize("kind", LOSSES)
def test_first_and_second_derivatives_are_true(kind):
    def loss(a, b):
        return fastiou.box_loss(a, b, kind, ciou_gradient="full", reduction="mean", weights=[1, 0, 2])

    arguments = leaf(PRED[:6].reshape(2, 3, 4)), leaf(TARGET[:3])
    assert torch.autograd.gradcheck(loss, arguments, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(loss, arguments)


@pytest.mark.parametrize("function", [fastiou.box_loss, by_formulas, fastiou.paired, fastiou.pairwise])
def test_a_held_alpha_refuses_a_second_derivative(function):
    pred = leaf(PRED[:4])
    total = function(pred, TARGET[:4], "ciou").sum()
    (gradient,) = torch.autograd.grad(total, pred, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        (total + gradient.norm()).backward()


DIFFERENTIABLE = {
    "pairwise": lambda a, b: fastiou.pairwise(a, b, "giou", fmt="xywh"),
    "pairwise ioa": lambda a, b: fastiou.pairwise(a[None], b, "ioa", inverted="clamp"),
    "paired": lambda a, b: fastiou.paired(a, b, "diou", fmt="yxyx"),
    "list of rows": lambda a, b: fastiou.paired(list(a), [list(row) for row in b], "ios"),
    "convert": lambda a, b: fastiou.convert(a + b, "cxcywh", "xywh"),
    "area": lambda a, b: fastiou.area(a + b, fmt="xyxy_inclusive"),
    "clip": lambda a, b: fastiou.clip(a - b, width=50, height=30),
    "encode_deltas": lambda a, b: fastiou.encode_deltas(a, b, weights=(10, 10, 5, 5)),
    "decode_deltas": lambda a, b: fastiou.decode_deltas(a / 30, b, fmt="cxcywh"),
    "encode_distances": lambda a, b: fastiou.encode_distances(a, b[:, :2], max_distance=90),
    "decode_distances": lambda a, b: fastiou.decode_distances(a, b[:, :2]),
    "box_loss": lambda a, b: fastiou.box_loss(a, b, "giou", reduction="mean", weights=a[:, 0]),
    "smooth_l1": lambda a, b: fastiou.smooth_l1_loss(a, b, sigma=0.2, positive=b[:, 0] > 20, reduction="per_positive"),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_differentiable_functions(name):
    function, arguments = DIFFERENTIABLE[name], (leaf(PRED[:5]), leaf(TARGET[:5]))
    assert_allclose(function(*arguments).detach(), function(PRED[:5], TARGET[:5]), atol=1e-11)
    assert torch.autograd.gradcheck(function, arguments, check_forward_ad=True)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_no_value_is_read_off_the_cpu(name):
    """Meta tensors have no values, so anything that would wait for a device fails on them."""
    result = DIFFERENTIABLE[name](leaf(PRED[:5], device="meta"), leaf(TARGET[:5], device="meta"))
    assert result.is_meta
    assert result.requires_grad


@pytest.mark.slow
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_compiles_to_one_graph(name):
    torch.compiler.reset()
    compiled = torch.compile(DIFFERENTIABLE[name], fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(*(gradients(f, PRED[:5], TARGET[:5]) for f in (compiled, DIFFERENTIABLE[name])))


@pytest.mark.slow
def test_compiled_ciou_as_the_first_call_of_a_process(python):
    python("""
        import torch, fastiou, scenes
        pred, target = torch.tensor(scenes.boxes(50, 1), requires_grad=True), torch.tensor(scenes.boxes(50, 2))
        loss = torch.compile(lambda a, b: fastiou.box_loss(a, b, reduction="mean"), fullgraph=True)(pred, target)
        loss.backward()
        expected = fastiou.box_loss_and_grad(pred, target, reduction="mean")
        torch.testing.assert_close((loss, pred.grad), tuple(expected))
    """)


def test_function_transforms():
    pred, target = torch.tensor(PRED[:6]), torch.tensor(TARGET[:6])
    per_row = torch.func.vmap(torch.func.grad(lambda a, b: fastiou.box_loss(a, b).sum()))(pred, target)
    assert_allclose(per_row, fastiou.box_loss_and_grad(PRED[:6], TARGET[:6]).grad, atol=1e-12)


@pytest.mark.parametrize("loss", [fastiou.box_loss, by_formulas])
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_precision_computes_in_float32(loss, half):
    pred, target = leaf(PRED * 5, dtype=half), torch.tensor(TARGET * 5, dtype=half)
    with torch.autocast("cpu", half):
        result = loss(pred, target, reduction="sum")
    result.backward()
    expected = fastiou.box_loss_and_grad(pred.float(), target.float(), reduction="sum")
    torch.testing.assert_close(result, expected.loss)
    torch.testing.assert_close(pred.grad, expected.grad.to(half))


@pytest.mark.parametrize("loss", [fastiou.box_loss, by_formulas])
@pytest.mark.parametrize("kind", LOSSES)
def test_bad_rows(loss, kind):
    pred, target = PRED[:3].copy(), TARGET[:3].copy()
    pred[0, 2], pred[1, 1], target[0] = np.nan, np.inf, np.nan
    value, by_pred, by_target = gradients(lambda a, b: loss(a, b, kind, weights=torch.tensor([0, 1, 1])), pred, target)
    assert value.isnan().tolist() == by_pred.isnan().any(1).tolist() == [False, True, False]
    assert not by_pred[0].any()
    assert not by_target[0].any()
    with pytest.raises(ValueError, match="target row 0"):
        loss(leaf(pred), target, kind)
    assert loss(leaf(PRED[:0]), TARGET[:0], kind, reduction="mean") == 0


@pytest.mark.parametrize("loss", [fastiou.box_loss, by_formulas])
@pytest.mark.parametrize("kind", LOSSES[:4])
def test_a_box_without_width_opens(loss, kind):
    pred, target = np.array([[5, 5, 0, 4.0]]), np.array([[5, 5, 4, 4.0]])
    expected = fastiou.box_loss_and_grad(pred, target, kind, fmt="cxcywh").grad
    assert_allclose(gradients(lambda a: loss(a, target, kind, fmt="cxcywh"), pred)[1], expected, atol=1e-15)


def test_options_carry_gradients_too():
    def options(size, sigma, weights):
        clipped = fastiou.clip(PRED[:5], width=size, height=2 * size)
        deltas = fastiou.encode_deltas(clipped, TARGET[:5], weights=weights)
        return fastiou.smooth_l1_loss(deltas, 0 * PRED[:5], sigma=sigma)

    assert torch.autograd.gradcheck(options, [leaf(np.array(x)) for x in (70.5, 0.9, [1.0, 2, 3, 4])])


def test_sampling_follows_torch_s_seed():
    match = fastiou.match_anchors(scenes.retinanet_anchors(64, 64), torch.tensor([[0.0, 0, 40, 40]]))

    def draw(seed, **options):
        torch.manual_seed(seed)
        return [fastiou.sample_anchors(match, **options).negative.tolist() for _ in range(2)]

    assert draw(1) == draw(1) != draw(2)
    assert draw(1)[0] != draw(1)[1]
    assert draw(1, rng=torch.Generator().manual_seed(5)) == draw(2, rng=torch.Generator().manual_seed(5))


def test_an_old_torch_is_refused(python):
    python(r"""
        import pytest, torch, fastiou
        torch.__version__ = "2.3.1+cpu"
        for function in (fastiou.pairwise, fastiou.best_match):
            with pytest.raises(RuntimeError, match=r"torch 2\.4 or later.*2\.3\.1"):
                function(torch.ones(1, 4), torch.ones(1, 4))
    """)


def test_index_functions_return_detached_tensors():
    boxes, scores = (leaf(part) for part in scenes.detections(60))
    results = [
        fastiou.nms(boxes, scores),
        *fastiou.soft_nms(boxes, scores),
        *fastiou.merge_boxes(boxes, scores),
        *fastiou.fuse_boxes([boxes], [scores]),
        *fastiou.postprocess(boxes, scores),
        *fastiou.best_match(boxes, boxes),
        *fastiou.overlapping_pairs(boxes),
        *fastiou.match_boxes(boxes, boxes),
        *fastiou.match_atss(boxes, boxes, level_sizes=[60]),
        *fastiou.match_detections(boxes, scores, boxes),
        *fastiou.sample_anchors(fastiou.match_anchors(scenes.retinanet_anchors(64, 64), boxes)),
    ]
    assert all(isinstance(result, torch.Tensor) and not result.requires_grad for result in results)
    assert_array_equal(results[0], fastiou.nms(*scenes.detections(60)))


@pytest.mark.slow
def test_a_whole_training_step_compiles():
    anchors, (points, *head) = scenes.retinanet_anchors(64, 64), scenes.head_predictions(3, side=64, classes=2)
    boxes, scores, gts, labels = map(torch.tensor, head)

    def step(deltas):
        targets = fastiou.assign_targets(fastiou.match_anchors(anchors, gts), anchors, gts, labels, coder="boxes")
        return (
            fastiou.box_loss(fastiou.decode_deltas(deltas, anchors), targets.boxes, weights=targets.positive).sum()
            + fastiou.match_task_aligned(points, boxes, scores, gts, labels).overlap.sum()
            + fastiou.match_queries(boxes[None], scores[None], [gts], [labels], image_size=(64, 64))[0].pairs.sum()
            + fastiou.nms(boxes, scores[:, 0]).sum()
            + fastiou.best_match(anchors, gts).value.sum()
        )

    torch.compiler.reset()
    deltas = np.full((len(anchors), 4), 0.1, "f")
    torch.testing.assert_close(gradients(torch.compile(step, backend="aot_eager"), deltas), gradients(step, deltas))
    assert not anchors.boxes.flags.writeable


def test_tracing_and_transforms_refuse_what_they_cannot_follow():
    boxes, scores = map(torch.tensor, scenes.detections(9))
    with pytest.raises(TypeError, match="as a constant"):
        torch.jit.trace(lambda boxes: fastiou.nms(boxes, scores), boxes)
    with pytest.raises(TypeError, match="transforms"):
        torch.func.grad(lambda boxes: boxes[fastiou.nms(boxes, scores)].sum())(boxes)
    forward = torch.func.jacfwd(lambda pred: fastiou.box_loss(pred, TARGET[:2]).sum())
    assert_allclose(forward(torch.tensor(PRED[:2])), fastiou.box_loss_and_grad(PRED[:2], TARGET[:2]).grad)
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jacfwd(forward)(torch.tensor(PRED[:2]))


def test_gradients_switch_no_check_off():
    pred, many = leaf(PRED[:3]), torch.zeros(1_000_000, 4)
    with pytest.raises(ValueError, match="mask"):
        fastiou.smooth_l1_loss(pred, TARGET[:3], positive=torch.tensor([-1, 0, -2]))
    with pytest.raises(ValueError, match="points"):
        fastiou.encode_distances(pred, [[np.nan, 1]])
    with pytest.raises(ValueError, match="weights"):
        by_formulas(pred, TARGET[:3], weights=np.inf)
    with pytest.raises(ValueError, match="differ in length"):
        fastiou.pairwise([pred, pred[:2]], pred)
    with pytest.raises(fastiou.TooLargeError):
        fastiou.paired(many[:, None], many.clone().requires_grad_())


def test_lists_that_mix_numbers_and_tensors():
    side = leaf(1.0, dtype=torch.float64)
    assert fastiou.area([[0.1, 0.1, side, side]]).item() == 0.9 * 0.9
    assert fastiou.paired([[0, 0, 1, 1], side * torch.tensor([0, 0, 2, 2])], [0, 0, 4, 4]).requires_grad


def test_a_small_model_learns():
    torch.manual_seed(0)
    anchors, gts = scenes.retinanet_anchors(64, 64), torch.tensor([[5.0, 8, 40, 30], [30, 20, 60, 62]])
    targets = fastiou.assign_targets(fastiou.match_anchors(anchors, gts), anchors, gts, [0, 1], coder="boxes")
    model = torch.nn.Sequential(torch.nn.Linear(4, 64), torch.nn.Tanh(), torch.nn.Linear(64, 4))
    optimiser, losses = torch.optim.Adam(model.parameters(), 0.01), []
    for _ in range(60):
        boxes = fastiou.decode_deltas(model(torch.tensor(anchors.boxes) / 32 - 1), anchors)
        loss = fastiou.box_loss(boxes, targets.boxes, weights=targets.positive, reduction="sum") / targets.num_positive
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.6 * losses[0]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_on_a_gpu():
    pred, target = leaf(PRED, device="cuda"), torch.tensor(TARGET, device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        fastiou.box_loss(pred, target, reduction="mean").backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_allclose(pred.grad.cpu(), fastiou.box_loss_and_grad(PRED, TARGET, reduction="mean").grad, atol=1e-12)
    assert fastiou.pairwise(pred, target).is_cuda
    assert fastiou.nms(pred, pred[:, 0]).is_cuda
