"""What a measure must say about itself. Every search decides what it may skip from this alone."""

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastiou._formulas.primitives import real
from fastiou._formulas.shapes.description import Shape


class Apart(enum.Enum):
    """What boxes score that do not intersect."""

    ZERO = enum.auto()
    AT_MOST_ZERO = enum.auto()


class Reach(NamedTuple):
    """A box's hull, widened on each side by `margin` + `growth` × its own length, meets every partner's hull."""

    margin: float = 0.0
    growth: float = 0.0


EVERYWHERE = Reach(math.inf)


@dataclass(eq=False)
class Measure:
    name: str
    formula: Callable[..., real]
    """Of two boxes, and of the constant if there is one. At most 1."""
    lowest: float
    shapes: Sequence[Shape]
    apart: Apart | Callable[[float, float], Reach]
    """Where boxes that are apart can score above 0: the reach for a threshold in (0, 1] and the constant."""
    constant: str | None = None
    """Its name."""
    at_most_iou: bool = False
    """A search above a threshold can then look only at the middle of a box."""
    symmetric: bool = True
    """To the bit on axis-aligned shapes, as kernels then exchange the boxes freely."""
    is_loss: bool = True
    has_second_derivative: bool = True

    @property
    def zero_when_apart(self) -> bool:
        return self.apart is Apart.ZERO

    def of(self, a: Any, b: Any, constant: real) -> real:
        return self.formula(a, b) if self.constant is None else self.formula(a, b, constant)

    def reach(self, threshold: float, constant: float) -> Reach:
        """How far from a box the partners can lie whose value is above the threshold."""
        if isinstance(self.apart, Apart):
            return Reach() if threshold >= 0 else EVERYWHERE
        # The slack covers the rounding of computed values.
        return self.apart(min(threshold, 1) * (1 - 1e-3), constant) if threshold > 1e-300 else EVERYWHERE
