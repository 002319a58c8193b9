"""The measures as functions of two boxes, for your own `numba.njit` code. Needs Numba.

There is one for each kind of upright boxes, such as `iou` and `ciou`. `nwd` takes its scale as a third argument.
A box is any four xyxy numbers that can be indexed, such as an array's row or a tuple. Values are not checked. The
result equals `pairwise`'s to the bit, and its dtype follows the same rule, unless the caller uses `fastmath`.

>>> import numba
>>> @numba.njit
... def first_above(boxes, box, threshold):
...     for i in range(len(boxes)):
...         if fastiou.jit.ciou(boxes[i], box) > threshold:
...             return i
...     return -1
>>> first_above(np.array([[9.0, 9, 12, 12], [0, 0, 4, 4]]), (0, 0, 4, 3), 0.5)
1
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastiou._backends.numba.formulas import traced  # first, for its advice where Numba is missing

# isort: split
import numba.extending

from fastiou._formulas.measure import Measure
from fastiou._formulas.measures import MEASURES
from fastiou._formulas.shapes import XYXY
from fastiou._formulas.shapes.upright import UPRIGHT, box_of

__all__ = [name for name, measure in MEASURES.items() if UPRIGHT in measure.shapes]


def _number_types(a: Any, b: Any) -> list[Any]:
    return [part for box in (a, b) for part in (box if isinstance(box, numba.types.BaseTuple) else [box.dtype])]


def _working_type(a: Any, b: Any) -> Any:
    widths = [part.bitwidth for part in _number_types(a, b) if isinstance(part, numba.types.Float)]
    return numba.float32 if widths and max(widths) <= 32 else numba.float64


def _implementation(measure: Measure, type_a: Any, type_b: Any) -> Callable[..., Any]:
    real, wide = _working_type(type_a, type_b), numba.float64
    follows = real is not wide and any(isinstance(part, numba.types.Integer) for part in _number_types(type_a, type_b))
    value = traced(lambda a, b, constant: measure.of(box_of(a), box_of(b), *constant), (4, 4, 1), real is wide).compiled
    is_distorted = traced(XYXY.is_distorted, (4,), True).compiled

    def evaluate(a: Any, b: Any, constant: Any) -> Any:
        if len(a) != 4 or len(b) != 4:
            raise ValueError("a box must have 4 numbers; if the others are a score or a class, pass box[:4]")
        if follows and (
            is_distorted((wide(a[0]), wide(a[1]), wide(a[2]), wide(a[3])))
            or is_distorted((wide(b[0]), wide(b[1]), wide(b[2]), wide(b[3])))
        ):
            raise ValueError("float32 would change a side of the integer box by over 1%; pass float64 boxes")
        first = (real(a[0]), real(a[1]), real(a[2]), real(a[3]))
        return value(first, (real(b[0]), real(b[1]), real(b[2]), real(b[3])), (real(constant),))

    return evaluate


def _function_for(measure: Measure) -> Callable[..., float]:
    def evaluate(a: Any, b: Any, constant: Any) -> Any:
        """It exists only in compiled code, which knows the types."""

    overload = numba.extending.overload(
        evaluate, jit_options={"forceinline": True, "error_model": "numpy"}, strict=False
    )
    overload(lambda a, b, constant: _implementation(measure, a, b))

    def plain(box_a: Any, box_b: Any) -> float:
        return evaluate(box_a, box_b, 0)

    def with_constant(box_a: Any, box_b: Any, constant: float) -> float:
        return evaluate(box_a, box_b, constant)

    function = with_constant if measure.constant else plain
    function.__name__ = function.__qualname__ = measure.name
    function.__doc__ = f"The `{measure.name}` of two xyxy boxes."
    return numba.njit(error_model="numpy", forceinline=True)(function)


globals().update({name: _function_for(MEASURES[name]) for name in __all__})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., float]: ...
