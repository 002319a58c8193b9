"""Quadrilaterals, convex or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fastiou._formulas.primitives import (
    Row,
    clamped,
    compiled_once,
    differentiated_as,
    epsilon,
    flag,
    greatest,
    held,
    indicator,
    larger,
    least,
    ratio,
    real,
    smaller,
    smallest_normal,
    square_root,
    summed,
    where,
    zero_like,
)
from fastiou._formulas.shapes import polygons
from fastiou._formulas.shapes.description import Format, Inverted, Shape
from fastiou._formulas.shapes.polygons import Point, between, cross, either


@dataclass(eq=False)
class Quad:
    """Wound from +x towards +y, from a corner (x, y) whose diagonal lies inside. The others are offsets from it."""

    x1: real
    y1: real
    x2: real
    y2: real
    area: real
    x: real
    y: real
    second_x: real
    second_y: real
    third_x: real
    third_y: real
    fourth_x: real
    fourth_y: real
    convex: real  # 1 or 0
    solid = False

    @property
    def offsets(self) -> Row:
        return self.second_x, self.second_y, self.third_x, self.third_y, self.fourth_x, self.fourth_y

    def corners_with(self, other: "Quad") -> list[Point]:
        """Its own four and then the other's, about its own first."""
        first = Point(other.x - self.x, other.y - self.y)
        others = [Point(first.x + offset.x, first.y + offset.y) for offset in polygons.points_of(other.offsets)]
        return [Point(zero_like(self.x), zero_like(self.y)), *polygons.points_of(self.offsets), first, *others]

    def equals(self, other: "Quad") -> flag:
        return polygons.are_equal((self.x, self.y, *self.offsets), (other.x, other.y, *other.offsets))

    def intersection(self, other: "Quad") -> real:
        return _intersection(self, other)

    def hull_area(self, other: "Quad") -> real:
        hull = polygons.convex_hull_area(self.corners_with(other))
        return where(self.equals(other) & (self.convex != 0), 0.5 * (self.area + other.area), hull)

    def centre_penalty(self, other: "Quad") -> real:
        corners = self.corners_with(other)
        steps = [between(corners[place], corners[4 + place]) for place in range(4)]
        offset = Point(0.25 * summed([step.x for step in steps]), 0.25 * summed([step.y for step in steps]))
        return polygons.centre_penalty(polygons.squared_length(offset), polygons.squared_diameter(corners))


class _Edge(NamedTuple):
    """As a function of x."""

    left: real
    right: real
    left_y: real
    slope: real
    sign: real  # of its run


def _edge(start: Point, end: Point) -> _Edge:
    rightwards, (run, rise) = start.x < end.x, between(start, end)
    left, right = either(rightwards, start, end), where(rightwards, end.x, start.x)
    # An edge that is steeper than this spans too little of x to matter, and its slope could overflow.
    upright = abs(run) * 1e18 <= abs(rise)
    return _Edge(left.x, right, left.y, where(upright, 0, rise / run), 2 * indicator(rightwards, run) - 1)


def _area_between(f: _Edge, g: _Edge) -> real:
    """Twice ∫ |f − g| dx over the x that they share."""
    left = larger(f.left, g.left)
    width = smaller(f.right, g.right) - left
    first = (f.left_y + (left - f.left) * f.slope) - (g.left_y + (left - g.left) * g.slope)
    last = first + width * (f.slope - g.slope)
    total = abs(first) + abs(last)
    crossed = smaller(first * last, 0) / larger(total, smallest_normal(total))
    return where(width > 0, width * (total + (crossed + crossed)), 0)


def _triangles(corners: Sequence[Point]) -> list[list[Point]]:
    return [[corners[0], corners[1], corners[2]], [corners[0], corners[2], corners[3]]]


def _depths(own: Sequence[Point], other: Sequence[Point]) -> list[list[real]]:
    """For each of one quad's triangles and each of the other's: not above 0 if an edge of the first parts them."""

    def reaches(edge: Point, through: Point) -> Row:
        sides = [cross(edge, between(through, corner)) for corner in other]
        return tuple([larger(larger(sides[0], sides[2]), sides[place]) for place in (1, 3)])

    p, q, r, s = own
    halves = [
        [reaches(between(p, q), p), reaches(between(q, r), r), reaches(between(r, p), p)],
        [reaches(between(p, r), p), reaches(between(r, s), r), reaches(between(s, p), p)],
    ]
    return [[least([edge[place] for edge in edges]) for place in range(2)] for edges in halves]


