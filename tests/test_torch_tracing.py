"""Traces, exports and dynamic shapes follow their input, or refuse. Devices are tried on fake tensors."""

import numpy as np
import pytest

import fastiou
import peers
import scenes
from test_torch import DIFFERENTIABLE

torch = peers.need("torch")
make_fx = peers.need("torch.fx.experimental.proxy_tensor").make_fx
STDS = [0.1, 0.1, 0.2, 0.2]
FUNCTIONS = {
    **{name: function for name, function in DIFFERENTIABLE.items() if name != "list of rows"},
    "clip to a size": lambda a, b: fastiou.clip(a, width=b.shape[0] * 9, height=a.shape[0]),
    "distances up to a size": lambda a, b: fastiou.encode_distances(a, b[:, :2], max_distance=a.shape[0]),
    "weights as an array": lambda a, b: fastiou.decode_deltas(a / 99, b, weights=1 / np.array(STDS)),
    "mean smooth_l1": lambda a, b: fastiou.smooth_l1_loss(a, b, sigma=3.0, reduction="mean"),
    "ciou": lambda a, b: fastiou.box_loss(a, b, weights=2.0) + fastiou.pairwise(a, b, "ciou").sum(1),
}


def scene(count):
    return tuple(torch.tensor(scenes.boxes(count, seed, extent=60)) for seed in (1, 2))


def exported(function, example, strict):
    class Module(torch.nn.Module):
        def forward(self, a, b):
            return function(a, b)

    rows = torch.export.Dim("rows", min=2, max=999)
    return torch.export.export(Module(), example, dynamic_shapes=[{0: rows}] * 2, strict=strict).module()


def compiled_once(function, example):
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="eager")
    compiled(*example)
    return torch._dynamo.config.patch(error_on_recompile=True)(compiled)


RECORDERS = {
    "jit.trace": torch.jit.trace,
    "make_fx, symbolic": lambda function, example: make_fx(function, tracing_mode="symbolic")(*example),
    "export": lambda function, example: exported(function, example, False),
    "export, strict": lambda function, example: exported(function, example, True),
    "compile": compiled_once,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    "recorder", ["jit.trace", *[pytest.param(name, marks=pytest.mark.slow) for name in list(RECORDERS)[1:]]]
)
def test_a_recording_follows_other_values_and_sizes(name, recorder):
    recorded = RECORDERS[recorder](FUNCTIONS[name], scene(7))
    torch.testing.assert_close(recorded(*scene(11)), FUNCTIONS[name](*scene(11)))


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_make_fx_on_real_tensors(pre_dispatch):
    a, b = scene(5)
    for function in (lambda a, b: fastiou.pairwise(a, b), lambda a, b: fastiou.box_loss(a, b)):
        recorded = make_fx(function, pre_dispatch=pre_dispatch)(a, b)
        torch.testing.assert_close(recorded(b, b + 1), function(b, b + 1))
    with pytest.raises(TypeError, match="as a constant"):
        make_fx(lambda a, b: fastiou.nms(a, b[:, 0]), pre_dispatch=pre_dispatch)(a, b)


@pytest.mark.filterwarnings("ignore")
def test_a_traced_size_is_not_frozen_into_a_grid():
    with pytest.raises(TypeError, match=r"image_size.*as a constant"):
        torch.jit.trace(lambda x: x + len(fastiou.grid_points(image_size=x.shape, strides=[2]).xy), torch.ones(4, 4))


class Watch(torch.utils._python_dispatch.TorchDispatchMode):
    """Notes the dtypes made on a device, and whether each copy to it was left unwaited."""

    def __init__(self):
        super().__init__()
        self.dtypes, self.unwaited = set(), []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if isinstance(result, torch.Tensor) and not result.is_cpu:
            self.dtypes.add(result.dtype)
            if function is torch.ops.aten._to_copy.default and arguments[0].is_cpu:
                self.unwaited.append(options.get("non_blocking", False))
        return result


BOXES = scenes.boxes(5)
PARTNERS = {
    "list": BOXES.tolist(),
    "anchors": fastiou.Anchors(BOXES),
    "float64": BOXES.astype(float),
    "integers": BOXES.astype(int),
}


@pytest.mark.parametrize("device", ["cuda:0", "mps:0"])
@pytest.mark.parametrize("partner", [*PARTNERS, "tensor"])
@pytest.mark.parametrize("own", [torch.float32, torch.int64])
@pytest.mark.parametrize("function", [fastiou.paired, fastiou.box_loss, fastiou.encode_deltas])
def test_devices(function, own, partner, device):
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        boxes, other = torch.empty(5, 4, dtype=own, device=device), PARTNERS.get(partner, torch.empty(5, 4))
        with Watch() as watch:
            result = function(boxes, other)
    assert result.device == boxes.device
    assert watch.unwaited == [device == "cuda:0" and partner != "tensor"]
    wide = partner == "float64" or (own is torch.int64 and partner in ("list", "integers"))
    assert result.dtype == (torch.float64 if wide and device == "cuda:0" else torch.float32)
    assert device == "cuda:0" or torch.float64 not in watch.dtypes
