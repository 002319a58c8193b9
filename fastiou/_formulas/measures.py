"""Each measure: a function of two boxes, and a row of the table at the end."""

import math

from fastiou._formulas.elementary import decay, log_of_one_plus, power, saturation
from fastiou._formulas.measure import Apart, Measure, Reach
from fastiou._formulas.primitives import (
    clamped,
    excess,
    greatest,
    held,
    larger,
    ratio,
    real,
    reciprocal,
    smaller,
    square_root,
    where,
)
from fastiou._formulas.shapes import SHAPES
from fastiou._formulas.shapes.description import Geometry
from fastiou._formulas.shapes.polygons import Point
from fastiou._formulas.shapes.rotated import ROTATED, Rectangle
from fastiou._formulas.shapes.upright import UPRIGHT, Box


def iou_and_union(a: Geometry, b: Geometry) -> tuple[real, real]:
    """Both at once, because torch, unlike a trace, would compute a repeated term again."""
    shared = a.intersection(b)
    union = (a.area + b.area) - shared
    return ratio(shared, union, a.solid or b.solid), union


def iou(a: Geometry, b: Geometry) -> real:
    return iou_and_union(a, b)[0]


def ioa(a: Geometry, b: Geometry) -> real:
    """The share of `a` that `b` covers."""
    return ratio(a.intersection(b), a.area, a.solid)


def ios(a: Geometry, b: Geometry) -> real:
    """The share of the smaller box that is covered."""
    return ratio(a.intersection(b), smaller(b.area, a.area))


def giou(a: Geometry, b: Geometry) -> real:
    """Generalized IoU (Rezatofighi et al., 2019)."""
    (overlap, union), hull = iou_and_union(a, b), a.hull_area(b)
    return overlap - ratio(excess(hull, union), hull, a.solid or b.solid)


def diou(a: Geometry, b: Geometry) -> real:
    """Distance IoU (Zheng et al., 2020)."""
    return iou(a, b) - a.centre_penalty(b)


def tempered_diou(a: Geometry, b: Geometry, beta: real) -> real:
    """DIoU-NMS's criterion, which is DIoU at β = 1 and nears IoU as β grows."""
    return iou(a, b) - power(a.centre_penalty(b), beta)


def ciou_of_gap(a: Box, b: Box, aspect_gap: real, holds_alpha: bool) -> real:
    overlap, penalty = iou(a, b), 4 / math.pi**2 * (aspect_gap * aspect_gap)
    alpha = ratio(penalty, (1 - overlap) + penalty)
    return (overlap - a.centre_penalty(b)) - (held(alpha) if holds_alpha else alpha) * penalty


def ciou(a: Box, b: Box) -> real:
    """Complete IoU (Zheng et al., 2020)."""
    return ciou_of_gap(a, b, a.aspect - b.aspect, holds_alpha=True)


def eiou(a: Box, b: Box) -> real:
    """Efficient IoU (Zhang et al., 2022)."""
    (width, height), solid = a.hull_sides(b), a.solid or b.solid
    return diou(a, b) - (ratio(a.width - b.width, width, solid) ** 2 + ratio(a.height - b.height, height, solid) ** 2)


def siou(a: Box, b: Box) -> real:
    """SCYLLA IoU (Gevorgyan, 2022)."""
    (dx, dy), (width, height), solid = a.doubled_offsets(b), a.hull_sides(b), a.solid or b.solid
    quarter_gamma = 0.5 - 0.5 * ratio(abs(dx * dy), dx * dx + dy * dy)  # the offsets are doubled

    def distance_cost(offset: real, side: real) -> real:
        return saturation(quarter_gamma * ratio(offset, side, solid) ** 2, 2)

    def shape_cost(own: real, other: real) -> real:
        return saturation(ratio(abs(own - other), larger(other, own), solid), 1) ** 4

    distance = distance_cost(dx, width) + distance_cost(dy, height)
    return iou(a, b) - 0.5 * (distance + (shape_cost(a.width, b.width) + shape_cost(a.height, b.height)))


