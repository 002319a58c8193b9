"""What a shape and a format must say about themselves."""

import dataclasses
import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

from fastiou._formulas.primitives import Row, as_float32, flag, greatest, least, raised_to, real, where


class Geometry(Protocol):
    """One box, with the terms that need not be computed for each pair.

    It is a dataclass of numbers. The first five are its upright hull (x1, y1, x2, y2) and its area, which is a
    length or a volume for some shapes. A shape in space has its hull's z1 and z2 next. These are all that the
    search, suppression and matching kernels read.
    """

    area: real

    @property
    def solid(self) -> bool:
        """Known to have area, so that no union, hull or diagonal with it is 0. The block loops set it."""

    def intersection(self, other: Self) -> real: ...

    def hull_area(self, other: Self) -> real:
        """GIoU's C."""

    def centre_penalty(self, other: Self) -> real:
        """DIoU's ρ² / c²."""


class Inverted(enum.Enum):
    """What reading a row does with a negative side."""

    KEEP = enum.auto()
    CLAMP = enum.auto()
    ORDER = enum.auto()


@dataclass(eq=False)
class Shape:
    name: str
    width: int
    """Of a row in the shape's first format."""
    kernel_width: int
    """Different for each shape, so that a kernel can tell the shape from its rows."""
    geometry: Callable[[Row], Any]
    """The `Geometry` of a kernel row, which is what `Format.prepare` gives."""
    stored: type[Any]
    """The `Geometry`'s class. Kernels keep its fields in columns."""
    is_aligned: bool
    """Its measures are cheap, so kernels compute every pair of a block and gather none."""
    dimensions: int = 2
    limits: tuple[float, float] = (1e18, 1e150)
    """The largest coordinates in float32 and float64 whose areas cannot overflow."""

    @property
    def fields(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self.stored)]


VOLUME_LIMITS = (1e12, 1e100)
ANGLE_FIELDS = ("angle", "yaw", "rotation_y")


class Format:
    """How a row of numbers describes a box of some shape."""

    def __init__(self, name: str, shape: Shape, fields: str) -> None:
        self.name, self.shape, self.fields = name, shape, tuple(fields.split())
        self.width = len(self.fields)
        self.sizes = tuple(place for place, field in enumerate(self.fields) if field in ("w", "h", "d", "length"))
        self.lengths = tuple(place for place, field in enumerate(self.fields) if field not in ANGLE_FIELDS)

    def is_inverted(self, row: Row) -> flag:
        return least([row[place] for place in self.sizes]) < 0

    def repaired(self, row: Row, inverted: Inverted) -> Row:
        """The row in this format, with its negative sides dealt with."""
        if inverted is Inverted.KEEP:
            return row
        numbers = list(row)
        for place in self.sizes:
            size = row[place]
            numbers[place] = raised_to(size, 0) if inverted is Inverted.CLAMP else where(size < 0, -size, size)
        return tuple(numbers)

    def to_plain(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        """The row in the shape's first format."""
        raise NotImplementedError

    def from_plain(self, plain: Row) -> Row:
        raise NotImplementedError

    def prepare(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        """The row as kernels take it."""
        raise NotImplementedError

    def is_distorted(self, row: Row) -> flag:
        """Whether float32 would change a side, or move it, by over 1% of its length."""
        errors = [abs(rounded - number) for rounded, number in zip(as_float32(row), row, strict=True)]
        shortest = self.shortest_side(row)
        return (shortest > 0) & (greatest([errors[place] for place in self.lengths]) > 0.01 * shortest)

    def shortest_side(self, row: Row) -> real:
        return least([row[place] for place in self.sizes])

    def area(self, row: Row) -> real:
        """With a negative side taken as 0."""
        return self.shape.geometry(self.prepare(row, Inverted.CLAMP)).area

    def converted(self, row: Row, destination: "Format") -> Row:
        """To another format of this shape."""
        raise NotImplementedError
