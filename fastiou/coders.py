"""Boxes as a head regresses them: offsets from anchors, or distances from points. All are differentiable.

Leading axes broadcast from the right, as in NumPy. Per-class deltas (N, classes, 4) need `anchors[:, None]`.
`workers` is the number of threads: None for as many as pay, or -1 for every core.
"""

import math
from collections.abc import Sequence
from typing import Any

from fastiou._arguments import per_box
from fastiou._arguments.coder_options import CoderOptions, MmrotateOptions, admitted_rows, argument_names
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.named_fields import POINT_FIELDS
from fastiou._arguments.options import checked_workers
from fastiou._drivers import rowwise, torch_drivers
from fastiou._runtime import torch_state
from fastiou._runtime.types import Data, Out
from fastiou.grids import Points, coordinates

MAX_LOG_SCALE = math.log(1000 / 16)


def _code(options: CoderOptions, given: Any, reference: Any, fmt: str, inverted: str, workers: int | None) -> Any:
    reference = coordinates(reference)
    if torch_state.needs_torch(given, reference, options.weights, options.bound):
        checked_workers(workers)
        return torch_drivers().code(options, given, reference, fmt, inverted)
    inputs = Inputs(fmt, inverted, workers)
    coder = options.coder(inputs.fmt)
    name, _ = names = argument_names(coder)
    rows = admitted_rows(inputs, coder, given)
    if coder.on_points:
        reference = inputs.admit_rows(reference, "points", 2, POINT_FIELDS)
    else:
        reference = inputs.admit(reference, "anchors")
    in_kernel = getattr(rows, "ndim", 2) == getattr(reference, "ndim", 2) == 2 and len(rows) == len(reference)
    if coder.on_points:
        reference = per_box.points(inputs, reference, "points") if coder.encodes else inputs.numbers(reference)
    elif coder.encodes:
        reference = rowwise.plain_boxes(inputs, reference, "anchors", in_kernel)
    else:
        reference = rowwise.plain_predictions(inputs, reference, in_kernel)
    rows = rowwise.plain_boxes(inputs, rows, name, in_kernel) if coder.encodes else inputs.numbers(rows)
    result = rowwise.coded(coder, rows, reference, options.settings(coder), names, inputs.workers)
    return inputs.output(result if coder.encodes else rowwise.in_call_format(inputs, result))


def encode_deltas(
    boxes: Data[Out],
    anchors: Data[Out],
    *,
    weights: Sequence[float] | None = None,
    rule: str | None = None,
    angle_range: str = "oc",
    norm_factor: float | None = None,
    edge_swap: bool = False,
    proj_xy: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Out:
    """R-CNN's deltas, `weights` × (Δx / anchor width, Δy / anchor height, ln width ratio, ln height ratio).

    The weights are 1 by default, and mmdet's `stds` are 1 / `weights`.
    A size ratio is floored at 1e-18, so boxes without area stay finite. Cuboids and segments have the same two terms
    for each of their axes. Yawed boxes have OpenPCDet's seven, in the lidar's frame.

    Args:
        rule: Rotated boxes need `detectron2` or `mmrotate`. The fifth delta, Δθ, then has that library's sign and
            unit, whatever the `fmt`.
        angle_range, norm_factor, edge_swap, proj_xy: mmrotate's options.

    >>> fastiou.encode_deltas([[5, 0, 15, 10]], [[0, 0, 10, 10]])
    array([[0.5, 0. , 0. , 0. ]])
    """
    mmrotate = MmrotateOptions(angle_range, norm_factor, edge_swap, proj_xy)
    return _code(CoderOptions("encode_deltas", weights, None, rule, mmrotate), boxes, anchors, fmt, inverted, workers)


def decode_deltas(
    deltas: Data[Out],
    anchors: Data[Out],
    *,
    weights: Sequence[float] | None = None,
    max_log_scale: float = MAX_LOG_SCALE,
    rule: str | None = None,
    angle_range: str = "oc",
    norm_factor: float | None = None,
    edge_swap: bool = False,
    proj_xy: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Out:
    """Invert `encode_deltas`, into boxes in `fmt`. Values are not checked.

    A box grows to at most exp(`max_log_scale`) times its anchor's size: 62.5 by default, as in torchvision.

    >>> fastiou.decode_deltas([[0.5, 0, 0, 0]], [[0, 0, 10, 10]])
    array([[ 5.,  0., 15., 10.]])
    """
    mmrotate = MmrotateOptions(angle_range, norm_factor, edge_swap, proj_xy)
    return _code(
        CoderOptions("decode_deltas", weights, max_log_scale, rule, mmrotate), deltas, anchors, fmt, inverted, workers
    )


def encode_distances(
    boxes: Data[Out],
    points: Data[Out] | Points,
    *,
    max_distance: float | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Out:
    """The distances (left, top, right, bottom) from points (..., 2) to the sides of boxes.

    They are negative for a point outside its box, unless `max_distance` clamps them to [0, max_distance].
    A rotated box gives them in its own frame, and a fifth number: its angle in radians, as in `cxcywh_rad`.

    >>> fastiou.encode_distances([[0, 0, 10, 10]], [[4, 3]])
    array([[4., 3., 6., 7.]])
    """
    return _code(CoderOptions("encode_distances", bound=max_distance), boxes, points, fmt, inverted, workers)


def decode_distances(
    distances: Data[Out],
    points: Data[Out] | Points,
    *,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Out:
    """Invert `encode_distances`, into boxes in `fmt`. Values are not checked.

    >>> fastiou.decode_distances([[4, 3, 6, 7]], [[4, 3]])
    array([[ 0.,  0., 10., 10.]])
    """
    return _code(CoderOptions("decode_distances"), distances, points, fmt, inverted, workers)
