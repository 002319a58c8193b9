"""The choices that the library makes by itself, each against the alternative."""

from functools import partial

import numpy as np

import fastiou
import scenes
from fastiou._arguments.inputs import Inputs
from fastiou._drivers.suppression import read_candidates, read_criterion
from race import FLOOR, OURS, Case, race
from rivals import allocate_and_fill
from test_overlap import anchors_and_gts, scattered, two_sets

TABLE = "Our own choices"


def pairwise(kind="iou", **options):
    return lambda a, b: partial(fastiou.pairwise, a, b, kind, **options)


def against(name, shape, ours, label, other, allowance=0, pause=0):
    scene = partial(two_sets, *shape)
    return Case(
        TABLE,
        f"{name} {shape[0]:,} × {shape[1]:,}",
        scene,
        {OURS: ours, label: other},
        allowance=allowance,
        aside=(),
        tolerance=None,
        pause=pause,
    )


def nms_by(algorithm, boxes, scores):
    def call():
        found = read_candidates(Inputs(), boxes, scores, None, None)
        return found.suppress(read_criterion(Inputs(), "iou", 0.5), algorithm=algorithm)[0]

    return call


test_swap = race(
    against(f"swap on {backend},", shape, pairwise(backend=backend), "no swap", pairwise(backend=backend, order="C"))
    for backend in ("cython", "numba")
    for shape in [(200, 3), (200_000, 3), (200_000, 8), (20_000, 40), (20_000, 120)]
)
test_threads = race(
    against(f"two threads{label},", (side, side), pairwise(workers=2), "one thread", pairwise(workers=1), pause=pause)
    for label, pause in [("", 0), (" 1 ms apart", 1e-3)]
    for side in (250, 350, 500, 700, 1000, 2000)
)
THREADED = {
    "`nms` 100,000": lambda: partial(fastiou.nms, *scenes.detections(100_000)),
    "`nms` 20,000 in 80 classes": lambda: partial(
        fastiou.nms, *scenes.detections(20_000), classes=np.arange(20_000) % 80
    ),
    "`overlapping_pairs` 100,000": lambda: partial(fastiou.overlapping_pairs, *scattered(100_000, "even")),
    "`match_anchors` 201,600 × 40": lambda: partial(fastiou.match_anchors, *anchors_and_gts()),
    "`encode_deltas` 200,000": lambda: partial(fastiou.encode_deltas, *two_sets(200_000, 200_000)),
    "`box_loss_and_grad` 200,000": lambda: partial(fastiou.box_loss_and_grad, *two_sets(200_000, 200_000)),
}
test_threads_elsewhere = race(
    Case(
        TABLE,
        f"default threads, {name}",
        lambda scene=scene: [scene()],
        {OURS: lambda call: call, "one thread": lambda call: partial(call, workers=1)},
        allowance=0,
        tolerance=None,
    )
    for name, scene in THREADED.items()
)
test_floor = race(
    against("iou", shape, pairwise(), FLOOR, partial(allocate_and_fill, "iou"), 1.5)
    for shape in [(1000, 1000), (5000, 5000), (200_000, 8), (50, 8400)]
)
test_numba = race(
    against(f"Numba, {kind}", shape, pairwise(kind, backend="numba"), "Cython", pairwise(kind), 1.5)
    for shape in [(1000, 1000), (5000, 5000), (200_000, 8), (50, 8400)]
    for kind in ("iou", "ciou")
)
test_nms_switch = race(
    Case(
        TABLE,
        f"`nms` {count:,}",
        partial(scenes.detections, count),
        {OURS: partial(nms_by, None), "always scan": partial(nms_by, "scan"), "always index": partial(nms_by, "index")},
        allowance=0,
    )
    for count in (500, 1000, 2000, 4000, 12_000)
)
