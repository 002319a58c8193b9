"""Each measure, once. Cython translates this text to C (see setup.py), Numba compiles it, and torch runs it on tensors.

Write on `_primitives`, wrap constants in `like`, and branch on options but never on a coordinate.
Keep the order of operations: matchers compare values with `==`, and IoU equals torchvision's bit for bit.
In a vector loop `b` comes from memory, and naming it first in `smaller` and `larger` saves x86 a load.
"""

from fastiou._primitives import (
    aspect_angle,
    excess,
    fraction,
    held,
    is_double,
    larger,
    like,
    natural_log,
    ratio,
    smaller,
    where,
)
from fastiou._records import Box, Loss, Overlap, Row, Slopes, flag, real

# The codes of the measures. IOB is IOA with the boxes exchanged.
IOU, GIOU, DIOU, CIOU, IOA, IOB, IOS = range(7)


def box_of(x1: real, y1: real, x2: real, y2: real, angled: flag) -> Box:
    """Corners, with the terms that belong to one box and need not be computed per pair."""
    width, height = x2 - x1, y2 - y1
    return Box(x1, y1, x2, y2, width * height, aspect_angle(width, height) if angled else like(x1, 0), False)


def is_distorted(low: real, high: real, new_low: real, new_high: real) -> flag:
    """Whether rounding has changed a side, or moved it, by over 1% of its length."""
    allowed, low_error, high_error = like(low, 0.01) * abs(high - low), new_low - low, new_high - high
    return (allowed > 0) & (larger(larger(abs(low_error), abs(high_error)), abs(high_error - low_error)) > allowed)


def hull_width(a: Box, b: Box) -> real:
    return larger(b.x2, a.x2) - smaller(b.x1, a.x1)


def hull_height(a: Box, b: Box) -> real:
    return larger(b.y2, a.y2) - smaller(b.y1, a.y1)


def doubled_offset(a_low: real, a_high: real, b_low: real, b_high: real) -> real:
    """Twice the offset of two centres. Subtracting first keeps it accurate far from the origin."""
    return (a_low - b_low) + (a_high - b_high)


def squared_length(x: real, y: real) -> real:
    return x * x + y * y


def shared_length(a_low: real, a_high: real, b_low: real, b_high: real) -> real:
    """Clamped at 0, by a maximum of two variables, which compiles to one instruction fewer."""
    low = larger(b_low, a_low)
    return larger(smaller(b_high, a_high), low) - low


def intersection(a: Box, b: Box) -> real:
    return shared_length(a.x1, a.x2, b.x1, b.x2) * shared_length(a.y1, a.y2, b.y1, b.y2)


def overlap_of(a: Box, b: Box) -> Overlap:
    """Both at once, because torch, unlike the compilers, would compute a repeated term again."""
    shared = intersection(a, b)
    union_area = (a.area + b.area) - shared
    return Overlap(fraction(shared, union_area, a.solid), union_area)


def centre_penalty(a: Box, b: Box) -> real:
    """ρ² / c²: the squared distance of the centres over the hull's squared diagonal."""
    doubled = squared_length(doubled_offset(a.x1, a.x2, b.x1, b.x2), doubled_offset(a.y1, a.y2, b.y1, b.y2))
    return fraction(doubled * like(doubled, 0.25), squared_length(hull_width(a, b), hull_height(a, b)), a.solid)


def aspect_scale(x: real) -> real:
    """4 / π² times `x`."""
    return like(x, 0.4052847345693511) * x


def aspect_penalty(a: Box, b: Box) -> real:
    """CIoU's v."""
    gap = a.angle - b.angle
    return aspect_scale(gap * gap)


def aspect_weight(overlap: real, penalty: real) -> real:
    """CIoU's α."""
    return ratio(penalty, (like(overlap, 1) - overlap) + penalty)


# The measures.


def iou(a: Box, b: Box) -> real:
    return overlap_of(a, b).iou


