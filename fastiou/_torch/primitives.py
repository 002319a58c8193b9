"""`fastiou._primitives` for tensors, and copies of the shared sources that run on them."""

import importlib.util
import sys
from typing import Any

import torch
from torch import Tensor


def like(example: Any, constant: Any) -> Any:
    return constant  # a Python number never widens a tensor


def _tensor_like(x: Tensor, bound: Tensor | float) -> Tensor:
    return bound if isinstance(bound, Tensor) else x.new_full((), bound)


# `clamp` would give a tie's whole gradient to `x`. These two share it, as the compiled gradient does.
def smaller(x: Tensor, bound: Tensor | float) -> Tensor:
    return torch.minimum(x, _tensor_like(x, bound))


def larger(x: Tensor, bound: Tensor | float) -> Tensor:
    return torch.maximum(x, _tensor_like(x, bound))


def ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    # Dividing by infinity gives 0, with a gradient of 0. A subnormal denominator's gradient would overflow.
    return numerator / torch.where(denominator < torch.finfo(denominator.dtype).tiny, torch.inf, denominator)


def fraction(part: Tensor, whole: Tensor, whole_is_positive: bool) -> Tensor:
    return ratio(part, whole)


def excess(whole: Tensor, part: Tensor) -> Tensor:
    difference = whole - part
    return difference - difference.detach().clamp(max=0)


def aspect_angle(width: Tensor, height: Tensor) -> Tensor:
    point = width * width + height * height < torch.finfo(width.dtype).tiny
    return torch.atan2(torch.where(point, 0, width), torch.where(point, 1, height))


def authors_angle(width: Tensor, height: Tensor) -> Tensor:
    """The same value, with the gradient (height, −width): the true one without its 1 / (w² + h²)."""
    fixed_width, fixed_height = width.detach(), height.detach()
    zero = fixed_height * (width - fixed_width) - fixed_width * (height - fixed_height)
    return aspect_angle(fixed_width, fixed_height) + zero


def _held(x: Tensor) -> Tensor:
    return x.detach()


def _not_held(x: Tensor) -> Tensor:
    return x


def _on_tensors(source: str, name: str, **changes: Any) -> Any:
    """Run a shared source again, as a module of its own, and put tensor primitives in place of the scalar ones."""
    original = sys.modules[source]
    spec: Any = importlib.util.spec_from_file_location(f"{__package__}.{name}", original.__file__)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # where torch.compile looks for it
    spec.loader.exec_module(module)
    primitives = (like, smaller, larger, ratio, fraction, excess, aspect_angle)
    vars(module).update({function.__name__: function for function in primitives})
    vars(module).update({"where": torch.where, "natural_log": torch.log, "exponential": torch.exp, "held": _held})
    vars(module).update(changes)
    return module


codings = _on_tensors("fastiou._codings", "codings")
formulas = _on_tensors("fastiou._formulas", "formulas")
full_formulas = _on_tensors("fastiou._formulas", "full_formulas", held=_not_held)
authors_formulas = _on_tensors("fastiou._formulas", "authors_formulas", aspect_angle=authors_angle)
