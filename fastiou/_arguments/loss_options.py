"""The options of the box losses."""

import functools
from typing import Any, NamedTuple

from fastiou._arguments.options import NAMED_MEASURES, checked_workers, choose, read_format, read_measure
from fastiou._formulas.losses import CIOU_GRADIENTS
from fastiou._formulas.measure import Measure
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state

_LOSSES = {name: measure for name, measure in NAMED_MEASURES.items() if measure.is_loss}
_LOSSES["log_iou"] = _LOSSES["iou"]
REDUCTIONS = {name: name for name in ("none", "sum", "mean")}


class LossOptions(NamedTuple):
    measure: Measure
    constant: float
    differentiated: Measure
    """It has the measure's value, and the gradient that was asked for."""
    logarithmic: bool
    reduction: str
    fmt: str
    inverted: str
    workers: int | None


def read_loss_options(
    kind: Any, ciou_gradient: str, reduction: str, fmt: str, inverted: str, workers: Any
) -> LossOptions:
    """A training loop passes the same strings at each step, and a small call would notice reading them."""
    given = kind, ciou_gradient, reduction, fmt, inverted, checked_workers(workers)
    are_strings = type(ciou_gradient) is type(reduction) is type(fmt) is type(inverted) is str
    are_strings = are_strings and (kind is None or type(kind) is str)
    return _remembered(*given) if are_strings and not torch_state.is_compiling() else _read(*given)


def _read(kind: Any, ciou_gradient: str, reduction: str, fmt: str, inverted: str, workers: int | None) -> LossOptions:
    shape = read_format("fmt", fmt).shape
    measure, constant = read_measure(("ciou" if shape is UPRIGHT else "diou") if kind is None else kind, shape, _LOSSES)
    variant = choose("ciou_gradient", ciou_gradient, CIOU_GRADIENTS)
    differentiated = variant if measure is _LOSSES["ciou"] else measure
    logarithmic = isinstance(kind, str) and kind.lower() == "log_iou"
    reduction = choose("reduction", reduction, REDUCTIONS)
    return LossOptions(measure, constant, differentiated, logarithmic, reduction, fmt, inverted, workers)


_remembered = functools.lru_cache(_read)


def weight_shape(given: tuple[int, ...], rows: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to view weights in: one for each row, with a last axis of 1 tolerated, or broadcast to that."""
    shape = given[:-1] if len(given) == len(rows) + 1 and given[-1] == 1 else given
    extra = len(rows) - len(shape)
    if extra < 0 or any(n != 1 and n != m for n, m in zip(shape, rows[extra:], strict=True)):
        raise ValueError(f"weights must hold one value for each row, shape {rows}; got shape {given}")
    return shape
