"""The Numba backend. Importing it registers the shared formulas, and compiles nothing."""

import inspect
from typing import Any

try:
    from numba.extending import overload, register_jitable
except ModuleNotFoundError as error:
    raise ImportError(
        "backend='numba' and fastiou.jit need Numba. Run `pip install numba`, or install fastiou with its "
        'extra: `pip install ".[numba]"` in the checkout.'
    ) from error

from fastiou import _formulas, _primitives


def inlined(function: Any) -> Any:
    """Make a function callable from compiled code."""
    # The NumPy error model divides without testing for 0 first, which would stop a loop from vectorising.
    return register_jitable(forceinline=True, error_model="numpy")(function)


@overload(_primitives.like, jit_options={"forceinline": True}, strict=False)
def _like(example: Any, constant: Any) -> Any:
    cast = example
    return lambda example, constant: cast(constant)


for _module in (_primitives, _formulas):
    for _function in vars(_module).values():
        if (
            inspect.isfunction(_function)
            and _function.__module__ == _module.__name__
            and _function is not _primitives.like
        ):
            inlined(_function)
