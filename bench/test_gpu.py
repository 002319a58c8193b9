"""The Triton kernels against torchvision, eager and compiled. Without a GPU, each case is skipped."""

from functools import partial

import pytest

import fastiou
import peers
import scenes
from race import OURS, Case, race
from test_losses import forward_and_backward, rows, torchvision
from test_overlap import two_sets

TORCH_PATH = "fastiou's torch path"


def matrix(function, a, b):
    torch = peers.need("torch")
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    a, b = peers.tensor(a).cuda(), peers.tensor(b).cuda()
    return lambda: (function(a, b), torch.cuda.synchronize()), lambda result: result[0].cpu()


def their_matrix(kind, compiled, a, b, **options):
    function = partial(peers.torchvision_matrix(kind), **options)
    return matrix(peers.need("torch").compile(function, dynamic=False) if compiled else function, a, b)


def matrix_case(kind, name, scene, target, compiled=False, **formats):
    options = {"kind": kind, "fmt": formats.get("ours", "xyxy")}
    rival = partial(their_matrix, kind, compiled, **({"fmt": formats["theirs"]} if formats else {}))
    contenders = {
        OURS: partial(matrix, partial(fastiou.pairwise, backend="triton", **options)),
        "torchvision, compiled" if compiled else "torchvision": rival,
    }
    if not (formats or compiled):  # rotated boxes would not fit in memory there
        contenders[TORCH_PATH] = partial(matrix, partial(fastiou.pairwise, **options))
    return Case(
        "GPU", f"{kind} {name}" + ", against `torch.compile`" * compiled, scene, contenders, target, aside=(TORCH_PATH,)
    )


def piled_rotated_boxes():
    piles = [scenes.rotated(10_000, seed, extent=44, sides=(60, 160)) for seed in (1, 2)]
    return [fastiou.convert(boxes, "cxcywh_rad", "cxcywh_deg_ccw") for boxes in piles]


test_gpu = race(
    [
        *[
            matrix_case(kind, f"{height:,} × {width:,}", partial(two_sets, height, width), target, compiled)
            for kind, height, width, targets in [
                ("iou", 10_000, 10_000, (15, 2)),
                ("iou", 40, 200_000, (8, 2)),
                ("ciou", 10_000, 10_000, (30, 1.5)),
            ]
            for compiled, target in zip((False, True), targets, strict=True)
        ],
        matrix_case(
            "iou", "10,000 × 10,000, rotated", piled_rotated_boxes, 10, ours="cxcywh_deg_ccw", theirs="cxcywhr"
        ),
        Case(
            "GPU",
            "ciou loss, forward and backward, 20,000 pairs",
            partial(rows, 20_000),
            {
                OURS: partial(forward_and_backward, partial(fastiou.box_loss, backend="triton"), device="cuda"),
                "torchvision": partial(torchvision, "ciou", device="cuda"),
                TORCH_PATH: partial(forward_and_backward, fastiou.box_loss, device="cuda"),
            },
            15,
            aside=(TORCH_PATH,),
        ),
    ]
)
