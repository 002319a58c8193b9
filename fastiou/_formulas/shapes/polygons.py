"""What rotated boxes and quads share: the convex hull and the diameter of eight corners, and areas' gradients.

The areas are straight-line formulas, with no clipping of polygons and no branch. Their guards give right values but
wrong slopes at equal angles and vertical edges, so each brings a derivative of its own.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastiou._formulas.primitives import (
    Row,
    compiled_once,
    differentiated_as,
    flag,
    greatest,
    held,
    indicator,
    larger,
    ratio,
    real,
    reciprocal,
    smaller,
    summed,
    where,
)


class Point(NamedTuple):
    x: real
    y: real


def between(start: Point, end: Point) -> Point:
    return Point(end.x - start.x, end.y - start.y)


def cross(a: Point, b: Point) -> real:
    """Above 0 where `b` lies on the side of `a` that +y does of +x."""
    return a.x * b.y - a.y * b.x


def squared_length(vector: Point) -> real:
    return vector.x * vector.x + vector.y * vector.y


def either(condition: flag, if_true: Point, if_false: Point) -> Point:
    return Point(where(condition, if_true.x, if_false.x), where(condition, if_true.y, if_false.y))


def points_of(row: Row) -> list[Point]:
    return [Point(row[place], row[place + 1]) for place in range(0, len(row), 2)]


def row_of(points: Sequence[Point]) -> Row:
    return tuple([number for point in points for number in point])


def edges_of(corners: Sequence[Point]) -> list[tuple[Point, Point]]:
    return [(corners[place], corners[(place + 1) % len(corners)]) for place in range(len(corners))]


def are_equal(a: Row, b: Row) -> flag:
    equal = a[0] == b[0]
    for place in range(1, len(a)):
        equal = equal & (a[place] == b[place])
    return equal


# A network of 19 exchanges that sorts any eight numbers.
_EXCHANGES = [
    (0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7), (0, 1), (2, 3),
    (4, 5), (6, 7), (2, 4), (3, 5), (1, 4), (3, 6), (1, 2), (3, 4), (5, 6),
]  # fmt: skip


@compiled_once
def _area_between_envelopes(*corners: real) -> real:
    """The convex hull's area, from its height at each corner's x. Its gradient is right by y, and 0 by x."""
    points = [Point(held(x), y) for x, y in points_of(corners)]
    for low, high in _EXCHANGES:
        a, b = points[low], points[high]
        points[low], points[high] = either(b.x < a.x, b, a), either(b.x < a.x, a, b)
    tops, bottoms = [point.y for point in points], [point.y for point in points]
    for first in range(6):
        for last in range(first + 2, 8):
            chord = between(points[first], points[last])
            per_run = reciprocal(chord.x)
            for place in range(first + 1, last):
                y = points[first].y + (points[place].x - points[first].x) * per_run * chord.y
                tops[place] = where(y > tops[place], y, tops[place])
                bottoms[place] = where(y < bottoms[place], y, bottoms[place])
    return 0.5 * summed([(points[i + 1].x - points[i - 1].x) * (tops[i] - bottoms[i]) for i in range(1, 7)])


def _along_both_axes(corners: Sequence[Point]) -> real:
    mirrored = [Point(y, x) for x, y in corners]
    return _area_between_envelopes(*row_of(corners)) + _area_between_envelopes(*row_of(mirrored))


@differentiated_as(_along_both_axes)
def convex_hull_area(corners: Sequence[Point]) -> real:
    """Of eight corners."""
    return _area_between_envelopes(*row_of(corners))


@compiled_once
def _squared_diameter(*corners: real) -> real:
    points = points_of(corners)
    return greatest([squared_length(between(points[i], points[j])) for i in range(8) for j in range(i)])


def squared_diameter(corners: Sequence[Point]) -> real:
    """Of eight corners."""
    return _squared_diameter(*row_of(corners))


def centre_penalty(squared_distance: real, squared_span: real) -> real:
    """The two are computed in different ways, so for two points the quotient could round to above 1."""
    return smaller(ratio(squared_distance, squared_span), 1)


def _shares_inside(start: Point, end: Point, convex: Sequence[Point]) -> tuple[real, real]:
    """The share of an edge that lies inside a convex polygon, split between the edge's ends by where it lies.

    An edge on the polygon's own boundary counts half, as equal coordinates share a gradient for upright boxes.
    """
    low, high, weight = 0, 1, 1
    for corner, following in edges_of(convex):
        side = between(corner, following)
        first, last = cross(side, between(corner, start)), cross(side, between(corner, end))
        crossing = first / (first - last)  # used only where the signs differ
        low = larger(where(first < 0, where(last > 0, crossing, 1), 0), low)
        high = smaller(where(last < 0, where(first > 0, crossing, 0), 1), high)
        weight = weight * (1 - 0.5 * indicator((first == 0) & (last == 0), first))
    length = weight * larger(high - low, 0)
    at_end = 0.5 * (low + high) * length
    return length - at_end, at_end


def boundary_slopes(corners: Sequence[Point], pieces: Sequence[Sequence[Point]]) -> Row:
    """The gradient of a polygon's intersection with some convex pieces, by the polygon's corners.

    It is the outward motion of the part of the boundary that lies inside. All are wound from +x towards +y.
    """
    slopes = [Point(0, 0)] * len(corners)
    for piece in pieces:
        doubled_area = cross(between(piece[0], piece[2]), between(piece[1], piece[-1] if len(piece) == 4 else piece[0]))
        has_area = indicator(doubled_area != 0, doubled_area)
        for place, (start, end) in enumerate(edges_of(corners)):
            edge, shares = between(start, end), _shares_inside(start, end, piece)
            for corner, share in [(place, shares[0] * has_area), ((place + 1) % len(corners), shares[1] * has_area)]:
                slopes[corner] = Point(slopes[corner].x + share * edge.y, slopes[corner].y - share * edge.x)
    return row_of(slopes)


def moving_boundaries(a: Sequence[Point], b: Sequence[Point], slopes_of_first: Callable[..., Row]) -> real:
    """The stand-in for an intersection's gradient. `slopes_of_first` takes the numbers of both polygons."""
    terms = []
    for own, other in [(row_of(a), row_of(b)), (row_of(b), row_of(a))]:
        slopes = slopes_of_first(*[held(number) for number in own + other])
        terms += [held(slope) * number for slope, number in zip(slopes, own, strict=True)]
    return summed(terms)
