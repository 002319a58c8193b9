"""Each primitive of the formulas, on tensors. Importing this registers them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastiou._backends.torch.first_order import first_order_only
from fastiou._formulas.primitives import ON_TENSORS, Function
from fastiou._runtime import torch_state


def on_tensors(function: Function) -> Function:
    ON_TENSORS[function.__name__] = function
    return function


ON_TENSORS.update(
    where=torch.where,
    log=torch.log,
    exp=torch.exp,
    log_of_one_plus=torch.log1p,
    remainder=torch.fmod,
    zero_like=torch.zeros_like,
)


@on_tensors
def smallest_normal(x: Tensor) -> float:
    return torch.finfo(x.dtype).tiny


@on_tensors
def epsilon(x: Tensor) -> float:
    return torch.finfo(x.dtype).eps


@on_tensors
def indicator(condition: Tensor, example: Tensor) -> Tensor:
    return condition.to(example.dtype)


def _as_tensors(x: Any, bound: Any) -> tuple[Tensor, Tensor]:
    if not isinstance(x, Tensor):
        return bound.new_full((), x), bound
    return x, bound if isinstance(bound, Tensor) else x.new_full((), bound)


# `clamp` would give a tie's whole gradient to `x`. These two share it, as the compiled gradient does.
@on_tensors
def smaller(x: Any, bound: Any) -> Tensor:
    return torch.minimum(*_as_tensors(x, bound))


@on_tensors
def larger(x: Any, bound: Any) -> Tensor:
    return torch.maximum(*_as_tensors(x, bound))


@on_tensors
def held(x: Any) -> Any:
    return x.detach() if isinstance(x, Tensor) else x


@on_tensors
def ratio(numerator: Any, denominator: Tensor, is_positive: bool = False) -> Tensor:
    # Dividing by infinity gives 0, with a gradient of 0. A subnormal denominator's gradient would overflow.
    return numerator / torch.threshold(denominator, smallest_normal(denominator), torch.inf)


@on_tensors
def reciprocal(x: Tensor) -> Tensor:
    return ratio(1, x)


@on_tensors
def excess(whole: Tensor, part: Tensor) -> Tensor:
    difference = whole - part
    if torch_state.is_traced():
        return difference - difference.detach().clamp(max=0)
    difference.detach().clamp_(min=0)  # one operation fewer, and autograd has saved nothing of it
    return difference


@on_tensors
def raised_to(x: Tensor, bound: Any) -> Tensor:
    return x.clamp(min=bound)


@on_tensors
def square_root(x: Tensor) -> Tensor:
    zero = x == 0
    return torch.where(zero, 0, torch.where(zero, 1, x).sqrt())


@on_tensors
def aspect_angle(width: Tensor, height: Tensor) -> Tensor:
    point = width * width + height * height < smallest_normal(width)
    return torch.atan2(torch.where(point, 0, width), torch.where(point, 1, height))


@on_tensors
def decay(x: Tensor) -> Tensor:
    return torch.exp(-x)


@on_tensors
def saturation(x: Tensor, most: int | None = None) -> Tensor:
    return -torch.expm1(-x)


@on_tensors
def power(base: Tensor, exponent: Any) -> Tensor:
    zero = base == 0
    return torch.where(zero, 0, torch.where(zero, 1, base) ** exponent)


@on_tensors
def floor(x: Tensor) -> Tensor:
    return x.detach().floor()


@on_tensors
def cos_and_sin(radians: Tensor) -> tuple[Tensor, Tensor]:
    return radians.cos(), radians.sin()


@on_tensors
def direction_angle(x: Tensor, y: Tensor) -> Tensor:
    return torch.atan2(y, x)


@on_tensors
def _with_gradient_of(value: Tensor, stand_in: Callable[..., Tensor], arguments: tuple[Any, ...]) -> Tensor:
    if not torch_state.may_be_differentiated(value):
        return value
    other = stand_in(*arguments)
    return first_order_only(value.detach() + (other - other.detach()))
