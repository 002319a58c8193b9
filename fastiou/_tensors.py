"""When torch does the arithmetic in place of the compiled kernels. torch is never imported from here first."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from fastiou import _threads

Function = TypeVar("Function", bound=Callable[..., Any])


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
    """Only the first of nested lists is searched, so that a long list of numbers costs little."""
    if any(issubclass(kind, tensor_type) for kind in {type(item) for item in value}):
        return True
    return len(value) > 0 and isinstance(value[0], (list, tuple)) and _holds(value[0], tensor_type)


def has_own_dtype(value: Any) -> bool:
    """False for plain numbers and nested lists of them, which follow the other side. True for lists of arrays."""
    while isinstance(value, (list, tuple)):
        if len(value) == 0:
            return False
        value = value[0]
    return hasattr(value, "__len__")


def is_traced() -> bool:
    torch = sys.modules["torch"]
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def is_opaque(tensors: list[Any]) -> bool:
    """Whether the values must stay unread: they are on another device, or a trace or a transform follows them."""
    unwrap = sys.modules["torch"].func.debug_unwrap
    return is_traced() or not all(tensor.is_cpu and unwrap(tensor, recurse=False) is tensor for tensor in tensors)


def wants_gradient(tensors: list[Any]) -> bool:
    return sys.modules["torch"].is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def has_tangent(tensors: list[Any]) -> bool:
    """Forward-mode gradients do not set `requires_grad`."""
    unpack = sys.modules["torch"].autograd.forward_ad.unpack_dual
    return any(unpack(tensor).tangent is not None for tensor in tensors)


def needs_torch(*values: Any) -> bool:
    tensors = tensors_among(*values)
    return len(tensors) > 0 and (is_opaque(tensors) or wants_gradient(tensors) or has_tangent(tensors))


def backend() -> Any:
    if sys.modules["torch"].compiler.is_compiling():  # it can follow an import statement, but not a lock
        from fastiou import _torch

        return _torch
    return _threads.load("fastiou._torch")


def untraced(function: Function) -> Function:
    """Keep `torch.compile` out of a function that works in NumPy, which it would try to translate."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        compiler = getattr(sys.modules.get("torch"), "compiler", None)
        if compiler is not None and compiler.is_compiling():
            return compiler.disable(function)(*arguments, **options)
        return function(*arguments, **options)

    return cast(Function, call)