def giou(a: Box, b: Box) -> real:
    """Generalized IoU (Rezatofighi et al., 2019)."""
    overlap, hull = overlap_of(a, b), hull_width(a, b) * hull_height(a, b)
    return overlap.iou - fraction(excess(hull, overlap.union_area), hull, a.solid)


def diou(a: Box, b: Box) -> real:
    """Distance IoU (Zheng et al., 2020)."""
    return iou(a, b) - centre_penalty(a, b)


def ciou(a: Box, b: Box) -> real:
    """Complete IoU (Zheng et al., 2020)."""
    overlap, penalty = iou(a, b), aspect_penalty(a, b)
    return (overlap - centre_penalty(a, b)) - held(aspect_weight(overlap, penalty)) * penalty


def ioa(a: Box, b: Box) -> real:
    """The share of `a` that `b` covers."""
    return fraction(intersection(a, b), a.area, a.solid)


def ios(a: Box, b: Box) -> real:
    """The share of the smaller box that is covered."""
    return ratio(intersection(a, b), smaller(b.area, a.area))


def measure(code: int, a: Box, b: Box) -> real:
    if code == IOU:
        return iou(a, b)
    if code == GIOU:
        return giou(a, b)
    if code == DIOU:
        return diou(a, b)
    if code == CIOU:
        return ciou(a, b)
    if code == IOA:
        return ioa(a, b)
    if code == IOB:
        return ioa(b, a)
    return ios(a, b)


def tempered_diou(a: Box, b: Box, beta: real) -> real:
    """DIoU-NMS's criterion, which is DIoU at β = 1 and nears IoU as β grows."""
    return iou(a, b) - centre_penalty(a, b) ** beta


# The losses, and their analytic gradients by the first box.


def ordered(corners: Row) -> Row:
    """A prediction with its corners put in order, as the GIoU paper does.

    Equal corners count as in order. A minimum and a maximum would share the gradient, and the box never open.
    """
    swap_x: flag = corners.c < corners.a
    swap_y: flag = corners.d < corners.b
    return Row(
        where(swap_x, corners.c, corners.a),
        where(swap_y, corners.d, corners.b),
        where(swap_x, corners.a, corners.c),
        where(swap_y, corners.b, corners.d),
    )


def taint(corners: Row) -> real:
    """0 for finite corners, else NaN: mixed-precision scalers must see an overflow in the loss."""
    return held(
        ((corners.a - corners.a) + (corners.b - corners.b)) + ((corners.c - corners.c) + (corners.d - corners.d))
    )


def log_floor(value: real) -> real:
    return like(value, 1e-6)


def loss_of(value: real, logarithmic: flag) -> real:
    if logarithmic:
        return like(value, 0) - natural_log(larger(value, log_floor(value)))
    return like(value, 1) - value


def lead(x: real, other: real) -> real:
    """The derivative of `larger(x, other)` by `x`. Equal values share it."""
    return where(x > other, like(x, 1), where(x == other, like(x, 0.5), like(x, 0)))


def reciprocal(x: real) -> real:
    """1 / x, or 0 where that would overflow."""
    least = like(x, 2.2250738585072014e-308) if is_double(x) else like(x, 1.1754943508222875e-38)
    return where(x < least, like(x, 0), like(x, 1) / x)


def loss_slope(value: real, logarithmic: flag) -> real:
    """The derivative of `loss_of`."""
    if logarithmic:
        return -lead(value, log_floor(value)) / larger(value, log_floor(value))
    return like(value, -1)


