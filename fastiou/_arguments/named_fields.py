"""Input that says what its numbers mean: column names, and torchvision's format tag."""

import itertools
import re
import string
from collections.abc import Sequence
from typing import Any

from fastiou._arguments.options import read_format
from fastiou._formulas.shapes import FORMATS
from fastiou._formulas.shapes.description import Format

Fields = tuple[frozenset[str], ...]
"""For each place in a row, the column names that may fill it."""


def _spellings(axis: str, words: str, *others: str) -> frozenset[str]:
    return frozenset([axis + word for word in words.split()] + [word + axis for word in words.split()] + [*others])


_LOW, _HIGH = "min 1 start tl topleft left top", "max 2 end br bottomright right bottom"
_CENTRE = "c center centre ctr mid"
_TURN = "yaw", "heading", "angle", "theta", "rot", "rotation"
_SPELLINGS = {
    "x1": _spellings("x", _LOW, "x", "left", "l"),
    "y1": _spellings("y", _LOW, "y", "top", "t"),
    "x2": _spellings("x", _HIGH, "right", "r"),
    "y2": _spellings("y", _HIGH, "bottom", "b"),
    "cx": _spellings("x", _CENTRE, "x"),
    "cy": _spellings("y", _CENTRE, "y"),
    "z1": _spellings("z", _LOW, "z", "front"),
    "z2": _spellings("z", _HIGH, "back"),
    "cz": _spellings("z", _CENTRE, "z"),
    "start": _spellings("t", "start min", "start", "begin", "onset", "starttime", "startframe"),
    "end": _spellings("t", "end max", "end", "stop", "endtime", "endframe"),
    "centre": frozenset(["centre", "center", "mid", "c"]),
    "d": frozenset(["d", "depth"]),
    "length": frozenset(["l", "length", "duration", "numframes"]),
    "yaw": frozenset([*_TURN, "rz", "rotz", "rotationz"]),
    "rotation_y": frozenset([*_TURN, "ry", "roty", "rotationy"]),
    "w": frozenset(["w", "width"]),
    "h": frozenset(["h", "height"]),
    "angle": frozenset(["angle", "theta", "rotation", "r", "a"]),
    **{f"{axis}_{corner}": frozenset([f"{axis}{corner}"]) for axis in "xy" for corner in range(1, 5)},
}


def _fields(*names: str) -> Fields:
    return tuple(_SPELLINGS[name] for name in names)


POINT_FIELDS, SIZE_FIELDS, DISTANCE_FIELDS = _fields("cx", "cy"), _fields("w", "h"), _fields("x1", "y1", "x2", "y2")
DELTA_FIELDS: Fields = tuple(frozenset([name, f"d{name}", f"t{name}"]) for name in "xywh")


def _box_fields(fmt: Format) -> Fields:
    """In space, sizes that follow the position are also called dx, dy and dz."""
    fields = list(_fields(*fmt.fields))
    if fmt.sizes == (3, 4, 5):
        fields[3:6] = [names | {f"d{axis}"} for names, axis in zip(fields[3:6], "xyz", strict=True)]
    return tuple(fields)


_BOX_FIELDS = {fmt: _box_fields(fmt) for fmt in FORMATS.values()}


def check_format_tag(tensor: Any, name: str, fmt: object) -> None:
    """torchvision's `BoundingBoxes` know their format, and the call must agree with them."""
    tag = getattr(tensor, "format", None)
    if tag is not None and isinstance(fmt, Format) and read_format(f"{name}.format", tag) is not fmt:
        raise ValueError(
            f"{name} has format {tag.name}, but this call reads {fmt.name!r}. Pass fmt={name}.format, or convert it."
        )


def column_names(value: Any) -> list[Any] | None:
    """Of a data frame, an Arrow table, a record array, a named tuple, or one row of a frame."""
    fields = getattr(getattr(value, "dtype", None), "names", None) or getattr(value, "_fields", None)
    if fields:
        return list(fields)
    if getattr(value, "ndim", None) == 1:  # any column of a frame has an index too, which may be long
        index = getattr(value, "index", None)
        return list(index) if index is not None and len(value) <= 8 and not callable(index) else None
    names = getattr(value, "column_names", None) if hasattr(type(value), "column_names") else None
    names = getattr(value, "columns", None) if names is None else names
    return None if names is None else list(names)


def _normalised(names: Sequence[Any], known: frozenset[str]) -> list[str]:
    """Without case, separators, and whatever all the names begin or end with, such as `bbox_` or `_px`."""
    words = [re.sub(r"[\W_]", "", str(name).lower()) for name in names]
    if len({word.rstrip(string.digits) for word in words}) == 1:  # x0, x1, x2, x3 only count the columns
        return [""] * len(words)
    starts, tails = range(1 + _shared_start(words)), range(1 + _shared_start([word[::-1] for word in words]))
    readings = [
        _counted_from_one([word[start : len(word) - tail] for word in words]) for start in starts for tail in tails
    ]
    words = max(readings, key=lambda reading: len(known.intersection(reading)))
    # The b of a, b, c, d is no bottom. In a longer row, one unknown name does not make the rest a coincidence.
    unknown = sum(word not in known for word in words)
    return words if unknown <= (len(words) > 5) else [word if len(word) > 1 else "" for word in words]


def _shared_start(words: list[str]) -> int:
    return len(list(itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*words, strict=False))))


def _counted_from_one(words: list[str]) -> list[str]:
    if "x0" not in words and "y0" not in words:
        return words
    return [f"{word[0]}{int(word[1]) + 1}" if re.fullmatch("[xyz][0-3]", word) else word for word in words]


def _order(words: list[str], fields: Fields) -> list[int] | None:
    """None unless each field has one column, and each column one field."""
    places = [[place for place, word in enumerate(words) if word in names] for names in fields]
    order = [own[0] for own in places if len(own) == 1]
    return order if sorted(order) == list(range(len(fields))) == list(range(len(words))) else None


def field_order(names: list[Any], name: str, layout: Format | Fields) -> list[int]:
    """The order that puts usual column names as the format or the fields have them. Unknown names stay in place."""
    fields = _BOX_FIELDS[layout] if isinstance(layout, Format) else layout
    as_given = list(range(len(names)))
    if len(names) != len(fields):
        return as_given
    alike = (
        [other for other in _BOX_FIELDS.values() if len(other) == len(fields)]
        if isinstance(layout, Format)
        else [fields]
    )
    known = frozenset().union(*[names for other in alike for names in other])
    words = _normalised(names, known)
    if all(word in wanted or word not in known for word, wanted in zip(words, fields, strict=True)):
        return as_given
    if (order := _order(words, fields)) is not None:
        return order
    subject = f"{name} has the columns {', '.join(map(str, names))}"
    if not isinstance(layout, Format):
        raise ValueError(f"{subject}, which are out of order. Rename them, or pass a plain array in order.")
    meant = [
        repr(fmt.name)
        for fmt, other in _BOX_FIELDS.items()
        if len(other) == len(words) and _order(words, other) is not None
    ]
    remedy = f"Pass fmt={' or '.join(meant)}." if meant else "Rename them, or pass a plain array in order."
    raise ValueError(f"{subject}, which do not fit fmt={layout.name!r}. {remedy}")
