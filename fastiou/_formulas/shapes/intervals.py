"""One axis of an axis-aligned box, and the geometry and formats of boxes that are an interval on each axis.

Keep the order of operations: matchers compare values with `==`, and upright IoU equals torchvision's bit for bit.
In a vector loop `b` comes from memory, and naming it first in `smaller` and `larger` saves x86 a load.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from fastiou._formulas.primitives import (
    Row,
    as_float32,
    flag,
    larger,
    least,
    raised_to,
    ratio,
    real,
    smaller,
    summed,
    where,
)
from fastiou._formulas.shapes.description import Format, Inverted, Shape


class Interval(NamedTuple):
    low: real
    high: real


def shared_length(a: Interval, b: Interval) -> real:
    """Clamped at 0, by a maximum of two variables, which compiles to one instruction fewer."""
    low = larger(b.low, a.low)
    return larger(smaller(b.high, a.high), low) - low


def joint_length(a: Interval, b: Interval) -> real:
    return larger(b.high, a.high) - smaller(b.low, a.low)


def doubled_offset(a: Interval, b: Interval) -> real:
    """Twice the offset of the centres. Subtracting first keeps it accurate far from the origin."""
    return (a.low - b.low) + (a.high - b.high)


def product(factors: Sequence[real]) -> real:
    result = factors[0]
    for factor in factors[1:]:
        result = result * factor
    return result


def sum_of_squares(numbers: Sequence[real]) -> real:
    return summed([number * number for number in numbers])


class AlignedGeometry:
    """The `Geometry` of a segment, an upright box or a cuboid, given its sides."""

    solid = False

    @property
    def sides(self) -> list[Interval]:
        raise NotImplementedError

    def by_axis(self, function: Callable[[Interval, Interval], real], other: Self) -> list[real]:
        return [function(own, theirs) for own, theirs in zip(self.sides, other.sides, strict=True)]

    def intersection(self, other: Self) -> real:
        return product(self.by_axis(shared_length, other))

    def hull_sides(self, other: Self) -> list[real]:
        return self.by_axis(joint_length, other)

    def doubled_offsets(self, other: Self) -> list[real]:
        return self.by_axis(doubled_offset, other)

    def hull_area(self, other: Self) -> real:
        return product(self.hull_sides(other))

    def centre_penalty(self, other: Self) -> real:
        distance, diagonal = sum_of_squares(self.doubled_offsets(other)), sum_of_squares(self.hull_sides(other))
        return ratio(distance * 0.25, diagonal, self.solid or other.solid)


def in_order(side: Interval) -> Interval:
    """Equal ends count as in order. A minimum and a maximum would share the gradient, and the side never open."""
    swapped = side.high < side.low
    return Interval(where(swapped, side.high, side.low), where(swapped, side.low, side.high))


def _is_distorted(exact: Interval, rounded: Interval) -> flag:
    allowed = 0.01 * abs(exact.high - exact.low)
    low_error, high_error = rounded.low - exact.low, rounded.high - exact.high
    return (allowed > 0) & (larger(larger(abs(low_error), abs(high_error)), abs(high_error - low_error)) > allowed)


def sides_of(corners: Row) -> list[Interval]:
    """From all the low ends and then all the high ends."""
    axes = len(corners) // 2
    return [Interval(corners[axis], corners[axes + axis]) for axis in range(axes)]


def corners_of(sides: list[Interval]) -> Row:
    return (*[side.low for side in sides], *[side.high for side in sides])


class AlignedFormat(Format):
    """A number for each axis, and then another for each: two corners, or a corner or the centre and the sizes."""

    def __init__(self, name: str, shape: Shape, fields: str, inclusive: bool = False) -> None:
        super().__init__(name, shape, fields)
        self.centred, self.y_first, self.inclusive = fields.startswith("c"), fields.startswith("y"), inclusive

    def side(self, first: real, second: real, inverted: Inverted) -> Interval:
        if self.sizes:
            size = raised_to(second, 0) if inverted is Inverted.CLAMP else second
            side = Interval(first - 0.5 * size, first + 0.5 * size) if self.centred else Interval(first, first + size)
        else:
            high = second + 1 if self.inclusive else second
            side = Interval(first, raised_to(high, first) if inverted is Inverted.CLAMP else high)
        return in_order(side) if inverted is Inverted.ORDER else side

    def _sizes(self, row: Row) -> Sequence[real]:
        """As they were given, if the format has them."""
        return row[self.width // 2 :] if self.sizes else [high - low for low, high in sides_of(self.to_plain(row))]

    def _numbers(self, side: Interval) -> Interval:
        if self.sizes:
            return Interval(0.5 * (side.low + side.high) if self.centred else side.low, side.high - side.low)
        return Interval(side.low, side.high - 1) if self.inclusive else side

    def is_inverted(self, row: Row) -> flag:
        return least(self._sizes(row)) < 0

    def repaired(self, row: Row, inverted: Inverted) -> Row:
        return super().repaired(row, inverted) if self.sizes else self.from_plain(self.to_plain(row, inverted))

    def to_plain(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        sides = [self.side(first, second, inverted) for first, second in sides_of(row)]
        return corners_of(sides[::-1] if self.y_first else sides)

    def from_plain(self, plain: Row) -> Row:
        numbers = [self._numbers(side) for side in sides_of(plain)]
        return corners_of(numbers[::-1] if self.y_first else numbers)

    def converted(self, row: Row, destination: Format) -> Row:
        """Between two formats with sizes, the sizes are kept: a trip through the corners would round them."""
        result, axes = destination.from_plain(self.to_plain(row)), self.width // 2
        return (*result[:axes], *row[axes:]) if self.sizes and destination.sizes else result

    def is_distorted(self, row: Row) -> flag:
        exact, rounded = sides_of(self.to_plain(row)), sides_of(as_float32(self.to_plain(as_float32(row))))
        return functools.reduce(operator.or_, map(_is_distorted, exact, rounded))

    def area(self, row: Row) -> real:
        return product([raised_to(size, 0) for size in self._sizes(row)])
