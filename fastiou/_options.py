"""The tables behind option strings, and the checks of scalar arguments."""

import enum
import math
import numbers
import operator
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from fastiou import _tensors
from fastiou._codings import DECODE_DELTAS
from fastiou._formulas import CIOU, DIOU, GIOU, IOA, IOB, IOS, IOU
from fastiou._records import Coder, Format, Kind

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


def read_format(name: str, value: object) -> Format:
    """A format's name, or a member of torchvision's `BoundingBoxFormat`."""
    return choose(name, value.name if isinstance(value, enum.Enum) and not isinstance(value, str) else value, FORMATS)


def _plain(name: str, value: Any) -> Any:
    """A NumPy scalar or a tensor without axes as a Python number."""
    if isinstance(value, (float, int)) or getattr(value, "ndim", None) != 0:
        return value
    if _tensors.tensors_among(value):
        _tensors.refuse_recording(name)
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


def coder_with(code: int, bound: Any, read_number: Callable[..., Any]) -> Coder:
    if code == DECODE_DELTAS:
        return Coder(code, high=read_number("max_log_scale", bound))
    return Coder(code) if bound is None else Coder(code, 0.0, read_number("max_distance", bound, 0))


def overlap_threshold(name: str, value: Any, kind: Kind) -> float:
    """A threshold within the range of `kind`."""
    return number(name, value, kind.lowest, 1.0)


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
