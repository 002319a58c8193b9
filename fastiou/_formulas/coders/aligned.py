"""The coders of axis-aligned boxes, with any number of axes."""

from collections.abc import Sequence

from fastiou._formulas.elementary import exp, log
from fastiou._formulas.primitives import Row, clamped, larger, ratio, real, smaller
from fastiou._formulas.shapes.intervals import Interval, corners_of, doubled_offset, sides_of


def log_ratio(size: real, anchor_size: real) -> real:
    return log(larger(ratio(size, anchor_size), 1e-18))  # the floor keeps a side of 0 finite


def weighted(deltas: Sequence[real], settings: Row) -> Row:
    """A coder's settings begin with its weights."""
    return tuple([settings[place] * delta for place, delta in enumerate(deltas)])


def unweighted(deltas: Row, settings: Row) -> Row:
    return tuple([delta / settings[place] for place, delta in enumerate(deltas)])


def encode_deltas(box: Row, anchor: Row, weights: Row) -> Row:
    """R-CNN's offsets of a box from an anchor: the centre's in anchor sizes, and the sizes' as logarithms."""
    pairs = list(zip(sides_of(box), sides_of(anchor), strict=True))
    shifts = [ratio(0.5 * doubled_offset(side, base), base.high - base.low) for side, base in pairs]
    scales = [log_ratio(side.high - side.low, base.high - base.low) for side, base in pairs]
    return weighted(shifts + scales, weights)


def decode_deltas(deltas: Row, anchor: Row, settings: Row) -> Row:
    """The settings are the weights, and the largest logarithm of a scale."""
    sides = []
    for (shift, scale), base in zip(sides_of(unweighted(deltas, settings)), sides_of(anchor), strict=True):
        size = base.high - base.low
        centre, half = shift * size + (base.low + 0.5 * size), 0.5 * (exp(smaller(scale, settings[-1])) * size)
        sides.append(Interval(centre - half, centre + half))
    return corners_of(sides)


def encode_distances(box: Row, point: Row, bounds: Row) -> Row:
    (x1, y1, x2, y2), (x, y) = box, point
    return tuple(clamped(distance, *bounds) for distance in (x - x1, y - y1, x2 - x, y2 - y))


def decode_distances(distances: Row, point: Row, settings: Row) -> Row:
    (left, top, right, bottom), (x, y) = distances, point
    return x - left, y - top, x + right, y + bottom


def clipped(corners: Row, width: real, height: real) -> Row:
    return tuple(clamped(value, 0, most) for value, most in zip(corners, (width, height) * 2, strict=True))
