"""When torch does the arithmetic in place of the compiled kernels. torch is never imported from here first."""

import functools
import numbers
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from fastiou._runtime.eager import is_recorded, usual_need_of_torch
from fastiou._runtime.nested import holds_instance

Function = TypeVar("Function", bound=Callable[..., Any])


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def tensors_among(*values: Any) -> list[Any]:
    """The tensors, including those in nested lists."""
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", None)
    found: list[Any] = []
    if tensor_type is None:
        return found
    for value in values:
        if isinstance(value, tensor_type):
            found.append(value)
        elif isinstance(value, (list, tuple)) and _holds(value, tensor_type):
            found += tensors_among(*value)
    return found


def _holds(value: Any, tensor_type: type) -> bool:
    if not is_compiling():
        return holds_instance(value, tensor_type)
    return any(
        isinstance(item, tensor_type) or (isinstance(item, (list, tuple)) and _holds(item, tensor_type))
        for item in value
    )


def has_own_dtype(value: Any) -> bool:
    """False for plain numbers and nested lists of them, which follow the other side. True for lists of arrays."""
    while isinstance(value, (list, tuple)):
        if len(value) == 0:
            return False
        value = value[0]
    return not isinstance(value, (float, int, numbers.Number))


def refuse_recording(name: str) -> None:
    if not is_compiling() and is_recorded():
        raise TypeError(
            f"{name} is being traced, and the trace would record this result as a constant. "
            "Call this function outside the traced code."
        )


def is_compiling() -> bool:
    """Whether `torch.compile` is reading this code. An old torch that cannot say is refused by `is_recorded`."""
    return "torch._dynamo" in sys.modules and _is_dynamo_compiling()


def _is_dynamo_compiling() -> bool:
    compiler: Any = getattr(sys.modules["torch"], "compiler", None)
    return hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()


def is_traced() -> bool:
    return is_compiling() or is_recorded()


def is_opaque(tensors: list[Any]) -> bool:
    """Whether the values must stay unread: they are fake or on another device, or a trace or transform follows them."""
    if is_traced():
        return True
    torch = sys.modules["torch"]
    is_transformed, plain_dispatch = torch._C._functorch.is_functorch_wrapped_tensor, torch.Tensor.__torch_dispatch__
    return any(
        not tensor.is_cpu or is_transformed(tensor) or type(tensor).__torch_dispatch__ is not plain_dispatch
        for tensor in tensors
    )


def is_transforming() -> bool:
    """Whether a `torch.func` transform is running, even one that follows none of these tensors."""
    return sys.modules["torch"]._C._are_functorch_transforms_active()


def lacks_float64(device: Any) -> bool:
    return device.type == "mps"


def wants_gradient(tensors: list[Any]) -> bool:
    return sys.modules["torch"].is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def has_tangent(tensors: list[Any]) -> bool:
    """Forward-mode gradients do not set `requires_grad`."""
    forward_ad = sys.modules["torch"].autograd.forward_ad
    return forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors
    )


def may_be_differentiated(tensor: Any) -> bool:
    """A recording may be given input with gradients later."""
    if is_compiling():
        return tensor.requires_grad
    is_transformed = sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor
    return tensor.requires_grad or is_recorded() or is_transformed(tensor) or has_tangent([tensor])


def needs_torch(*values: Any) -> bool:
    if "torch" not in sys.modules:
        return False
    if not is_compiling() and (verdict := usual_need_of_torch(values)) is not None:
        return verdict
    tensors = tensors_among(*values)
    return len(tensors) > 0 and (is_opaque(tensors) or wants_gradient(tensors) or has_tangent(tensors))


def untraced(function: Function) -> Function:
    """Keep `torch.compile` out of a function that works in NumPy, which it would try to translate."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if is_compiling():
            return sys.modules["torch"].compiler.disable(function)(*arguments, **options)
        return function(*arguments, **options)

    return cast(Function, call)
