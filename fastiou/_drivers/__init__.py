"""From checked arguments to the kernels: layout, threads and memory for each family of functions."""

from typing import Any

from fastiou._runtime import imports, torch_state


def torch_drivers() -> Any:
    """The `on_torch` package. It is loaded only once the caller has passed a tensor."""
    if torch_state.is_compiling():  # it can follow an import statement, but not a lock
        from fastiou._drivers import on_torch

        return on_torch
    return imports.load("fastiou._drivers.on_torch")
