"""Axis-aligned boxes in space."""

from dataclasses import dataclass

from fastiou._formulas.primitives import Row, real
from fastiou._formulas.shapes.description import VOLUME_LIMITS, Inverted, Shape
from fastiou._formulas.shapes.intervals import AlignedFormat, AlignedGeometry, Interval


@dataclass(eq=False)
class Cuboid(AlignedGeometry):
    x1: real
    y1: real
    x2: real
    y2: real
    area: real
    z1: real
    z2: real

    @property
    def sides(self) -> list[Interval]:
        return [Interval(self.x1, self.x2), Interval(self.y1, self.y2), Interval(self.z1, self.z2)]


class CuboidFormat(AlignedFormat):
    def prepare(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        x1, y1, z1, x2, y2, z2 = self.to_plain(row, inverted)
        return x1, y1, x2, y2, (x2 - x1) * (y2 - y1) * (z2 - z1), z1, z2


CUBOID = Shape("cuboid", 6, 7, lambda row: Cuboid(*row), Cuboid, is_aligned=True, dimensions=3, limits=VOLUME_LIMITS)
FORMATS = [
    CuboidFormat("xyzxyz", CUBOID, "x1 y1 z1 x2 y2 z2"),
    CuboidFormat("xyzwhd", CUBOID, "x1 y1 z1 w h d"),
    CuboidFormat("cxcyczwhd", CUBOID, "cx cy cz w h d"),
]