def measure_slopes(code: int, loss: Loss, a: Box, b: Box) -> Slopes:
    """The derivatives of IoU, GIoU, DIoU or CIoU by the lengths and areas that they are made of."""
    zero, one, two = like(a.area, 0), like(a.area, 1), like(a.area, 2)
    overlap, hull_w, hull_h = iou(a, b), hull_width(a, b), hull_height(a, b)
    by_overlap = one
    by_union = by_width = by_height = by_hull_w = by_hull_h = by_offset = zero
    if code == GIOU:
        by_union = reciprocal(hull_w * hull_h)
        filled = overlap_of(a, b).union_area * by_union
        by_hull_w, by_hull_h = -filled * (hull_h * by_union), -filled * (hull_w * by_union)
    if code in (DIOU, CIOU):
        per_diagonal = reciprocal(squared_length(hull_w, hull_h))
        by_offset = like(one, -0.5) * per_diagonal
        by_hull_w = two * centre_penalty(a, b) * (hull_w * per_diagonal)
        by_hull_h = two * centre_penalty(a, b) * (hull_h * per_diagonal)
    if code == CIOU:
        width, height = a.x2 - a.x1, a.y2 - a.y1
        alpha = aspect_weight(overlap, aspect_penalty(a, b))
        by_overlap = where(loss.through_alpha, one - alpha * alpha, one)
        by_penalty = where(loss.through_alpha, alpha * (alpha - two), -alpha)
        by_angle = by_penalty * two * aspect_scale(a.angle - b.angle)
        factor = where(loss.unit_diagonal, one, reciprocal(squared_length(width, height)))
        by_width, by_height = by_angle * (height * factor), -by_angle * (width * factor)
    by_intersection = by_overlap * reciprocal(overlap_of(a, b).union_area)
    by_union = by_union - overlap * by_intersection
    return Slopes(by_intersection - by_union, by_union, by_width, by_height, by_hull_w, by_hull_h, by_offset)


def measure_gradient(slopes: Slopes, a: Box, b: Box) -> Row:
    """Carry `slopes` down to the corners of `a`."""
    zero = like(a.area, 0)
    shared_w, shared_h = smaller(a.x2, b.x2) - larger(a.x1, b.x1), smaller(a.y2, b.y2) - larger(a.y1, b.y1)
    by_shared_w = slopes.intersection * (larger(shared_h, zero) * lead(shared_w, zero))
    by_shared_h = slopes.intersection * (larger(shared_w, zero) * lead(shared_h, zero))
    by_width = slopes.area * (a.y2 - a.y1) + slopes.width
    by_height = slopes.area * (a.x2 - a.x1) + slopes.height
    by_x = slopes.offset * doubled_offset(a.x1, a.x2, b.x1, b.x2)
    by_y = slopes.offset * doubled_offset(a.y1, a.y2, b.y1, b.y2)
    return Row(
        by_x - by_width - by_shared_w * lead(a.x1, b.x1) - slopes.hull_width * lead(b.x1, a.x1),
        by_y - by_height - by_shared_h * lead(a.y1, b.y1) - slopes.hull_height * lead(b.y1, a.y1),
        by_x + by_width + by_shared_w * lead(b.x2, a.x2) + slopes.hull_width * lead(a.x2, b.x2),
        by_y + by_height + by_shared_h * lead(b.y2, a.y2) + slopes.hull_height * lead(a.y2, b.y2),
    )


def before_ordering(gradient: Row, corners: Row) -> Row:
    """Carry a gradient by `ordered(corners)` back to `corners`."""
    swap_x: flag = corners.c < corners.a
    swap_y: flag = corners.d < corners.b
    return Row(
        where(swap_x, gradient.c, gradient.a),
        where(swap_y, gradient.d, gradient.b),
        where(swap_x, gradient.a, gradient.c),
        where(swap_y, gradient.b, gradient.d),
    )


def smooth_l1(difference: real, sigma_squared: real) -> real:
    """Fast R-CNN's loss: quadratic within 1 / σ² of 0, and linear beyond."""
    half, size = like(difference, 0.5), abs(difference)
    knee = like(difference, 1) / sigma_squared
    return where(size < knee, half * sigma_squared * size * size, size - half * knee)
