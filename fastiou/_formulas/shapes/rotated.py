"""Rotated rectangles."""

from dataclasses import dataclass
from typing import Any

from fastiou._formulas.primitives import (
    Row,
    clamped,
    compiled_once,
    differentiated_as,
    epsilon,
    held,
    larger,
    real,
    reciprocal,
    smaller,
    where,
    zero_like,
)
from fastiou._formulas.shapes import polygons
from fastiou._formulas.shapes.angles import Angle
from fastiou._formulas.shapes.description import Format, Inverted, Shape
from fastiou._formulas.shapes.intervals import Interval
from fastiou._formulas.shapes.polygons import Point


def rounded_outwards(origin: real, offset: real, reach: real, size: real) -> Interval:
    """One axis of a hull for searching. Boxes whose hulls miss are so far apart that no rounding can join them."""
    slack = 64 * epsilon(origin) * size + 2 * epsilon(origin) * abs(origin)
    return Interval(held(origin + (offset - (reach + slack))), held(origin + (offset + (reach + slack))))


@dataclass(eq=False)
class Rectangle:
    """Its centre is (x, y) plus the offset. A sum would round it, for a box that was given by a far-off corner."""

    x1: real
    y1: real
    x2: real
    y2: real
    area: real
    x: real
    y: real
    offset_x: real
    offset_y: real
    half_width: real
    half_height: real
    cos: real
    sin: real
    solid = False

    @property
    def placement(self) -> Row:
        return self.x, self.y, self.offset_x, self.offset_y, self.half_width, self.half_height, self.cos, self.sin

    def to_centre_of(self, other: "Rectangle") -> Point:
        return Point(
            (other.x - self.x) + (other.offset_x - self.offset_x), (other.y - self.y) + (other.offset_y - self.offset_y)
        )

    def in_own_frame(self, vector: Point) -> Point:
        """Along the width, and along the height."""
        return Point(vector.x * self.cos + vector.y * self.sin, vector.y * self.cos - vector.x * self.sin)

    def corners_about(self, centre: Point) -> list[Point]:
        """The first edge is the width."""
        along = Point(self.half_width * self.cos, self.half_width * self.sin)
        across = Point(-(self.half_height * self.sin), self.half_height * self.cos)
        long, short = Point(along.x + across.x, along.y + across.y), polygons.between(across, along)
        return [
            Point(centre.x - long.x, centre.y - long.y),
            Point(centre.x + short.x, centre.y + short.y),
            Point(centre.x + long.x, centre.y + long.y),
            Point(centre.x - short.x, centre.y - short.y),
        ]

    def corners_with(self, other: "Rectangle") -> list[Point]:
        """Its own four and then the other's, about its own centre."""
        return self.corners_about(Point(0, 0)) + other.corners_about(self.to_centre_of(other))

    def hull_size(self) -> Point:
        """Of the upright box around it, not rounded outwards."""
        width, height = 2 * self.half_width, 2 * self.half_height
        return Point(width * abs(self.cos) + height * abs(self.sin), width * abs(self.sin) + height * abs(self.cos))

    def depth_of(self, point: Point) -> real:
        """How far inside a point lies."""
        local = self.in_own_frame(Point((point.x - self.x) - self.offset_x, (point.y - self.y) - self.offset_y))
        return smaller(self.half_width - abs(local.x), self.half_height - abs(local.y))

    def intersection(self, other: "Rectangle") -> real:
        return _intersection(self, other)

    def hull_area(self, other: "Rectangle") -> real:
        same = polygons.are_equal(self.placement, other.placement)
        return where(same, 0.5 * (self.area + other.area), polygons.convex_hull_area(self.corners_with(other)))

    def squared_spans(self, other: "Rectangle") -> tuple[real, real]:
        """Between the centres, and between the farthest of the eight corners."""
        return polygons.squared_length(self.to_centre_of(other)), polygons.squared_diameter(self.corners_with(other))

    def centre_penalty(self, other: "Rectangle") -> real:
        return polygons.centre_penalty(*self.squared_spans(other))


def rectangle_row(origin: Point, offset: Point, width: real, height: real, cos: real, sin: real) -> Row:
    half_width, half_height = 0.5 * width, 0.5 * height
    size = half_width + half_height
    across = rounded_outwards(origin.x, offset.x, half_width * abs(cos) + half_height * abs(sin), size)
    down = rounded_outwards(origin.y, offset.y, half_width * abs(sin) + half_height * abs(cos), size)
    return (
        across.low,
        down.low,
        across.high,
        down.high,
        width * height,
        *origin,
        *offset,
        half_width,
        half_height,
        cos,
        sin,
    )


def _clamped_integral(
    start: Point, end: Point, limits: Point, slope: real, run: real, rightwards: bool, upwards: bool
) -> real:
    """∫ clamp(y) d clamp(x) along an edge, where both are clamped to ±`limits`. `run` is 1 / `slope`."""
    xa, xb = clamped(start.x, -limits.x, limits.x), clamped(end.x, -limits.x, limits.x)
    ends = [clamped(start.y, -limits.y, limits.y), clamped(end.y, -limits.y, limits.y)]
    low, high = ends if upwards else ends[::-1]
    ya, yb = clamped(start.y + (xa - start.x) * slope, low, high), clamped(end.y + (xb - end.x) * slope, low, high)
    # A step from ya to yb where the edge is halfway between them has the same area under it as the clamped edge.
    step = clamped(start.x + (0.5 * (ya + yb) - start.y) * run, *((xa, xb) if rightwards else (xb, xa)))
    return ya * (step - xa) + yb * (xb - step)


