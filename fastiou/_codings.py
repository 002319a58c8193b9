"""Each box format and each coder, once. Shared by Cython and torch under the rules of `_formulas`."""

from fastiou._primitives import exponential, larger, like, natural_log, ratio, smaller, where
from fastiou._records import Coder, Format, Row, real

ENCODE_DELTAS, DECODE_DELTAS, ENCODE_DISTANCES, DECODE_DISTANCES = range(4)


def axes_swapped(row: Row) -> Row:
    return Row(row.b, row.a, row.d, row.c)


def to_corners(fmt: Format, row: Row) -> Row:
    half, one = like(row.a, 0.5), like(row.a, 1)
    if fmt.centred:
        return Row(row.a - half * row.c, row.b - half * row.d, row.a + half * row.c, row.b + half * row.d)
    if fmt.sized:
        return Row(row.a, row.b, row.a + row.c, row.b + row.d)
    if fmt.inclusive:
        return Row(row.a, row.b, row.c + one, row.d + one)
    if fmt.y_first:
        return axes_swapped(row)
    return row


def from_corners(fmt: Format, box: Row) -> Row:
    half, one = like(box.a, 0.5), like(box.a, 1)
    if fmt.centred:
        return Row(half * (box.a + box.c), half * (box.b + box.d), box.c - box.a, box.d - box.b)
    if fmt.sized:
        return Row(box.a, box.b, box.c - box.a, box.d - box.b)
    if fmt.inclusive:
        return Row(box.a, box.b, box.c - one, box.d - one)
    if fmt.y_first:
        return axes_swapped(box)
    return box


def converted(source: Format, destination: Format, row: Row) -> Row:
    """Between two formats with sizes, the sizes are kept: a trip through the corners would round them."""
    result = from_corners(destination, to_corners(source, row))
    if source.sized and destination.sized:
        return Row(result.a, result.b, row.c, row.d)
    return result


def gradient_in_format(fmt: Format, gradient: Row) -> Row:
    """Carry a gradient by `to_corners(fmt, row)` back to `row`."""
    along_x, along_y, half = gradient.a + gradient.c, gradient.b + gradient.d, like(gradient.a, 0.5)
    if fmt.centred:
        return Row(along_x, along_y, half * (gradient.c - gradient.a), half * (gradient.d - gradient.b))
    if fmt.sized:
        return Row(along_x, along_y, gradient.c, gradient.d)
    if fmt.y_first:
        return axes_swapped(gradient)
    return gradient


def raised_to(x: real, floor: real) -> real:
    """Like `larger`, but a value at the floor keeps its whole gradient, and −∞ becomes NaN, not the floor."""
    return where(x < floor, floor + (x - x), x)


def to_clamped_corners(fmt: Format, row: Row) -> Row:
    """Corners, with a negative side taken as 0."""
    if fmt.sized:
        zero = like(row.a, 0)
        return to_corners(fmt, Row(row.a, row.b, raised_to(row.c, zero), raised_to(row.d, zero)))
    box = to_corners(fmt, row)
    return Row(box.a, box.b, raised_to(box.c, box.a), raised_to(box.d, box.b))


def area_of_sizes(row: Row) -> real:
    """Width × height as they were given: a trip through the corners would round them."""
    zero = like(row.a, 0)
    return raised_to(row.c, zero) * raised_to(row.d, zero)


def bounded(row: Row, low: Row, high: Row) -> Row:
    return Row(
        smaller(larger(row.a, low.a), high.a),
        smaller(larger(row.b, low.b), high.b),
        smaller(larger(row.c, low.c), high.c),
        smaller(larger(row.d, low.d), high.d),
    )


def deltas_of(box: Row, anchor: Row, weights: Row) -> Row:
    """R-CNN's offsets of a box from an anchor: the centre's in anchor sizes, and the sizes' as logarithms."""
    half, least = like(box.a, 0.5), like(box.a, 1e-18)  # the floor keeps a side of 0 finite
    width, height = anchor.c - anchor.a, anchor.d - anchor.b
    return Row(
        weights.a * ratio(half * ((box.a - anchor.a) + (box.c - anchor.c)), width),
        weights.b * ratio(half * ((box.b - anchor.b) + (box.d - anchor.d)), height),
        weights.c * natural_log(larger(ratio(box.c - box.a, width), least)),
        weights.d * natural_log(larger(ratio(box.d - box.b, height), least)),
    )


def box_of_deltas(deltas: Row, anchor: Row, weights: Row, max_log_scale: real) -> Row:
    half = like(anchor.a, 0.5)
    width, height = anchor.c - anchor.a, anchor.d - anchor.b
    x = deltas.a / weights.a * width + (anchor.a + half * width)
    y = deltas.b / weights.b * height + (anchor.b + half * height)
    half_width = half * (exponential(smaller(deltas.c / weights.c, max_log_scale)) * width)
    half_height = half * (exponential(smaller(deltas.d / weights.d, max_log_scale)) * height)
    return Row(x - half_width, y - half_height, x + half_width, y + half_height)


def coded(coder: Coder, fmt: Format, weights: Row, row: Row, reference: Row) -> Row:
    """Encode corners, or decode into `fmt`. The reference is an anchor's corners, or a point in `a` and `b`."""
    x, y = reference.a, reference.b
    if coder.code == ENCODE_DELTAS:
        return deltas_of(row, reference, weights)
    if coder.code == DECODE_DELTAS:
        return from_corners(fmt, box_of_deltas(row, reference, weights, like(x, coder.high)))
    if coder.code == ENCODE_DISTANCES:
        low, high = like(x, coder.low), like(x, coder.high)
        sides = Row(x - row.a, y - row.b, row.c - x, row.d - y)
        return bounded(sides, Row(low, low, low, low), Row(high, high, high, high))
    return from_corners(fmt, Row(x - row.a, y - row.b, x + row.c, y + row.d))
