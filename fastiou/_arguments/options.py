"""The tables behind option strings, and the checks of scalar arguments."""

import enum
import math
import numbers
import operator
import sys
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

from fastiou._arguments import messages
from fastiou._formulas.measure import Measure
from fastiou._formulas.measures import MEASURES
from fastiou._formulas.shapes import FORMATS
from fastiou._formulas.shapes.conversions import are_related
from fastiou._formulas.shapes.description import Format, Shape
from fastiou._runtime import torch_state

Choice = TypeVar("Choice")

CLAMPS = {"raise": False, "clamp": True}
USES_NUMBA = {"auto": False, "cython": False, "numba": True, "triton": False}
_USES_TRITON = {name: name == "triton" for name in USES_NUMBA}
MAY_SWAP = {"A": True, "C": False}
_TORCHVISION_NAMES = {"CXCYWHR": "cxcywh_deg_ccw", "XYWHR": "xywh_deg_ccw"}
NAMED_MEASURES = {name: measure for name, measure in MEASURES.items() if measure.constant is None}


class MeasureWithConstant:
    """A `kind` that a string cannot give."""

    def __init__(self, name: str, constant: float) -> None:
        self._name, self._constant = name, positive_number(str(MEASURES[name].constant), constant)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MeasureWithConstant) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._name, self._constant))

    def __repr__(self) -> str:
        return f"{self._name.upper()}({self._constant!r})"


KindLike: TypeAlias = str | MeasureWithConstant


def choose(name: str, value: object, table: Mapping[Any, Choice]) -> Choice:
    """Look an option up, whatever its letter case."""
    if (value is None or type(value) is str) and value in table:
        return table[value]
    if isinstance(value, str):
        for spelling in (value.lower(), value.upper()):
            if spelling in table:
                return table[spelling]
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, table))}; got {value!r}")


def uses_triton(backend: object) -> bool:
    return choose("backend", backend, _USES_TRITON)


def read_format(name: str, value: object) -> Format:
    """A format's name, or a member of torchvision's `BoundingBoxFormat`."""
    if type(value) is str and value in FORMATS:
        return FORMATS[value]
    if isinstance(value, enum.Enum) and type(value).__name__ == "BoundingBoxFormat":
        return choose(name, _TORCHVISION_NAMES.get(value.name, value.name), FORMATS)
    if isinstance(value, str) and value.upper() in _TORCHVISION_NAMES:
        raise ValueError(
            f"{name}={value!r} has opposite meanings in different libraries. Pass 'cxcywh_rad' (ultralytics, "
            "mmrotate), 'cxcywh_deg' (OpenCV), 'cxcywh_deg_ccw' (detectron2, torchvision's CXCYWHR) or "
            "'xywh_deg_ccw' (torchvision's XYWHR)."
        )
    return choose(name, value, FORMATS)


def require_shape(function: str, fmt: Format, *supported: Shape) -> None:
    if not any(fmt.shape is shape for shape in supported):
        names = ", ".join(repr(name) for name, other in FORMATS.items() if other.shape in supported)
        raise ValueError(
            f"{function} supports only {' and '.join(shape.name for shape in supported)} boxes ({names}); "
            f"got fmt={fmt.name!r}, which is {fmt.shape.name}"
        )


def require_related(source_name: str, source: Format, destination_name: str, destination: Format) -> None:
    if source.shape is not destination.shape and not are_related(source, destination):
        raise ValueError(
            f"{source_name}={source.name!r} is {source.shape.name}, which does not convert to "
            f"{destination_name}={destination.name!r}"
        )


def read_conversion(src: object, dst: object) -> tuple[Format, Format]:
    source, destination = read_format("src", src), read_format("dst", dst)
    require_related("src", source, "dst", destination)
    return source, destination


def read_measure(kind: object, shape: Shape, named: Mapping[str, Measure] = NAMED_MEASURES) -> tuple[Measure, float]:
    """The measure that a `kind` names, and its constant."""
    if isinstance(kind, MeasureWithConstant):
        measure, constant = MEASURES[kind._name], kind._constant
    elif isinstance(kind, str) and kind.lower() == "nwd":
        raise ValueError("NWD needs a length in the unit of the boxes, so pass kind=fastiou.NWD(scale), such as 12.8")
    else:
        measure, constant = choose("kind", kind, named), 0.0
    if not any(shape is own for own in measure.shapes):
        usable = ", ".join(repr(name) for name, other in named.items() if shape in other.shapes)
        raise ValueError(f"kind={kind!r} is not defined for {shape.name} boxes, which have {usable}")
    return measure, constant


