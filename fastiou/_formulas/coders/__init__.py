"""Boxes as a head regresses them. Boxes and anchors are in their shape's first format."""

from collections.abc import Callable
from dataclasses import dataclass

from fastiou._formulas.coders import aligned, rotated, yawed
from fastiou._formulas.primitives import Row
from fastiou._formulas.shapes.cuboid import CUBOID
from fastiou._formulas.shapes.description import Shape
from fastiou._formulas.shapes.rotated import ROTATED
from fastiou._formulas.shapes.segment import SEGMENT
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._formulas.shapes.yawed import YAWED


@dataclass(eq=False)
class Coder:
    """One direction of a coding."""

    function: str
    shape: Shape
    formula: Callable[[Row, Row, Row], Row]
    """Of a row, its anchor or point, and the settings."""
    setting_count: int
    rule: str = ""

    @property
    def encodes(self) -> bool:
        return self.function.startswith("encode")

    @property
    def on_points(self) -> bool:
        return self.function.endswith("distances")


CODERS = [
    *[Coder("encode_deltas", shape, aligned.encode_deltas, shape.width) for shape in (UPRIGHT, CUBOID, SEGMENT)],
    *[Coder("decode_deltas", shape, aligned.decode_deltas, shape.width + 1) for shape in (UPRIGHT, CUBOID, SEGMENT)],
    Coder("encode_deltas", YAWED, yawed.encode_deltas, 7),
    Coder("decode_deltas", YAWED, yawed.decode_deltas, 8),
    Coder("encode_distances", UPRIGHT, aligned.encode_distances, 2),
    Coder("decode_distances", UPRIGHT, aligned.decode_distances, 0),
    Coder("encode_deltas", ROTATED, rotated.encode_detectron2, 5, "detectron2"),
    Coder("decode_deltas", ROTATED, rotated.decode_detectron2, 6, "detectron2"),
    Coder("encode_deltas", ROTATED, rotated.encode_mmrotate, 10, "mmrotate"),
    Coder("decode_deltas", ROTATED, rotated.decode_mmrotate, 11, "mmrotate"),
    Coder("encode_distances", ROTATED, rotated.encode_distances, 2),
    Coder("decode_distances", ROTATED, rotated.decode_distances, 0),
]
