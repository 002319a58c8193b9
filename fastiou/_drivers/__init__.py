"""From checked arguments to the kernels: layout, threads and memory for each family of functions."""

import sys
from typing import Any

from fastiou._arguments.messages import NEEDS_GPU_TENSORS
from fastiou._runtime import imports, torch_state


def triton_drivers() -> Any:
    """`on_torch.fused`, which registers operators with torch, and so loads only once they are asked for."""
    if torch_state.is_compiling():
        from fastiou._drivers.on_torch import fused

        return fused
    if "torch" not in sys.modules:
        raise ValueError(NEEDS_GPU_TENSORS)
    return imports.load("fastiou._drivers.on_torch.fused")


def torch_drivers() -> Any:
    """The `on_torch` package. It is loaded only once the caller has passed a tensor."""
    if torch_state.is_compiling():  # it can follow an import statement, but not a lock
        from fastiou._drivers import on_torch

        return on_torch
    return imports.load("fastiou._drivers.on_torch")
