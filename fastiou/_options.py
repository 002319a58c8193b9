"""The tables behind option strings, and the checks of scalar arguments."""

import math
import numbers
import operator
import sys
from collections.abc import Mapping
from typing import Any, TypeVar

from fastiou._formulas import CIOU, DIOU, GIOU, IOA, IOB, IOS, IOU
from fastiou._records import Format, Kind

Choice = TypeVar("Choice")

KINDS = {
    "iou": Kind(IOU, mirror=IOU, lowest=0.0, cost=2),
    "giou": Kind(GIOU, mirror=GIOU, lowest=-1.0, cost=4),
    "diou": Kind(DIOU, mirror=DIOU, lowest=-1.0, cost=4),
    "ciou": Kind(CIOU, mirror=CIOU, lowest=-1.5, cost=6, angled=True),
    "ioa": Kind(IOA, mirror=IOB, lowest=0.0, cost=2),
    "ios": Kind(IOS, mirror=IOS, lowest=0.0, cost=2),
}
FORMATS = {
    "xyxy": Format(),
    "xywh": Format(sized=True),
    "cxcywh": Format(sized=True, centred=True),
    "yxyx": Format(y_first=True),
    "xyxy_inclusive": Format(inclusive=True),
}
XYXY = FORMATS["xyxy"]
CLAMPS = {"raise": False, "clamp": True}
USES_NUMBA = {"auto": False, "cython": False, "numba": True}
MAY_SWAP = {"A": True, "C": False}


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


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A real number within [low, high]. A NumPy scalar or a tensor without axes will do."""
    plain = value.item() if getattr(value, "ndim", None) == 0 else value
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


def overlap_threshold(name: str, value: Any, kind: Kind) -> float:
    """A threshold within the range of `kind`."""
    return number(name, value, kind.lowest, 1.0)


def integer(name: str, value: Any, low: int = 0) -> int:
    try:
        result = operator.index(value)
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


def is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and getattr(value, "ndim", 1) > 0
