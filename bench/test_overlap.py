"""The overlap functions, and the small helpers around them, against their peers."""

import dataclasses
from functools import partial

import numpy as np

import fastiou
import peers
import scenes
from fastiou._drivers import torch_drivers
from race import OURS, Case, race
from report import AFTER_A_PAUSE, AGAINST_JAX, AGAINST_TORCH_COMPILE, HEADLINE
from rivals import FOUR_KINDS, jax_jit, rivals_for, torch_compile


def two_sets(height, width):
    return scenes.boxes(height, 1), scenes.boxes(width, 2)


def real_sets(name, height, width):
    boxes = scenes.real(name)["gt_boxes"].astype("f")
    boxes = boxes[fastiou.area(boxes) > 0]
    return boxes[:height], boxes[-width:]


def anchors_and_gts():
    return scenes.retinanet_anchors().boxes, scenes.ground_truth(40)


def matrix(table, name, scene, kind, target):
    contenders = {OURS: lambda a, b: partial(fastiou.pairwise, a, b, kind), **rivals_for(kind)}
    return Case(table, f"{kind} {name}", scene, contenders, target)


def matrices(table, shapes, target, kinds=FOUR_KINDS):
    return [matrix(table, f"{n:,} × {m:,}", partial(two_sets, n, m), kind, target) for n, m in shapes for kind in kinds]


# A virtual machine takes many times as long over the first 100 MB that anyone allocates after a pause.
LARGE = [
    dataclasses.replace(case, warm_up=0.5 if shape == (5000, 5000) else 0)
    for shape in [(1000, 1000), (5000, 5000), (200_000, 8), (50, 8400)]
    for case in matrices(HEADLINE, [shape], 5)
]
test_large = race(LARGE)


def against_compiler(table, name, rival, cases, **options):
    def contenders(case):
        return {OURS: case.contenders[OURS], name: partial(rival, case.name.split()[0])}

    return race(
        dataclasses.replace(case, table=table, contenders=contenders(case), target=1.5, **options) for case in cases
    )


test_against_jax = against_compiler(AGAINST_JAX, "`jax.jit`", jax_jit, LARGE)
test_against_jax_after_a_pause = against_compiler(AFTER_A_PAUSE, "`jax.jit`", jax_jit, LARGE, pause=1e-3)
test_against_torch_compile = against_compiler(AGAINST_TORCH_COMPILE, "`torch.compile`", torch_compile, LARGE)
test_small = race(matrices("Small matrices", [(8, 8)], 1.5) + matrices("Small matrices", [(64, 64)], 3))
test_other_shapes = race(
    matrices("Other matrices", [(1, 1), (3, 5), (29, 31), (1, 70_001), (317, 211), (30_011, 67)], 1, ["iou", "ciou"])
    + [
        matrix("Other matrices", f"{label} {n:,} × {m:,}", partial(real_sets, name, n, m), "ciou", 1)
        for label, name, n, m in [("COCO", "coco_val2014", 839, 839), ("MOT20", "mot20_01", 64, 29)]
    ]
    + [matrix("Other matrices", "anchor grid 201,600 × 40", anchors_and_gts, "iou", 1)]
)


def formula_on_torch(kind, a, b):
    """The project's own formula as torch operations, since no library has these measures as matrices."""
    torch, (a, b) = peers.need("torch"), map(peers.tensor, (a, b))
    batch = a[None], b, kind, "xyxy", "raise", "A", None, "auto", None  # one matrix would go to the kernel
    return partial(torch.no_grad()(torch_drivers().pairwise), *batch), lambda matrices: matrices[0]


test_newer_measures = race(
    Case(
        "EIoU, SIoU and NWD",
        f"{kind} 1,000 × 1,000, against {name}",
        partial(two_sets, 1000, 1000),
        {OURS: lambda a, b, kind=kind: partial(fastiou.pairwise, a, b, kind), name: rival},
        **goal,
    )
    for kind in ("eiou", "siou", scenes.NWD)
    for name, rival, goal in [
        ("the formula on torch", partial(formula_on_torch, kind), {"target": 10}),
        ("fastiou's ciou", lambda a, b: partial(fastiou.pairwise, a, b, "ciou"), {"allowance": 2, "tolerance": None}),
    ]
)


def matrix_then_argmax(kind, a, b):
    return lambda: fastiou.pairwise(a, b, kind).argmax(1)


def best_match(kind, a, b):
    return lambda: fastiou.best_match(a, b, kind).index


