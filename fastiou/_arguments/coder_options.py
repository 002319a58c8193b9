"""The settings of the coders, read the same way for arrays and for tensors."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from fastiou._arguments.named_fields import DELTA_FIELDS, DISTANCE_FIELDS
from fastiou._arguments.options import choose, items_of, number, positive_number, require_shape, switch
from fastiou._formulas.coders import CODERS, Coder
from fastiou._formulas.coders.rotated import MmrotateSettings
from fastiou._formulas.primitives import Row
from fastiou._formulas.shapes.description import Format


def _plain_number(name: str, value: Any, *limits: float, check: Callable[..., float] = number) -> float:
    return check(name, value, *limits)


_ANGLE_RANGES = {"oc": (0.0, 0.0), "le90": (1.0, -math.pi / 2), "le135": (1.0, -math.pi / 4)}


class MmrotateOptions(NamedTuple):
    angle_range: str = "oc"
    norm_factor: float | None = None
    edge_swap: bool = False
    proj_xy: bool = False

    def settings(self) -> Row:
        wraps, lowest = choose("angle_range", self.angle_range, _ANGLE_RANGES)
        unit = 1.0 if self.norm_factor is None else math.pi * positive_number("norm_factor", self.norm_factor)
        flags = float(switch("edge_swap", self.edge_swap)), float(switch("proj_xy", self.proj_xy))
        return tuple(MmrotateSettings(wraps, lowest, unit, *flags))

    def are_defaults(self) -> bool:
        return (
            isinstance(self.angle_range, str)
            and self.angle_range == "oc"
            and self.norm_factor is None
            and self.edge_swap is self.proj_xy is False
        )


class CoderOptions(NamedTuple):
    """As the caller gave them."""

    function: str
    weights: Any = None
    bound: Any = None
    """`max_log_scale` or `max_distance`."""
    rule: str | None = None
    mmrotate: MmrotateOptions | None = None

    def coder(self, fmt: Format) -> Coder:
        coders = [coder for coder in CODERS if coder.function == self.function]
        own = {coder.rule: coder for coder in coders if coder.shape is fmt.shape}
        if not own:
            require_shape(self.function, fmt, *dict.fromkeys(coder.shape for coder in coders))
        if self.rule is None and "" not in own:
            raise ValueError(
                "libraries give the deltas of rotated boxes different meanings; pass rule='detectron2' or 'mmrotate'"
            )
        if self.rule is not None and "" in own:
            raise ValueError(f"rule applies only to the deltas of rotated boxes; got fmt={fmt.name!r}")
        coder = own[""] if self.rule is None else choose("rule", self.rule, own)
        if coder.rule != "mmrotate" and self.mmrotate is not None and not self.mmrotate.are_defaults():
            raise ValueError("angle_range, norm_factor, edge_swap and proj_xy apply only to rule='mmrotate'")
        return coder

    def settings(self, coder: Coder, read: Callable[..., Any] = _plain_number) -> Row:
        """`read` checks a number, or keeps it a tensor."""
        if coder.on_points:
            if not coder.encodes:
                return ()
            return (-math.inf, math.inf) if self.bound is None else (0.0, read("max_distance", self.bound, 0))
        settings = [1.0] * coder.shape.width
        if self.weights is not None:
            given = items_of("weights", self.weights, coder.shape.width)
            settings = [read("weights", weight, check=positive_number) for weight in given]
        if coder.rule == "mmrotate" and self.mmrotate is not None:
            settings += self.mmrotate.settings()
        return tuple(settings) if coder.encodes else (*settings, read("max_log_scale", self.bound))


def argument_names(coder: Coder) -> tuple[str, str]:
    coded = "distances" if coder.on_points else "deltas"
    return "boxes" if coder.encodes else coded, "points" if coder.on_points else "anchors"


def admitted_rows(inputs: Any, coder: Coder, given: Any) -> Any:
    """The boxes to encode, or the rows to decode, by `Inputs` or `TensorInputs`."""
    name = argument_names(coder)[0]
    if coder.encodes:
        return inputs.admit(given, name)
    return inputs.admit_rows(given, name, coder.shape.width, DISTANCE_FIELDS if coder.on_points else DELTA_FIELDS)
