"""The choices that the library makes by itself, each against the alternative."""

from functools import partial

import fastiou
import scenes
from fastiou._arguments.inputs import Inputs
from fastiou._drivers.suppression import read_candidates, read_criterion
from race import FLOOR, OURS, Case, race
from rivals import allocate_and_fill
from test_overlap import two_sets

TABLE = "Our own choices"


def pairwise(kind="iou", **options):
    return lambda a, b: partial(fastiou.pairwise, a, b, kind, **options)


def against(name, shape, ours, label, other, allowance=0):
    scene = partial(two_sets, *shape)
    return Case(
        TABLE,
        f"{name} {shape[0]:,} × {shape[1]:,}",
        scene,
        {OURS: ours, label: other},
        allowance=allowance,
        aside=(),
        tolerance=None,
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
    against("two threads,", (side, side), pairwise(workers=2), "one thread", pairwise(workers=1))
    for side in (500, 700, 1000, 1400, 2000, 5000)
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
    for count in (1000, 3000, 6000, 12_000, 30_000)
)