test_best_match = race(
    Case(
        "`best_match`",
        f"{kind} {n:,} × {m:,}",
        partial(two_sets, n, m),
        {
            OURS: partial(best_match, kind),
            "fastiou pairwise + argmax": partial(matrix_then_argmax, kind),
        },
        target=1.2,
    )
    for n, m in [
        *[(side, side) for side in (8, 64, 300, 1000, 5000)],
        (200_000, 8),
        (1, 8),
        (40, 300),
        (40, 1000),
        (50, 8400),
        (8, 200_000),
    ]
    for kind in ("iou", "ciou")
)


def scattered(count, variant):
    boxes = scenes.boxes(count, 0, np.float64, 100 * count**0.5, (10, 100))
    if variant == "mixed sizes":
        boxes[:, 2:] = boxes[:, :2] + np.random.default_rng(0).lognormal(3, 1.2, (count, 1))
    if variant == "one huge box":
        boxes[count // 2] = [-1e9, -1e9, 1e9, 1e9]
    return (boxes + 1e9 * (variant == "far from the origin"),)


def strtree(boxes):
    shapely = peers.need("shapely")
    polygons = shapely.box(*boxes.T)
    return lambda: shapely.STRtree(polygons).query(polygons), lambda pairs: (pairs[0] < pairs[1]).sum()


test_pairs = race(
    Case(
        "`overlapping_pairs`",
        f"{count:,}, {variant}",
        partial(scattered, count, variant),
        {
            OURS: lambda boxes: (partial(fastiou.overlapping_pairs, boxes), lambda pairs: len(pairs.rows)),
            "Shapely": strtree,
        },
        target=5 if count > 100 else 1,
    )
    for count, variant in [
        (100, "even"),
        *[(100_000, v) for v in ("even", "mixed sizes", "one huge box", "far from the origin")],
    ]
)


def on_tensors(function):
    return lambda a, b: partial(function, peers.need("torchvision.ops"), peers.tensor(a), peers.tensor(b))


def coder():
    return peers.detection_utils().BoxCoder((1.0, 1.0, 1.0, 1.0))


def mmdet_boxes(name):
    def contender(a, b):
        peers.mmdet()
        return partial(getattr(peers.need("mmdet.structures.bbox"), name), peers.tensor(b[:, :2]), peers.tensor(a))

    return contender


HELPERS = {
    "paired": (
        lambda a, b: partial(fastiou.paired, a, b, "ciou"),
        {"torchvision": on_tensors(lambda ops, a, b: 1 - ops.complete_box_iou_loss(a, b))},
    ),
    "convert": (
        lambda a, b: partial(fastiou.convert, a, "xyxy", "cxcywh"),
        {
            "torchvision": on_tensors(lambda ops, a, b: ops.box_convert(a, "xyxy", "cxcywh")),
            "powerboxes": lambda a, b: partial(peers.need("powerboxes").box_convert, a, "xyxy", "cxcywh"),
        },
    ),
    "area": (
        lambda a, b: partial(fastiou.area, a),
        {
            "torchvision": on_tensors(lambda ops, a, b: ops.box_area(a)),
            "powerboxes": lambda a, b: partial(peers.need("powerboxes").boxes_areas, a),
        },
    ),
    "clip": (
        lambda a, b: partial(fastiou.clip, a, width=900, height=700),
        {"torchvision": on_tensors(lambda ops, a, b: ops.clip_boxes_to_image(a, (700, 900)))},
    ),
    "encode_deltas": (
        lambda a, b: partial(fastiou.encode_deltas, a, b),
        {"torchvision": lambda a, b: partial(coder().encode_single, peers.tensor(a), peers.tensor(b))},
    ),
    "decode_deltas": (
        lambda a, b: partial(fastiou.decode_deltas, a / 1000, b),
        {"torchvision": lambda a, b: partial(coder().decode_single, peers.tensor(a / 1000), peers.tensor(b))},
    ),
    "encode_distances": (
        lambda a, b: partial(fastiou.encode_distances, a, b[:, :2].copy()),
        {"mmdet": mmdet_boxes("bbox2distance")},
    ),
    "decode_distances": (
        lambda a, b: partial(fastiou.decode_distances, a, b[:, :2].copy()),
        {"mmdet": mmdet_boxes("distance2bbox")},
    ),
}
test_coders_against_a_copy = race(
    Case(
        "Row by row",
        f"`{name}` 200,000, against a copy",
        partial(two_sets, 200_000, 200_000),
        {OURS: HELPERS[name][0], "a copy of one side": lambda a, b: a.copy},
        allowance=0,
        tolerance=None,
    )
    for name in ("encode_deltas", "decode_deltas")
)
test_helpers = race(
    Case("Row by row", f"`{name}` {n:,}", partial(two_sets, n, n), {OURS: ours, **rivals}, 1, tolerance=0.01)
    for name, (ours, rivals) in HELPERS.items()
    for n in (20, 200_000)
)
