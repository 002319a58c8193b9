"""The records that the shared formulas pass around. Cython gets each as a C struct."""

import math
from typing import Any, NamedTuple, TypeAlias

real: TypeAlias = Any  # a C float or double, a Numba scalar, or a tensor
flag: TypeAlias = Any  # a truth value, or a tensor of them


class Row(NamedTuple):
    """The four numbers of one row: a box in any format, a coded box, or a gradient."""

    a: real
    b: real
    c: real
    d: real


class Box(NamedTuple):
    x1: real
    y1: real
    x2: real
    y2: real
    area: real
    angle: real
    solid: flag  # known to have area, so that no union, hull or diagonal with it can be 0


class Overlap(NamedTuple):
    iou: real
    union_area: real


class Slopes(NamedTuple):
    """A measure's derivatives by its parts. `area`, `width` and `height` are the first box's."""

    intersection: real
    area: real
    width: real
    height: real
    hull_width: real
    hull_height: real
    offset: real  # per unit of `doubled_offset`


class Format(NamedTuple):
    sized: flag = False  # the last two numbers are a width and a height
    centred: flag = False
    inclusive: flag = False
    y_first: flag = False


class Kind(NamedTuple):
    code: int
    mirror: int  # the code that gives the same value with the two boxes exchanged
    lowest: real  # below 0 for the kinds that tell disjoint boxes apart
    cost: int  # time per pair, where IoU takes 2
    angled: flag = False  # whether it reads `Box.angle`


class Loss(NamedTuple):
    code: int
    logarithmic: flag = False
    through_alpha: flag = False  # CIoU's full derivative
    unit_diagonal: flag = False  # CIoU's gradient as its authors have it


class Coder(NamedTuple):
    code: int
    low: real = -math.inf  # bounds on the distances, or on the logarithm of the scale
    high: real = math.inf
