"""Axis-aligned boxes in the plane."""

from dataclasses import dataclass

from fastiou._formulas.elementary import aspect_angle
from fastiou._formulas.primitives import Row, real, where
from fastiou._formulas.shapes.description import Inverted, Shape
from fastiou._formulas.shapes.intervals import AlignedFormat, AlignedGeometry, Interval, corners_of, sides_of


@dataclass(eq=False)
class Box(AlignedGeometry):
    x1: real
    y1: real
    x2: real
    y2: real
    area: real
    stored_aspect: real = None  # kernels compute it once a box, and only for a measure that reads it

    @property
    def sides(self) -> list[Interval]:
        return [Interval(self.x1, self.x2), Interval(self.y1, self.y2)]

    @property
    def width(self) -> real:
        return self.x2 - self.x1

    @property
    def height(self) -> real:
        return self.y2 - self.y1

    @property
    def aspect(self) -> real:
        """atan2(width, height)."""
        return aspect_angle(self.width, self.height) if self.stored_aspect is None else self.stored_aspect


def box_of(corners: Row) -> Box:
    x1, y1, x2, y2 = corners
    return Box(x1, y1, x2, y2, (x2 - x1) * (y2 - y1))


def widened(corners: Row, least_side: real) -> Row:
    """With any shorter side widened to this about its centre."""
    sides = []
    for low, high in sides_of(corners):
        centre, is_short = 0.5 * (low + high), high - low < least_side
        sides.append(
            Interval(where(is_short, centre - 0.5 * least_side, low), where(is_short, centre + 0.5 * least_side, high))
        )
    return corners_of(sides)


class UprightFormat(AlignedFormat):
    def prepare(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        """Only the corners, so that kernels can read the caller's own array."""
        return self.to_plain(row, inverted)


UPRIGHT = Shape("upright", 4, 4, box_of, Box, is_aligned=True)
FORMATS = [
    UprightFormat("xyxy", UPRIGHT, "x1 y1 x2 y2"),
    UprightFormat("xywh", UPRIGHT, "x1 y1 w h"),
    UprightFormat("cxcywh", UPRIGHT, "cx cy w h"),
    UprightFormat("yxyx", UPRIGHT, "y1 x1 y2 x2"),
    UprightFormat("xyxy_inclusive", UPRIGHT, "x1 y1 x2 y2", inclusive=True),
]
