"""The Numba backend. Importing it compiles nothing."""

from typing import Any

try:
    from numba.extending import register_jitable
except ModuleNotFoundError as error:
    raise ImportError(
        "backend='numba' and fastiou.jit need Numba. Run `pip install numba`, or install fastiou with its "
        'extra: `pip install ".[numba]"` in the checkout.'
    ) from error


def inlined(function: Any) -> Any:
    """Make a function callable from compiled code."""
    # The NumPy error model divides without testing for 0 first, which would stop a loop from vectorising.
    return register_jitable(forceinline=True, error_model="numpy")(function)
