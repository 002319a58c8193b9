"""The settings of the coders, read the same way for arrays and for tensors."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from fastiou._arguments.named_fields import DELTA_FIELDS, DISTANCE_FIELDS, Fields
from fastiou._arguments.options import items_of, number, positive_number
from fastiou._formulas.coders import CODERS, Coder
from fastiou._formulas.primitives import Row
from fastiou._formulas.shapes.description import Shape


def _plain_number(name: str, value: Any, *limits: float, check: Callable[..., float] = number) -> float:
    return check(name, value, *limits)


class CoderOptions(NamedTuple):
    """As the caller gave them."""

    function: str
    weights: Any = None
    bound: Any = None
    """`max_log_scale` or `max_distance`."""

    def coder(self, shape: Shape) -> Coder:
        return CODERS[self.function + " " + shape.name]

    def settings(self, coder: Coder, read: Callable[..., Any] = _plain_number) -> Row:
        """`read` checks a number, or keeps it a tensor."""
        if coder.on_points:
            if not coder.encodes:
                return ()
            return (-math.inf, math.inf) if self.bound is None else (0.0, read("max_distance", self.bound, 0))
        weights = [1.0] * coder.shape.width
        if self.weights is not None:
            given = items_of("weights", self.weights, coder.shape.width)
            weights = [read("weights", weight, check=positive_number) for weight in given]
        return tuple(weights) if coder.encodes else (*weights, read("max_log_scale", self.bound))


def argument_names(coder: Coder) -> tuple[str, str]:
    coded = "distances" if coder.on_points else "deltas"
    return "boxes" if coder.encodes else coded, "points" if coder.on_points else "anchors"


def coded_fields(coder: Coder) -> Fields:
    return DISTANCE_FIELDS if coder.on_points else DELTA_FIELDS