@compiled_once
def _rectangle_intersection(aw: real, ah: real, bw: real, bh: real, u: real, v: real, cos: real, sin: real) -> real:
    """In A's frame, from both boxes' half sides, B's centre (u, v), and B's angle."""
    # Both are symmetric, so mirroring brings the angle into the first quadrant, where each edge's direction is known.
    v, cos, sin = where(cos * sin < 0, -v, v), where(sin == 0, 1, abs(cos)), where(cos == 0, 1, abs(sin))
    tangent, cotangent = sin * reciprocal(cos), cos * reciprocal(sin)
    p, q, r, s = Rectangle(0, 0, 0, 0, 0, 0, 0, 0, 0, bw, bh, cos, sin).corners_about(Point(u, v))
    limits = Point(aw, ah)
    below = _clamped_integral(p, q, limits, tangent, cotangent, True, True) + _clamped_integral(
        s, p, limits, -cotangent, -tangent, True, False
    )
    above = _clamped_integral(r, s, limits, tangent, cotangent, False, False) + _clamped_integral(
        q, r, limits, -cotangent, -tangent, False, True
    )
    # A separating axis gives the exact 0 that the integrals would miss by their rounding.
    gap = larger(
        larger(abs(u) - (aw + (bw * cos + bh * sin)), abs(v) - (ah + (bw * sin + bh * cos))),
        larger(
            abs(u * cos + v * sin) - (bw + (aw * cos + ah * sin)), abs(v * cos - u * sin) - (bh + (aw * sin + ah * cos))
        ),
    )
    return where(gap >= 0, 0, clamped(-(below + above), 0, 4 * smaller(aw * ah, bw * bh)))


@compiled_once
def _rectangle_slopes(*corners: real) -> Row:
    points = polygons.points_of(corners)
    return polygons.boundary_slopes(points[:4], [points[4:]])


def _moving_boundaries(a: Rectangle, b: Rectangle) -> real:
    corners = a.corners_with(b)
    return polygons.moving_boundaries(corners[:4], corners[4:], _rectangle_slopes)


@differentiated_as(_moving_boundaries)
def _intersection(a: Rectangle, b: Rectangle) -> real:
    centre, turn = a.in_own_frame(a.to_centre_of(b)), a.in_own_frame(Point(b.cos, b.sin))
    return _rectangle_intersection(a.half_width, a.half_height, b.half_width, b.half_height, *centre, *turn)


@dataclass(eq=False)
class Pose:
    """A rotated box as some format gave it."""

    origin: Point
    width: real
    height: real
    angle: Angle
    from_corner: bool = False

    def to_centre(self) -> Point:
        """From the first corner."""
        (cos, sin), half_width, half_height = self.angle.cos_and_sin(), 0.5 * self.width, 0.5 * self.height
        return Point(half_width * cos - half_height * sin, half_width * sin + half_height * cos)

    def kernel_row(self) -> Row:
        offset = self.to_centre() if self.from_corner else Point(zero_like(self.width), zero_like(self.width))
        return rectangle_row(self.origin, offset, self.width, self.height, *self.angle.cos_and_sin())


class RotatedFormat(Format):
    def __init__(self, name: str, fields: str, in_degrees: bool, counterclockwise: bool = False) -> None:
        super().__init__(name, ROTATED, fields)
        self.in_degrees, self.counterclockwise, self.from_corner = in_degrees, counterclockwise, fields.startswith("x1")

    def pose(self, row: Row) -> Pose:
        x, y, width, height, angle = row
        turn = Angle(0 - angle if self.counterclockwise else angle, self.in_degrees)
        return Pose(Point(x, y), width, height, turn, self.from_corner)

    def row_of(self, pose: Pose) -> Row:
        (x, y), angle = pose.origin, pose.angle.degrees() if self.in_degrees else pose.angle.radians()
        if pose.from_corner != self.from_corner:
            step = pose.to_centre()
            x, y = (x + step.x, y + step.y) if pose.from_corner else (x - step.x, y - step.y)
        return x, y, pose.width, pose.height, 0 - angle if self.counterclockwise else angle

    def to_plain(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        return FORMATS[0].row_of(self.pose(self.repaired(row, inverted)))

    def from_plain(self, plain: Row) -> Row:
        return self.row_of(FORMATS[0].pose(plain))

    def converted(self, row: Row, destination: Any) -> Row:
        return destination.row_of(self.pose(row))

    def prepare(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        pose = self.pose(self.repaired(row, inverted))
        if self.from_corner and inverted is Inverted.ORDER:  # a negative side runs backwards from the corner
            given = self.pose(row)
            return rectangle_row(pose.origin, given.to_centre(), pose.width, pose.height, *pose.angle.cos_and_sin())
        return pose.kernel_row()


def widened(row: Row, least_side: real) -> Row:
    """A kernel row, with each side raised to at least this."""
    box = Rectangle(*row)
    width, height = larger(2 * box.half_width, least_side), larger(2 * box.half_height, least_side)
    return rectangle_row(Point(box.x, box.y), Point(box.offset_x, box.offset_y), width, height, box.cos, box.sin)


ROTATED = Shape("rotated", 5, 13, lambda row: Rectangle(*row), Rectangle, is_aligned=False)
FORMATS = [
    RotatedFormat("cxcywh_rad", "cx cy w h angle", in_degrees=False),
    RotatedFormat("cxcywh_deg", "cx cy w h angle", in_degrees=True),
    RotatedFormat("cxcywh_deg_ccw", "cx cy w h angle", in_degrees=True, counterclockwise=True),
    RotatedFormat("xywh_deg_ccw", "x1 y1 w h angle", in_degrees=True, counterclockwise=True),
]
