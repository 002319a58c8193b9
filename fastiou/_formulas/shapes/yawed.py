"""Cuboids that are turned about the vertical: a rotated rectangle on the ground, times an interval of height.

Every format is prepared in the lidar's frame: x forward, y left and z up.
"""

import math
from dataclasses import dataclass
from typing import Any

from fastiou._formulas.primitives import Row, cos_and_sin, flag, real, where, zero_like
from fastiou._formulas.shapes import polygons
from fastiou._formulas.shapes.description import VOLUME_LIMITS, Format, Inverted, Shape
from fastiou._formulas.shapes.intervals import Interval, doubled_offset, joint_length, shared_length
from fastiou._formulas.shapes.polygons import Point
from fastiou._formulas.shapes.rotated import Rectangle, rectangle_row, rounded_outwards


@dataclass(eq=False)
class Prism:
    """It reaches `below` and `above` from z. Adding them to a far-off z would round the height."""

    x1: real
    y1: real
    x2: real
    y2: real
    area: real
    z1: real
    z2: real
    x: real
    y: real
    half_length: real
    half_width: real
    cos: real
    sin: real
    z: real
    below: real
    above: real
    solid = False

    @property
    def footprint(self) -> Rectangle:
        hull, area = (self.x1, self.y1, self.x2, self.y2), 4 * (self.half_length * self.half_width)
        centre = self.x, self.y, zero_like(self.x), zero_like(self.y)
        return Rectangle(*hull, area, *centre, self.half_length, self.half_width, self.cos, self.sin)

    def heights_with(self, other: "Prism") -> tuple[Interval, Interval]:
        """Its own and the other's, about its own z."""
        rise = other.z - self.z
        return Interval(-self.below, self.above), Interval(rise - other.below, rise + other.above)

    def intersection(self, other: "Prism") -> real:
        # Rounding can make the shared height exceed the other's own. `smaller` would split the gradient at a tie.
        shared, most = shared_length(*self.heights_with(other)), other.below + other.above
        return self.footprint.intersection(other.footprint) * where(shared > most, most, shared)

    def hull_area(self, other: "Prism") -> real:
        return self.footprint.hull_area(other.footprint) * joint_length(*self.heights_with(other))

    def centre_penalty(self, other: "Prism") -> real:
        (distance, diameter), heights = self.footprint.squared_spans(other.footprint), self.heights_with(other)
        rise = 0.5 * doubled_offset(*heights)
        return polygons.centre_penalty(distance + rise**2, diameter + joint_length(*heights) ** 2)


class YawedFormat(Format):
    """x, y, z, length, width, height and yaw."""

    def __init__(self, name: str, from_bottom: bool, fields: str = "cx cy cz length w h yaw") -> None:
        super().__init__(name, YAWED, fields)
        self.from_bottom = from_bottom

    def in_lidar_frame(self, row: Row) -> Row:
        return row

    def in_own_frame(self, row: Row) -> Row:
        return row

    def heading(self, row: Row) -> tuple[real, real]:
        return cos_and_sin(row[6])

    def converted(self, row: Row, destination: Any) -> Row:
        x, y, z, length, width, height, yaw = self.in_lidar_frame(row)
        if self.from_bottom != destination.from_bottom:
            z = z + 0.5 * height if self.from_bottom else z - 0.5 * height
        return destination.in_own_frame((x, y, z, length, width, height, yaw))

    def to_plain(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        return self.converted(self.repaired(row, inverted), FORMATS[0])

    def from_plain(self, plain: Row) -> Row:
        return FORMATS[0].converted(plain, self)

    def prepare(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        x, y, z, length, width, height, _ = self.in_lidar_frame(self.repaired(row, inverted))
        below = zero_like(height) if self.from_bottom else 0.5 * height
        if self.from_bottom and inverted is Inverted.ORDER:  # a negative height runs down from z
            below = where(self.in_lidar_frame(row)[5] < 0, height, 0)
        base = Rectangle(*rectangle_row(Point(x, y), Point(0, 0), length, width, *self.heading(row)))
        depth = rounded_outwards(z, 0.5 * height - below, 0.5 * height, height)
        hull, placement = (base.x1, base.y1, base.x2, base.y2), (base.half_width, base.half_height, base.cos, base.sin)
        return *hull, base.area * height, *depth, x, y, *placement, z, below, height - below


# What KITTI's object labels and its tracking labels hold in place of the box of a DontCare region.
_DONT_CARE_ROWS = [(-1, -1, -1, -1000, -1000, -1000, -10), (-1000, -1000, -1000, -10, -1, -1, -1)]


def _is_dont_care(row: Row) -> flag:
    return polygons.are_equal(row, _DONT_CARE_ROWS[0]) | polygons.are_equal(row, _DONT_CARE_ROWS[1])


class KittiFormat(YawedFormat):
    """In the camera's frame: x right, y down and z forward. A DontCare row is an empty box."""

    def is_inverted(self, row: Row) -> flag:
        return where(_is_dont_care(row), 0, self.shortest_side(row)) < 0

    def in_lidar_frame(self, row: Row) -> Row:
        (height, width, length, x, y, z, rotation), is_empty = row, _is_dont_care(row)
        sizes = [where(is_empty, 0, size) for size in (length, width, height)]
        return z, 0 - x, 0 - y, *sizes, -math.pi / 2 - rotation

    def in_own_frame(self, row: Row) -> Row:
        x, y, z, length, width, height, yaw = row
        return height, width, length, 0 - y, 0 - z, x, -math.pi / 2 - yaw

    def heading(self, row: Row) -> tuple[real, real]:
        """From the given angle, which adding a quarter turn would round."""
        cos, sin = cos_and_sin(row[6])
        return -sin, -cos


YAWED = Shape("yawed", 7, 16, lambda row: Prism(*row), Prism, is_aligned=False, dimensions=3, limits=VOLUME_LIMITS)
FORMATS = [
    YawedFormat("lidar", from_bottom=False),
    YawedFormat("lidar_bottom", from_bottom=True),
    KittiFormat("kitti", from_bottom=True, fields="h w length cx cy cz rotation_y"),
]
