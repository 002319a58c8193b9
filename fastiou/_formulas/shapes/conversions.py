"""Between formats, of one shape or of related ones."""

import math
from typing import Any

from fastiou._formulas.primitives import (
    Row,
    direction_angle,
    greatest,
    held,
    least,
    ratio,
    real,
    square_root,
    where,
    zero_like,
)
from fastiou._formulas.shapes import FORMATS, polygons
from fastiou._formulas.shapes.angles import Angle
from fastiou._formulas.shapes.cuboid import CUBOID
from fastiou._formulas.shapes.description import Format
from fastiou._formulas.shapes.polygons import Point, between, either
from fastiou._formulas.shapes.quad import QUAD
from fastiou._formulas.shapes.rotated import ROTATED, Pose, Rectangle
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._formulas.shapes.yawed import YAWED, Prism

FAMILIES = [(UPRIGHT, ROTATED, QUAD), (CUBOID, YAWED)]
"""The shapes that convert into one another."""


def are_related(source: Format, destination: Format) -> bool:
    names = [[shape.name for shape in family] for family in FAMILIES]
    return source.shape is destination.shape or any(
        source.shape.name in n and destination.shape.name in n for n in names
    )


def _smallest_rectangle(corners: list[Point], in_degrees: bool) -> Pose:
    """One of its sides lies along an edge of the hull, which is an edge or a diagonal of the quad."""
    offsets = [between(corners[0], corner) for corner in corners]
    best: list[real] = []
    for start, end in [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (1, 3)]:
        edge = between(corners[start], corners[end])
        length = square_root(polygons.squared_length(edge))
        unit = either(length > 0, Point(ratio(edge.x, length), ratio(edge.y, length)), Point(1, 0))
        along = [offset.x * unit.x + offset.y * unit.y for offset in offsets]
        across = [polygons.cross(unit, offset) for offset in offsets]
        width, height = greatest(along) - least(along), greatest(across) - least(across)
        middle = 0.5 * (greatest(along) + least(along)), 0.5 * (greatest(across) + least(across))
        own = [width * height, width, height, *unit, *middle]
        best = [where(own[0] < best[0], new, old) for new, old in zip(own, best, strict=True)] if best else own
    _, width, height, cos, sin, along_centre, across_centre = best
    centre = Point(
        corners[0].x + (along_centre * cos - across_centre * sin),
        corners[0].y + (along_centre * sin + across_centre * cos),
    )
    is_tall = width < height
    direction = either(is_tall, Point(-sin, cos), Point(cos, sin))
    direction = either(direction.x < 0, Point(-direction.x, -direction.y), direction)
    angle, quarter = direction_angle(*direction), math.pi / 2
    if in_degrees:
        angle, quarter = Angle(angle).degrees(), 90
    angle = where(abs(angle) >= quarter, (angle - held(angle)) - quarter, angle + 0)
    return Pose(centre, where(is_tall, height, width), where(is_tall, width, height), Angle(angle, in_degrees))


def _from_upright(row: Row, source: Any, destination: Any) -> Row:
    if destination.shape is QUAD:
        x1, y1, x2, y2 = source.to_plain(row)
        return x1, y1, x2, y1, x2, y2, x1, y2
    own = FORMATS["xywh" if destination.from_corner else "cxcywh"]
    x, y, width, height = row if source is own else source.converted(row, own)
    return x, y, width, height, zero_like(width)


def _from_rotated(row: Row, source: Any, destination: Any) -> Row:
    box = Rectangle(*source.prepare(row))
    if destination.shape is QUAD:
        corners = box.corners_about(Point(box.offset_x, box.offset_y))
        return polygons.row_of([Point(box.x + corner.x, box.y + corner.y) for corner in corners])
    return converted((box.x + box.offset_x, box.y + box.offset_y, *box.hull_size()), FORMATS["cxcywh"], destination)


def _from_quad(row: Row, source: Format, destination: Any) -> Row:
    if destination.shape is ROTATED:
        return destination.row_of(_smallest_rectangle(polygons.points_of(row), destination.in_degrees))
    return destination.from_plain((least(row[::2]), least(row[1::2]), greatest(row[::2]), greatest(row[1::2])))


def _from_cuboid(row: Row, source: Format, destination: Format) -> Row:
    return destination.from_plain((*converted(row, source, FORMATS["cxcyczwhd"]), zero_like(row[0])))


def _from_yawed(row: Row, source: Format, destination: Format) -> Row:
    (x, y, z, _, _, height, _), base = source.to_plain(row), Prism(*source.prepare(row)).footprint
    return converted((x, y, z, *base.hull_size(), height), FORMATS["cxcyczwhd"], destination)


_LEAVING = {
    "upright": _from_upright,
    "rotated": _from_rotated,
    "quad": _from_quad,
    "cuboid": _from_cuboid,
    "yawed": _from_yawed,
}


def converted(row: Row, source: Format, destination: Format) -> Row:
    if source is destination:
        return row
    if source.shape is destination.shape:
        return source.converted(row, destination)
    return _LEAVING[source.shape.name](row, source, destination)
