"""The Triton kernels against the CPU's: on a GPU where there is one, and otherwise under Triton's interpreter."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import scenes

torch, triton = peers.need("torch"), peers.need("triton")

DEVICE = "cpu" if os.environ["TRITON_INTERPRET"] == "1" else "cuda"
FUSED = {"backend": "triton"}
SCENES = {"xyxy": scenes.boxes, **scenes.SHAPE_SCENES}
ONE_FORMAT_A_SHAPE = ["cxcywh_rad", "xyxyxyxy", "xyzxyz", "kitti", "segment"]
CASES = [("xyxy", kind) for kind in [*scenes.KINDS, scenes.NWD]] + [("cxcywh_rad", "probiou")]
CASES += [(fmt, kind) for fmt in ONE_FORMAT_A_SHAPE for kind in scenes.SHAPE_KINDS]
# The interpreter computes what a kernel then masks, such as 0 / 0.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sent(array, **options):
    return torch.tensor(np.asarray(array), device=DEVICE, **options)


def back(tensor):
    return tensor.detach().cpu().numpy()


def case(fmt, kind):
    return pytest.param(fmt, kind, marks=[] if kind in ("iou", "ciou") else pytest.mark.slow, id=f"{fmt}-{kind}")


@pytest.mark.parametrize(("fmt", "kind"), [case(*pair) for pair in CASES])
def test_values_and_gradients(fmt, kind, dtype):
    a, b = SCENES[fmt](7, 1, dtype, 60), SCENES[fmt](30, 2, dtype, 60)
    b[:2], b[2] = a[:2], 0
    expected, options = fastiou.pairwise(a, b, kind, fmt=fmt), {"kind": kind, "fmt": fmt, **FUSED}
    # Only cosines and sines may differ from the CPU's.
    close = {"rtol": 0, "atol": 30 * np.finfo(dtype).eps * (fmt in ("cxcywh_rad", "kitti")), "strict": True}
    assert_allclose(back(fastiou.pairwise(sent(a), sent(b), **options)), expected, **close)
    index, value = map(back, fastiou.best_match(sent(a), sent(b), **options))
    assert_allclose([value, expected[range(7), index]], np.stack([expected.max(1)] * 2), **close)

    pair = a, b[:7]
    leaves, plain = (
        [sent(rows, requires_grad=True) for rows in pair],
        [torch.tensor(rows, requires_grad=True) for rows in pair],
    )
    function, upstream = fastiou.paired if kind in ("ioa", "ios") else fastiou.box_loss, torch.arange(7.0) - 2
    ours, theirs = function(*leaves, **options), function(*plain, kind, fmt=fmt)
    ours.backward(upstream.to(ours)), theirs.backward(upstream.to(theirs))
    assert_allclose(back(ours), back(theirs), **close | {"atol": 30 * np.finfo(dtype).eps})
    for own, other in zip(leaves, plain, strict=True):
        assert own.grad.isfinite().all()  # but equal boxes lie on a kink, where either side's slope will do
        assert_allclose(back(own.grad)[2:], other.grad[2:], atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("fmt", [*scenes.FORMATS[1:], "cxcywh_deg", "xywh_deg_ccw", "xyzwhd", "lidar_bottom"])
def test_formats_batches_strides_and_anchors(fmt):
    source = "xyxy" if fmt in scenes.FORMATS else "cxcywh_rad" if "deg" in fmt else "lidar"
    a, b = (fastiou.convert(SCENES[source](n, n, "f", 80), source, fmt) for n in (12, 9))
    a, b = a.reshape(2, 1, 6, -1), b.reshape(3, 3, -1)
    strided = sent(np.repeat(a, 2, axis=-1))[..., ::2]
    for given, plain in [(sent(b.transpose(0, 2, 1)).mT, b), (fastiou.Anchors(b[0], fmt=fmt), b[0])]:
        expected = fastiou.pairwise(a, plain, fmt=fmt)
        assert_allclose(back(fastiou.pairwise(strided, given, fmt=fmt, **FUSED)), expected, atol=2e-6)
        assert_allclose(back(fastiou.best_match(strided, given, fmt=fmt, **FUSED).value), expected.max(-1), atol=2e-6)
    values = fastiou.paired(strided[..., None, :], sent(b)[:, None], fmt=fmt, **FUSED)
    assert_allclose(back(values), fastiou.pairwise(a, b, fmt=fmt), atol=2e-6)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (300, 7), (70, 20), (37, 300), (3, 2100), (0, 3), (3, 0)])
def test_tiles_ties_and_nothing(height, width):
    a, b = scenes.grid_boxes(height, 1), scenes.grid_boxes(width, 2)
    assert_array_equal(back(fastiou.pairwise(sent(a), sent(b), **FUSED)), fastiou.pairwise(a, b), strict=True)
    for ours, theirs in zip(fastiou.best_match(sent(a), sent(b), **FUSED), fastiou.best_match(a, b), strict=True):
        assert_array_equal(back(ours), theirs, strict=True)


def test_one_program_through_many_tiles(monkeypatch):
    from fastiou._backends.triton import launches

    monkeypatch.setattr(launches, "_ENOUGH_PROGRAMS", 2)
    a, b = scenes.grid_boxes(9, 1), scenes.grid_boxes(900, 2)
    assert_array_equal(back(fastiou.best_match(sent(a), sent(b), **FUSED).index), fastiou.best_match(a, b).index)


@pytest.mark.parametrize("precision", [torch.float16, torch.bfloat16, torch.int32])
def test_other_dtypes_and_autocast(precision):
    a, b = (sent(scenes.grid_boxes(9, seed) * 64).to(precision) for seed in (1, 2))
    with torch.autocast(DEVICE):
        torch.testing.assert_close(fastiou.pairwise(a, b, **FUSED).cpu(), fastiou.pairwise(a.cpu(), b.cpu()))
        if precision.is_floating_point:
            loss = fastiou.box_loss(a.requires_grad_(), b, reduction="mean", **FUSED)
            assert (loss.dtype, torch.autograd.grad(loss, a)[0].dtype) == (torch.float32, precision)


@pytest.mark.parametrize("options", [{"kind": "log_iou"}, {"ciou_gradient": "authors"}, {"ciou_gradient": "full"}])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("learned", [False, True])
def test_loss_options(options, reduction, learned):
    pred, target, weights = scenes.boxes(6, 1, float, 50), scenes.boxes(6, 2, float, 50), np.arange(6.0)
    pred[1], pred[0], target[0] = pred[1, [2, 1, 0, 3]], np.nan, np.inf
    results = []
    for device, backend in [("cpu", "auto"), (DEVICE, "triton")]:
        leaves = [torch.tensor(rows, device=device, requires_grad=True) for rows in (pred, target, weights)]
        given = leaves[2] if learned else weights
        loss = fastiou.box_loss(*leaves[:2], weights=given, reduction=reduction, backend=backend, **options)
        results.append([part.cpu() for part in (loss, *torch.autograd.grad(loss.sum(), leaves[: 2 + learned]))])
    torch.testing.assert_close(*results)
    assert fastiou.box_loss(sent([[0, 0, np.inf, 1]]), target[1], **FUSED).isnan().all()
    assert fastiou.box_loss(sent(pred[:0]), target[:0], reduction="mean", **FUSED) == 0


def test_what_cannot_be_checked_on_a_device():
    a, b = sent(np.float32([[0, 0, 4, 4], [9, 0, 1, 4], [0, np.nan, 4, 4]])), sent(np.float32([[0, 0, 4, 2]] * 2))
    job = "iou", 0.0, "xyxy", "xyxy", torch.float32
    fastiou.pairwise(b, b, **FUSED)  # which registers the operators
    assert_array_equal(back(torch.ops.fastiou.pairwise(a, b, *job))[:, 0], [0.5, 0, np.nan])
    assert_array_equal(list(map(back, torch.ops.fastiou.best_match(a, b, *job))), [[0, 0, 0], [0.5, 0, np.nan]])


def test_what_the_kernels_cannot_serve():
    pred, target = sent(scenes.boxes(3, 1, extent=20), requires_grad=True), sent(scenes.boxes(3, 2, extent=20))
    with pytest.raises(ValueError, match="no gradients through a matrix"):
        fastiou.pairwise(pred, target, **FUSED)
    with pytest.raises(ValueError, match="needs torch tensors on an NVIDIA or AMD GPU"):
        fastiou.pairwise(back(pred), back(target), **FUSED)
    loss = fastiou.box_loss(pred, target, "giou", reduction="sum", **FUSED)
    (gradient,) = torch.autograd.grad(loss, pred, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        (loss + gradient.norm()).backward()
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(ValueError, match="no forward-mode"):
        fastiou.paired(forward.make_dual(target, target), target, **FUSED)


@pytest.mark.slow
def test_the_operators_and_one_compiled_graph():
    def step(pred, target):
        index = fastiou.best_match(pred, target, "giou", **FUSED).index
        weights = fastiou.pairwise(pred.detach(), target, **FUSED).amax(1)
        return fastiou.box_loss(pred, target[index], weights=weights, reduction="mean", **FUSED)

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")
    for count in (5, 9):
        pred, target = sent(scenes.boxes(count, 1, extent=50), requires_grad=True), sent(scenes.boxes(7, 2, extent=50))
        torch.testing.assert_close(
            *[(loss := run(pred, target), torch.autograd.grad(loss, pred)) for run in (compiled, step)]
        )
    job = "ciou", 0.0, "xyxy", "xyxy", torch.float32
    torch.library.opcheck(torch.ops.fastiou.pairwise, (target, target, *job))
    torch.library.opcheck(torch.ops.fastiou.best_match, (target, target, *job))
    tests = "test_schema", "test_faketensor", "test_autograd_registration"  # the others differentiate every output
    torch.library.opcheck(
        torch.ops.fastiou.rowwise, (pred[:7], target, *job, "loss", None, True, False), test_utils=tests
    )


def test_a_tile_beyond_two_to_the_31_cells():
    """On a GPU the whole matrix, and under the interpreter its last tile, in memory that is never touched before."""
    from fastiou._backends.triton import kernels, launches
    from fastiou._formulas.measures import MEASURES
    from fastiou._formulas.shapes import XYXY

    boxes, job = (
        sent(scenes.boxes(46_400, extent=100))[None],
        kernels.Job(MEASURES["iou"], 0, XYXY.shape, XYXY, XYXY, False),
    )
    out = boxes.new_empty(46_400, 46_400)
    with pytest.MonkeyPatch.context() as patch:
        if DEVICE == "cpu":
            builder, launch = triton.runtime.interpreter.interpreter_builder, launches.launch
            go_to = builder.set_grid_idx

            def last_only(kernel, programs, *arguments, **sizes):
                patch.setattr(
                    builder,
                    "set_grid_idx",
                    lambda *_: (builder.set_grid_dim(programs, 1, 1), go_to(programs - 1, 0, 0)),
                )
                launch(kernel, 1, *arguments, **sizes)

            patch.setattr(launches, "launch", last_only)
        launches.fill_matrix(job, boxes, boxes, out)
    assert_array_equal(back(out[-9:, -9:]), fastiou.pairwise(*[back(boxes[0, -9:])] * 2))


def test_triton_loads_only_when_used_and_says_what_it_needs(python):
    program = """
        import sys, torch, fastiou
        boxes = torch.ones(2, 4, requires_grad=True)
        fastiou.box_loss(boxes, boxes).sum().backward()
        assert "triton" not in sys.modules
        {}
        fastiou.box_loss(boxes, boxes, backend="triton")
    """
    assert "needs Triton, which comes with" in python(program.format("sys.modules['triton'] = None"), check=False)
    assert "GPU; these are on cpu" in python(program.format(""), check=False, TRITON_INTERPRET="0")


COMPILE = """
    import sys, torch, triton, fastiou, test_triton
    from fastiou._backends.triton import launches
    from triton.backends.compiler import GPUTarget

    def compile_only(kernel, programs, *arguments, **sizes):
        types = dict(zip(kernel.arg_names, map(triton.runtime.jit.mangle_type, arguments)))
        source = triton.compiler.ASTSource(kernel, types | dict.fromkeys(sizes, "constexpr"), sizes)
        for target, binary in [(GPUTarget("cuda", 90, 32), "cubin"), (GPUTarget("hip", "gfx942", 64), "hsaco")]:
            built = triton.compile(source, target, {"enable_fp_fusion": False}).asm
            assert len(built[binary]) > 1000 and "div.full" not in built.get("ptx", "")
        print(kernel.__name__)

    launches.launch, (fmt, everything) = compile_only, sys.argv[1:]
    kinds = [kind for own, kind in test_triton.CASES if own == fmt]
    for number, kind in enumerate(kinds):
        for dtype in "fd" if everything == "1" else "fd"[number % 2]:
            boxes, options = torch.tensor(test_triton.SCENES[fmt](200, 0, dtype)), {"fmt": fmt, "backend": "triton"}
            fastiou.pairwise(boxes, boxes, kind, **options)
            if everything == "1" or number == 0:
                fastiou.best_match(boxes, boxes, kind, **options)
                fastiou.paired(boxes, boxes, kind, **options)
            if kind not in ("ioa", "ios"):
                fastiou.box_loss(boxes.clone().requires_grad_(), boxes, kind, weights=boxes[:, 0].abs(), **options)
"""


@pytest.mark.slow
@pytest.mark.parametrize("fmt", ["xyxy", *ONE_FORMAT_A_SHAPE])
def test_each_kernel_compiles_for_nvidia_and_amd(python, tmp_path, fmt):
    """The kinds take turns in float32 and float64, unless FASTIOU_COMPILE_ALL is 1."""
    everything = os.environ.get("FASTIOU_COMPILE_ALL", "0")
    printed = python(COMPILE, fmt, everything, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    assert set(printed.split()) >= {"matrix", "best", "rowwise"}
