"""Boxes as a head regresses them: offsets from anchors, or distances from points. All are differentiable.

Leading axes broadcast from the right, as in NumPy. Per-class deltas (N, classes, 4) need `anchors[:, None]`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastiou import _columns, _tensors
from fastiou._codings import DECODE_DELTAS, DECODE_DISTANCES, ENCODE_DELTAS, ENCODE_DISTANCES
from fastiou._inputs import Inputs, aligned
from fastiou._named_fields import CODED_FIELDS, POINT_FIELDS
from fastiou._options import coder_with, items_of, number, positive_number
from fastiou._records import Coder, Row
from fastiou._types import Array, Data, Out
from fastiou.grids import Points, coordinates

UNIT_WEIGHTS = Row(1.0, 1.0, 1.0, 1.0)
MAX_LOG_SCALE = math.log(1000 / 16)


def checked_weights(weights: Sequence[float]) -> Row:
    if weights is UNIT_WEIGHTS:
        return UNIT_WEIGHTS
    return Row(*[positive_number("weights", weight) for weight in items_of("weights", weights, 4)])


def code_rows(inputs: Inputs, coder: Coder, weights: Row, rows: Array, references: Array, names: Any) -> Array:
    rows, references, shape = aligned(rows, references, *names)
    result = np.empty((*shape, 4), inputs.dtype)
    inputs.kernels.code_rows(coder, inputs.fmt, weights, rows, references, result)
    return result


def _code(code: int, weights: Any, bound: Any, fmt: str, inverted: str, **named: Any) -> Any:
    """`bound` is the coder's `max_log_scale` or `max_distance`."""
    (name, given), (reference_name, reference) = named.items()
    reference = coordinates(reference)
    if _tensors.needs_torch(given, reference, None if weights is UNIT_WEIGHTS else weights, bound):
        return _tensors.backend().code(code, weights, bound, fmt, inverted, given, reference, name, reference_name)
    inputs, on_points = Inputs(fmt, inverted), reference_name == "points"
    coder, encoding = coder_with(code, bound, number), code in (ENCODE_DELTAS, ENCODE_DISTANCES)
    rows = inputs.admit(given, name) if encoding else inputs.admit_rows(given, name, 4, CODED_FIELDS[name])
    if on_points:
        reference = inputs.admit_rows(reference, "points", 2, POINT_FIELDS)
        reference = _columns.points(inputs, reference, "points") if encoding else inputs.numbers(reference)
    elif encoding:
        reference = inputs.corners(inputs.admit(reference, "anchors"), "anchors")
    else:
        read = inputs.predictions if inputs.clamp else inputs.unchecked_corners
        reference = read(inputs.admit(reference, "anchors"))
    rows = inputs.corners(rows, name) if encoding else inputs.numbers(rows)
    return inputs.output(code_rows(inputs, coder, checked_weights(weights), rows, reference, named))


def encode_deltas(
    boxes: Data[Out],
    anchors: Data[Out],
    *,
    weights: Sequence[float] = UNIT_WEIGHTS,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Out:
    """R-CNN's deltas, `weights` × (Δx / anchor width, Δy / anchor height, ln width ratio, ln height ratio).

    mmdet's `stds` are 1 / `weights`. A size ratio is floored at 1e-18, so boxes without area stay finite.

    >>> fastiou.encode_deltas([[5, 0, 15, 10]], [[0, 0, 10, 10]])
    array([[0.5, 0. , 0. , 0. ]])
    """
    return _code(ENCODE_DELTAS, weights, None, fmt, inverted, boxes=boxes, anchors=anchors)


def decode_deltas(
    deltas: Data[Out],
    anchors: Data[Out],
    *,
    weights: Sequence[float] = UNIT_WEIGHTS,
    max_log_scale: float = MAX_LOG_SCALE,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Out:
    """Invert `encode_deltas`, into boxes in `fmt`. Values are not checked.

    A box grows to at most exp(`max_log_scale`) times its anchor's size: 62.5 by default, as in torchvision.

    >>> fastiou.decode_deltas([[0.5, 0, 0, 0]], [[0, 0, 10, 10]])
    array([[ 5.,  0., 15., 10.]])
    """
    return _code(DECODE_DELTAS, weights, max_log_scale, fmt, inverted, deltas=deltas, anchors=anchors)


def encode_distances(
    boxes: Data[Out],
    points: Data[Out] | Points,
    *,
    max_distance: float | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Out:
    """The distances (left, top, right, bottom) from points (..., 2) to the sides of boxes.

    They are negative for a point outside its box, unless `max_distance` clamps them to [0, max_distance].

    >>> fastiou.encode_distances([[0, 0, 10, 10]], [[4, 3]])
    array([[4., 3., 6., 7.]])
    """
    return _code(ENCODE_DISTANCES, UNIT_WEIGHTS, max_distance, fmt, inverted, boxes=boxes, points=points)


def decode_distances(
    distances: Data[Out], points: Data[Out] | Points, *, fmt: str = "xyxy", inverted: str = "raise"
) -> Out:
    """Invert `encode_distances`, into boxes in `fmt`. Values are not checked.

    >>> fastiou.decode_distances([[4, 3, 6, 7]], [[4, 3]])
    array([[ 0.,  0., 10., 10.]])
    """
    return _code(DECODE_DISTANCES, UNIT_WEIGHTS, None, fmt, inverted, distances=distances, points=points)
