"""The measures as functions of two boxes, for your own `numba.njit` code. Needs Numba.

There is one for each kind: `iou`, `giou`, `diou`, `ciou`, `ioa` and `ios`. A box is any four xyxy numbers that
can be indexed, such as an array's row or a tuple. Values are not checked. The result equals `pairwise`'s to the
bit, and its dtype follows the same rule, unless the caller is compiled with `fastmath`.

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

from fastiou import _numba  # first, for its advice where Numba is missing

# isort: split
import numba.extending

from fastiou._formulas import box_of, is_distorted, measure
from fastiou._options import KINDS

__all__ = list(KINDS)


def _number_types(a: Any, b: Any) -> list[Any]:
    return [part for box in (a, b) for part in (box if isinstance(box, numba.types.BaseTuple) else [box.dtype])]


def _working_type(a: Any, b: Any) -> Any:
    widths = [part.bitwidth for part in _number_types(a, b) if isinstance(part, numba.types.Float)]
    return numba.float32 if widths and max(widths) <= 32 else numba.float64


def _corners(a: Any, b: Any) -> Any:
    """Both boxes as tuples of the working type. It exists only in compiled code."""
    raise NotImplementedError


@numba.extending.overload(_corners, jit_options={"forceinline": True}, strict=False)
def _compile_corners(a: Any, b: Any) -> Any:
    real = _working_type(a, b)
    follows = real is numba.float32 and any(isinstance(part, numba.types.Integer) for part in _number_types(a, b))

    def corners(a: Any, b: Any) -> Any:
        first = (real(a[0]), real(a[1]), real(a[2]), real(a[3]))
        second = (real(b[0]), real(b[1]), real(b[2]), real(b[3]))
        if follows and (_distorts(a, first) or _distorts(b, second)):
            raise ValueError("float32 would change a side of the integer box by over 1%; pass float64 boxes")
        return first, second

    return corners


@_numba.inlined
def _distorts(box: Any, rounded: Any) -> Any:
    wide = numba.float64
    return is_distorted(wide(box[0]), wide(box[2]), wide(rounded[0]), wide(rounded[2])) | is_distorted(
        wide(box[1]), wide(box[3]), wide(rounded[1]), wide(rounded[3])
    )


def _function_for(name: str) -> Callable[[Any, Any], float]:
    code, angled = KINDS[name].code, KINDS[name].angled

    def function(box_a: Any, box_b: Any) -> float:
        if len(box_a) != 4 or len(box_b) != 4:
            raise ValueError("a box must have 4 numbers; if the others are a score or a class, pass box[:4]")
        a, b = _corners(box_a, box_b)
        return measure(code, box_of(a[0], a[1], a[2], a[3], angled), box_of(b[0], b[1], b[2], b[3], angled))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The `{name}` of two xyxy boxes."
    return numba.njit(error_model="numpy", forceinline=True)(function)


globals().update({name: _function_for(name) for name in KINDS})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[[Any, Any], float]: ...