def _plain(name: str, value: Any) -> Any:
    """A NumPy scalar or a tensor without axes as a Python number."""
    if isinstance(value, (float, int)) or getattr(value, "ndim", None) != 0:
        return value
    if torch_state.tensors_among(value):
        torch_state.refuse_recording(name)
    return value.item()


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A real number within [low, high]."""
    plain = _plain(name, value)
    if not isinstance(plain, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number; got {value!r}")
    if isinstance(plain, int) and abs(plain) > sys.float_info.max:
        raise ValueError(f"{name} is too large for a float")
    result = float(plain)
    if not low <= result <= high:
        raise ValueError(f"{name} must lie in [{low:g}, {high:g}]; got {value!r}")
    return result


def switch(name: str, value: Any) -> bool:
    if getattr(value, "ndim", 0) or value not in (False, True):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def finite(name: str, value: Any, low: float = -math.inf) -> float:
    result = number(name, value, low)
    if abs(result) > 1e18:
        raise ValueError(f"{name} must be finite, and at most 1e18 in size; got {value!r}")
    return result


def positive_number(name: str, value: Any) -> float:
    result = finite(name, value)
    if result < 1e-18:
        raise ValueError(f"{name} must be above 0 (at least 1e-18); got {value!r}")
    return result


def overlap_threshold(name: str, value: Any, measure: Measure) -> float:
    return number(name, value, measure.lowest, 1.0)


def checked_workers(workers: Any) -> int | None:
    count = None if workers is None else integer("workers", workers, low=-1)
    if count == 0:
        raise ValueError("workers must be a positive integer, -1 for every core, or None; got 0")
    return count


def integer(name: str, value: Any, low: int = 0) -> int:
    plain = _plain(name, value)
    try:
        result = operator.index(plain)
    except TypeError:
        raise TypeError(f"{name} must be an integer; got {value!r}") from None
    if not low <= result < 2**63:
        raise ValueError(f"{name} must be at least {low} and fit in 64 bits; got {value!r}")
    return result


def items_of(name: str, value: Any, count: int | None = None) -> list[Any]:
    """The items of a sequence or an array, of which there must be `count` if that is given."""
    if isinstance(value, (str, bytes, Mapping)) or not is_sequence(value):
        raise TypeError(f"{name} must be a sequence; got {value!r}")
    if count is not None and len(value) != count:
        raise ValueError(f"{name} must have {count} items; got {len(value)}")
    return list(value)


def per_image(name: str, value: Any, count: int | None, unit: str) -> list[Any]:
    """One set of boxes for each image or model. Bare rows could be one set, or sets of one box, and are refused."""
    parts = items_of(name, value, count)
    if isinstance(value, (list, tuple)):
        bare = all(isinstance(part, (list, tuple)) and part and not is_sequence(part[0]) for part in parts)
    else:
        bare = getattr(value, "ndim", None) == 2 and value.shape[1] > 0
    if parts and bare:
        raise ValueError(
            f"{name} must hold one array for each {unit}, but holds bare rows. For one {unit}, pass [{name}]. "
            f"For one box in each, pass {name}[:, None]."
        )
    return parts


def is_sequence(value: Any) -> bool:
    if isinstance(value, (list, tuple, float, int)):  # torch.compile can follow this test, but not `hasattr`
        return isinstance(value, (list, tuple))
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and getattr(value, "ndim", 1) > 0


def row_shape(shape: tuple[int, ...], width: int, name: str, layout: object) -> tuple[int, ...]:
    """The shape (..., width) in which to read an array whose last axis is not a row: one row, none, or corners."""
    if layout is FORMATS["xyxyxyxy"] and shape[-2:] == (4, 2):
        return *(shape[:-2] or (1,)), width
    if shape not in ((width,), (0,), (0, 0)):
        raise ValueError(messages.wrong_width(name, shape, width, layout))
    return min(shape[0], 1), width