def nwd(a: Box, b: Box, scale: real) -> real:
    """Normalised Wasserstein distance (Wang et al., 2021). Half the sum of squares is ρ² + (Δw² + Δh²) / 4."""
    squares = ((a.x1 - b.x1) ** 2 + (a.y1 - b.y1) ** 2) + ((a.x2 - b.x2) ** 2 + (a.y2 - b.y2) ** 2)
    return decay(square_root(squares) * (math.sqrt(0.5) / scale))


def nwd_reach(threshold: float, scale: float) -> Reach:
    """The distance is at least that of the centres, which is at least the gap between the boxes."""
    return Reach(margin=-scale * math.log(threshold))


def probiou(a: Rectangle, b: Rectangle) -> real:
    """Probabilistic IoU (Llerena et al., 2021), as sums of squares: the published form cancels for near-equal boxes."""
    unit = held(reciprocal(greatest([a.half_width, a.half_height, b.half_width, b.half_height])))
    w1, h1, w2, h2 = (unit * side for side in (a.half_width, a.half_height, b.half_width, b.half_height))
    offset, (cos, sin) = a.to_centre_of(b), a.in_own_frame(Point(b.cos, b.sin))
    # The caps here and below only keep the gradient finite where the value has long been 0.
    offset = Point(clamped(unit * offset.x, -1e8, 1e8), clamped(unit * offset.y, -1e8, 1e8))
    (u1, v1), (u2, v2) = a.in_own_frame(offset), b.in_own_frame(offset)
    product = 4 * (w1 * h1) * (w2 * h2)
    unlike = (w1 * h1 - w2 * h2) ** 2 + (cos * (w1 * h2 - w2 * h1)) ** 2 + (sin * (w1 * w2 - h1 * h2)) ** 2
    apart = ((h1 * u1) ** 2 + (w1 * v1) ** 2) + ((h2 * u2) ** 2 + (w2 * v2) ** 2)
    by_centres = 0.75 * ratio(smaller(apart, 100 * (product + unlike)), product + unlike)
    by_shapes = 0.5 * log_of_one_plus(ratio(smaller(unlike, 1e16 * product), product))
    return where(product > 0, 1 - square_root(saturation(by_centres + by_shapes)), 0)


def probiou_reach(threshold: float, constant: float) -> Reach:
    """From the Bhattacharyya distance B along one axis, where a box's deviation is at most its hull's length / √12.

    Up to B = 3/4 the hulls must meet. Beyond that, the farthest partner of any size lies e^(2B − 1/2) lengths / √3 off.
    """
    closeness = max(threshold * (2 - threshold), 1e-100)  # e^−B
    return Reach() if closeness >= math.exp(-0.75) else Reach(growth=math.exp(-0.5) / math.sqrt(3) / closeness**2)


MEASURES = {
    measure.name: measure
    for measure in [
        Measure("iou", iou, 0, SHAPES, Apart.ZERO, at_most_iou=True),
        Measure("giou", giou, -1, SHAPES, Apart.AT_MOST_ZERO, at_most_iou=True),
        Measure("diou", diou, -1, SHAPES, Apart.AT_MOST_ZERO, at_most_iou=True),
        Measure("ciou", ciou, -1.5, [UPRIGHT], Apart.AT_MOST_ZERO, at_most_iou=True, has_second_derivative=False),
        Measure("eiou", eiou, -3, [UPRIGHT], Apart.AT_MOST_ZERO, at_most_iou=True),
        Measure("siou", siou, -1.03, [UPRIGHT], Apart.AT_MOST_ZERO, at_most_iou=True),
        Measure("nwd", nwd, 0, [UPRIGHT], nwd_reach, constant="scale"),
        Measure("probiou", probiou, 0, [ROTATED], probiou_reach),
        Measure("ioa", ioa, 0, SHAPES, Apart.ZERO, symmetric=False, is_loss=False),
        Measure("ios", ios, 0, SHAPES, Apart.ZERO, is_loss=False),
        Measure(
            "tempered_diou",
            tempered_diou,
            -1,
            SHAPES,
            Apart.AT_MOST_ZERO,
            at_most_iou=True,
            constant="beta",
            is_loss=False,
        ),
    ]
}
