"""Overlaps of polygons in exact rational arithmetic, which shares no code or formula with the library.

Shapely cannot judge, as it loses the intersection of some near-equal pairs.
"""

import itertools
from fractions import Fraction

import numpy as np

PI = 4 * np.arctan(np.longdouble(1))


def exact(number):
    return Fraction(*np.longdouble(number).as_integer_ratio())


def rectangle(x, y, width, height, radians, from_corner=False):
    cos, sin, (x, y, width, height) = exact(np.cos(radians)), exact(np.sin(radians)), map(exact, (x, y, width, height))
    shift = 0 if from_corner else Fraction(1, 2)
    local = [((u - shift) * width, (v - shift) * height) for u, v in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    return [(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in local]


def corners(row, fmt):
    if fmt == "xyxyxyxy":
        return [(exact(x), exact(y)) for x, y in np.reshape(row, (4, 2))]
    angle = np.longdouble(row[4]) if fmt.endswith("rad") else np.fmod(np.longdouble(row[4]), 360) * PI / 180
    return rectangle(*row[:4], -angle if fmt.endswith("ccw") else angle, fmt.startswith("xy"))


def side(a, b, point):
    return (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0])


def edges(polygon):
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def signed_area(polygon):
    return sum(side(polygon[0], a, b) for a, b in edges(polygon)) / 2 if polygon else 0


def clipped(polygon, convex):
    for a, b in edges(convex):
        kept = []
        for p, q in edges(polygon):
            here, there = side(a, b, p), side(a, b, q)
            kept += [p] if here >= 0 else []
            if here * there < 0:
                t = here / (here - there)
                kept.append((p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1])))
        polygon = kept
    return polygon


def intersection(a, b):
    """A polygon is the signed sum of the triangles that fan out from one corner."""
    total = 0
    for triangle in ([b[0], b[1], b[2]], [b[0], b[2], b[3]]):
        if area := signed_area(triangle):
            total += signed_area(clipped(a, triangle)) if area > 0 else -signed_area(clipped(a, triangle[::-1]))
    return abs(total)


def hull_area(points):
    def chain(ordered):
        kept = []
        for point in ordered:
            while len(kept) > 1 and side(kept[-2], kept[-1], point) <= 0:
                kept.pop()
            kept.append(point)
        return kept[:-1]

    return signed_area(chain(sorted(points)) + chain(sorted(points, reverse=True)))


def _ratio(numerator, denominator):
    return numerator / denominator if denominator else 0


def overlap(a, b, kind, a_height=(0, 1), b_height=(0, 1), is_flat=True):
    """Of two polygons, or of the prisms over them."""
    (a_low, a_high), (b_low, b_high) = a_height, b_height
    joint = max(a_high, b_high) - min(a_low, b_low)
    shared = intersection(a, b) * max(min(a_high, b_high) - max(a_low, b_low), 0)
    size_a, size_b = abs(signed_area(a)) * (a_high - a_low), abs(signed_area(b)) * (b_high - b_low)
    union = size_a + size_b - shared
    value = _ratio(shared, {"ioa": size_a, "ios": min(size_a, size_b)}.get(kind, union))
    if kind == "giou":
        value -= _ratio(hull_area(a + b) * joint - union, hull_area(a + b) * joint)
    if kind == "diou":
        span = max((p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2 for p, q in itertools.combinations(a + b, 2))
        distance = sum((sum(p[axis] - q[axis] for p, q in zip(a, b, strict=True)) / 4) ** 2 for axis in (0, 1))
        rise = Fraction(a_low + a_high - b_low - b_high) / 2
        value -= _ratio(distance + rise**2, span + (0 if is_flat else joint**2))
    return float(value)


def prism(row, fmt):
    """The footprint and the heights, in the format's own axes."""
    if fmt == "kitti":
        height, width, length, x, y, z, rotation = row
        return rectangle(x, z, length, width, -np.longdouble(rotation)), (exact(y) - exact(height), exact(y))
    x, y, z, length, width, height, yaw = row
    bottom = exact(z) - (0 if fmt == "lidar_bottom" else exact(height) / 2)
    return rectangle(x, y, length, width, np.longdouble(yaw)), (bottom, bottom + exact(height))


def aligned_overlap(a, b, kind):
    """Of two rows that hold the low ends and then the high ends, on any number of axes."""
    (a_low, a_high), (b_low, b_high) = (np.split(np.array([exact(end) for end in row]), 2) for row in (a, b))
    shared = np.maximum(np.minimum(a_high, b_high) - np.maximum(a_low, b_low), 0).prod()
    size_a, size_b = (a_high - a_low).prod(), (b_high - b_low).prod()
    hull, union = np.maximum(a_high, b_high) - np.minimum(a_low, b_low), size_a + size_b - shared
    value = _ratio(shared, {"ioa": size_a, "ios": min(size_a, size_b)}.get(kind, union))
    if kind == "giou":
        value -= _ratio(hull.prod() - union, hull.prod())
    if kind == "diou":
        value -= _ratio(((a_low + a_high - b_low - b_high) ** 2).sum() / 4, (hull**2).sum())
    return float(value)


def paired(a, b, kind, fmt):
    if fmt in ("xyzxyz", "segment"):
        return np.array([aligned_overlap(p, q, kind) for p, q in zip(a, b, strict=True)])
    if fmt in ("lidar", "lidar_bottom", "kitti"):
        pairs = [(prism(p, fmt), prism(q, fmt)) for p, q in zip(a, b, strict=True)]
        return np.array([overlap(p[0], q[0], kind, p[1], q[1], is_flat=False) for p, q in pairs])
    return np.array([overlap(corners(p, fmt), corners(q, fmt), kind) for p, q in zip(a, b, strict=True)])


def probiou(a, b):
    """As published, without its epsilons, for `cxcywh_rad`."""

    def covariance(boxes):
        _, _, w, h, angle = np.asarray(boxes, np.longdouble).T
        cos, sin = np.cos(angle), np.sin(angle)
        return (
            np.array([(w * cos) ** 2 + (h * sin) ** 2, (w * sin) ** 2 + (h * cos) ** 2, (w * w - h * h) * cos * sin])
            / 12
        )

    (xx, yy, xy), (dx, dy) = covariance(a) + covariance(b), (np.longdouble(a) - np.longdouble(b)).T[:2]
    determinant, areas = xx * yy - xy * xy, np.longdouble(a)[:, 2:4].prod(1) * np.longdouble(b)[:, 2:4].prod(1)
    distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (4 * determinant) + np.log(
        determinant * 36 / areas
    ) / 2
    return 1 - np.sqrt(-np.expm1(-distance.clip(0)))