@compiled_once
def _quad_intersection(*corners: real) -> real:
    points = polygons.points_of(corners)
    a, b = points[:4], points[4:]
    others = [_edge(*ends) for ends in polygons.edges_of(b)]
    own = [_edge(*ends) for ends in polygons.edges_of(a)]
    total = summed([f.sign * summed([g.sign * _area_between(f, g) for g in others]) for f in own])
    # Separating edges give the exact 0 that the sum would miss by its rounding.
    by_a, by_b = _depths(a, b), _depths(b, a)
    deepest = greatest([smaller(by_a[i][j], by_b[j][i]) for i in range(2) for j in range(2)])
    return where(deepest > 0, -0.25 * total, 0)


@compiled_once
def _quad_slopes(*corners: real) -> Row:
    points = polygons.points_of(corners)
    return polygons.boundary_slopes(points[:4], _triangles(points[4:]))


def _moving_boundaries(a: Quad, b: Quad) -> real:
    corners = a.corners_with(b)
    return polygons.moving_boundaries(corners[:4], corners[4:], _quad_slopes)


@differentiated_as(_moving_boundaries)
def _intersection(a: Quad, b: Quad) -> real:
    shared = clamped(_quad_intersection(*polygons.row_of(a.corners_with(b))), 0, smaller(a.area, b.area))
    # Kernels skip the pairs whose hulls miss, and must lose nothing by it.
    hulls_meet = (a.x1 < b.x2) & (b.x1 < a.x2) & (a.y1 < b.y2) & (b.y1 < a.y2)
    return where(a.equals(b), a.area, where(hulls_meet, shared, 0))


def _turns(corners: Sequence[Point]) -> list[real]:
    edges = [between(*ends) for ends in polygons.edges_of(corners)]
    return [cross(edges[place - 1], edges[place]) for place in range(4)]


def _squared_diagonals(corners: Sequence[Point]) -> real:
    return polygons.squared_length(between(corners[0], corners[2])) + polygons.squared_length(
        between(corners[1], corners[3])
    )


def _crossings(corners: Sequence[Point]) -> tuple[flag, flag]:
    """Whether the first edge crosses the third, and whether the second crosses the fourth, by more than rounding."""
    turns, lengths = _turns(corners), [polygons.squared_length(between(*ends)) for ends in polygons.edges_of(corners)]
    noise = 4 * epsilon(turns[0]) * greatest(lengths)

    def turn_against(first: Row, second: Row) -> flag:
        return ((least(first) > noise) & (greatest(second) < -noise)) | (
            (least(second) > noise) & (greatest(first) < -noise)
        )

    p, q, r, s = turns
    return turn_against((q, r), (s, p)), turn_against((p, q), (r, s))


def _doubled_area(corners: Sequence[Point]) -> real:
    return cross(between(corners[0], corners[2]), between(corners[1], corners[3]))


class QuadFormat(Format):
    def is_inverted(self, row: Row) -> flag:
        first, second = _crossings(polygons.points_of(row))
        return first | second

    def repaired(self, row: Row, inverted: Inverted) -> Row:
        if inverted is Inverted.KEEP:
            return row
        p, q, r, s = corners = polygons.points_of(row)
        first, second = _crossings(corners)
        return polygons.row_of([p, either(first, r, q), either(first, q, either(second, s, r)), either(second, r, s)])

    def to_plain(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        return self.repaired(row, inverted)

    def from_plain(self, plain: Row) -> Row:
        return plain

    def shortest_side(self, row: Row) -> real:
        """Its thickness, about."""
        corners = polygons.points_of(row)
        return ratio(abs(_doubled_area(corners)), square_root(_squared_diagonals(corners)))

    def prepare(self, row: Row, inverted: Inverted = Inverted.KEEP) -> Row:
        p, q, r, s = corners = polygons.points_of(self.repaired(row, inverted))
        backwards = _doubled_area(corners) < 0
        corners = [p, either(backwards, s, q), r, either(backwards, q, s)]
        turns = _turns(corners)
        dented_beside = smaller(turns[1], turns[3]) < 0  # the diagonal from the first corner would lie outside
        first, *others = [either(dented_beside, corners[(place + 1) % 4], corners[place]) for place in range(4)]
        xs, ys = [held(corner.x) for corner in corners], [held(corner.y) for corner in corners]
        offsets = polygons.row_of([between(first, corner) for corner in others])
        area, convex = 0.5 * _doubled_area(corners), indicator(least(turns) >= 0, p.x)
        return least(xs), least(ys), greatest(xs), greatest(ys), area, *first, *offsets, convex


QUAD = Shape("quad", 8, 14, lambda row: Quad(*row), Quad, is_aligned=False)
FORMATS = [QuadFormat("xyxyxyxy", QUAD, "x_1 y_1 x_2 y_2 x_3 y_3 x_4 y_4")]
