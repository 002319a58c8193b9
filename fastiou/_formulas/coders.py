"""Boxes as a head regresses them. Boxes and anchors are in their shape's first format."""

from collections.abc import Callable
from dataclasses import dataclass

from fastiou._formulas.primitives import Row, clamped, exp, larger, log, ratio, real, smaller
from fastiou._formulas.shapes.description import Shape
from fastiou._formulas.shapes.intervals import Interval, corners_of, doubled_offset, sides_of
from fastiou._formulas.shapes.upright import UPRIGHT


@dataclass(eq=False)
class Coder:
    """One direction of a coding."""

    name: str
    shape: Shape
    formula: Callable[[Row, Row, Row], Row]
    """Of a row, its anchor or point, and the settings."""
    encodes: bool
    on_points: bool
    setting_count: int


def log_ratio(size: real, anchor_size: real) -> real:
    return log(larger(ratio(size, anchor_size), 1e-18))  # the floor keeps a side of 0 finite


def encode_aligned_deltas(box: Row, anchor: Row, weights: Row) -> Row:
    """R-CNN's offsets of a box from an anchor: the centre's in anchor sizes, and the sizes' as logarithms."""
    pairs = list(zip(sides_of(box), sides_of(anchor), strict=True))
    shifts = [ratio(0.5 * doubled_offset(side, base), base.high - base.low) for side, base in pairs]
    scales = [log_ratio(side.high - side.low, base.high - base.low) for side, base in pairs]
    return tuple(weight * delta for weight, delta in zip(weights, shifts + scales, strict=True))


def decode_aligned_deltas(deltas: Row, anchor: Row, settings: Row) -> Row:
    """The settings are the weights, and the largest logarithm of a scale."""
    unweighted, sides = tuple(delta / settings[place] for place, delta in enumerate(deltas)), []
    for (shift, scale), base in zip(sides_of(unweighted), sides_of(anchor), strict=True):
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


CODERS = {
    f"{coder.name} {coder.shape.name}": coder
    for coder in [
        Coder("encode_deltas", UPRIGHT, encode_aligned_deltas, encodes=True, on_points=False, setting_count=4),
        Coder("decode_deltas", UPRIGHT, decode_aligned_deltas, encodes=False, on_points=False, setting_count=5),
        Coder("encode_distances", UPRIGHT, encode_distances, encodes=True, on_points=True, setting_count=2),
        Coder("decode_distances", UPRIGHT, decode_distances, encodes=False, on_points=True, setting_count=0),
    ]
}
