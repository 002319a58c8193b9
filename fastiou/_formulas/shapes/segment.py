"""Intervals on a line, such as spans of time."""

from dataclasses import dataclass

from fastiou._formulas.primitives import Row, held, real
from fastiou._formulas.shapes.description import Inverted, Shape
from fastiou._formulas.shapes.intervals import AlignedFormat, AlignedGeometry, Interval


@dataclass(eq=False)
class Segment(AlignedGeometry):
    """Its hull reaches its own length to either side of the line, so a search needs no unit for the second axis."""

    x1: real
    y1: real
    x2: real
    y2: real
    area: real

    @property
    def sides(self) -> list[Interval]:
        return [Interval(self.x1, self.x2)]


class SegmentFormat(AlignedFormat):
    def prepare(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        start, end = self.to_plain(row, inverted)
        return start, held(start - end), end, held(end - start), end - start


SEGMENT = Shape("segment", 2, 5, lambda row: Segment(*row), Segment, is_aligned=True, dimensions=1)
FORMATS = [SegmentFormat("segment", SEGMENT, "start end"), SegmentFormat("segment_centred", SEGMENT, "centre length")]
