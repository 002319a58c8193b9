"""The coders of rotated boxes. The settings of a decoder of deltas end with the largest logarithm of a scale."""

import math
from typing import NamedTuple

from fastiou._formulas.coders.aligned import log_ratio, unweighted, weighted
from fastiou._formulas.elementary import exp
from fastiou._formulas.primitives import Row, by_setting, clamped, cos_and_sin, ratio, real, smaller, where
from fastiou._formulas.shapes.angles import wrapped


def _turned(x: real, y: real, angle: real) -> tuple[real, real]:
    cos, sin = cos_and_sin(angle)
    return x * cos - y * sin, x * sin + y * cos


def encode_detectron2(box: Row, anchor: Row, settings: Row) -> Row:
    """Its angles turn the other way."""
    (x, y, w, h, angle), (ax, ay, aw, ah, anchor_angle) = box, anchor
    turn = wrapped(anchor_angle - angle, -math.pi, 2 * math.pi)
    return weighted([ratio(x - ax, aw), ratio(y - ay, ah), log_ratio(w, aw), log_ratio(h, ah), turn], settings)


def decode_detectron2(deltas: Row, anchor: Row, settings: Row) -> Row:
    (dx, dy, dw, dh, turn), (ax, ay, aw, ah, anchor_angle) = unweighted(deltas, settings), anchor
    w, h = exp(smaller(dw, settings[-1])) * aw, exp(smaller(dh, settings[-1])) * ah
    return dx * aw + ax, dy * ah + ay, w, h, 0 - wrapped(turn - anchor_angle, -math.pi, 2 * math.pi)


class MmrotateSettings(NamedTuple):
    """They follow the five weights. The flags are 0 or 1."""

    wraps: real
    lowest_angle: real
    angle_unit: real
    edge_swap: real
    proj_xy: real


def _in_range(angle: real, options: MmrotateSettings) -> real:
    return by_setting(options.wraps, wrapped(angle, options.lowest_angle, math.pi), angle)


def encode_mmrotate(box: Row, anchor: Row, settings: Row) -> Row:
    (x, y, w, h, angle), (ax, ay, aw, ah, anchor_angle), options = box, anchor, MmrotateSettings(*settings[5:10])
    along, across = _turned(x - ax, y - ay, -anchor_angle)
    dx, dy = by_setting(options.proj_xy, along, x - ax), by_setting(options.proj_xy, across, y - ay)
    turn, other_turn = _in_range(angle - anchor_angle, options), _in_range(angle - anchor_angle + math.pi / 2, options)
    keeps = abs(turn) < abs(other_turn)
    w, h, turn = (
        by_setting(options.edge_swap, where(keeps, own, other), own)
        for own, other in [(w, h), (h, w), (turn, other_turn)]
    )
    return weighted(
        [ratio(dx, aw), ratio(dy, ah), log_ratio(w, aw), log_ratio(h, ah), turn / options.angle_unit], settings
    )


def decode_mmrotate(deltas: Row, anchor: Row, settings: Row) -> Row:
    (dx, dy, dw, dh, turn), (ax, ay, aw, ah, anchor_angle) = unweighted(deltas, settings), anchor
    options, most = MmrotateSettings(*settings[5:10]), settings[-1]
    turned_x, turned_y = _turned(dx * aw, dy * ah, anchor_angle)
    x, y = ax + by_setting(options.proj_xy, turned_x, dx * aw), ay + by_setting(options.proj_xy, turned_y, dy * ah)
    w, h = aw * exp(clamped(dw, -most, most)), ah * exp(clamped(dh, -most, most))
    angle, is_wide = _in_range(anchor_angle + turn * options.angle_unit, options), w > h
    swapped = [(w, h), (h, w), (angle, _in_range(angle + math.pi / 2, options))]
    return x, y, *[by_setting(options.edge_swap, where(is_wide, own, other), own) for own, other in swapped]


def encode_distances(box: Row, point: Row, bounds: Row) -> Row:
    """In the box's own frame, as ultralytics has them, and then the angle."""
    x, y, w, h, angle = box
    along, across = _turned(x - point[0], y - point[1], -angle)
    distances = [0.5 * w - along, 0.5 * h - across, 0.5 * w + along, 0.5 * h + across]
    return *[clamped(distance, *bounds) for distance in distances], angle


def decode_distances(distances: Row, point: Row, settings: Row) -> Row:
    left, top, right, bottom, angle = distances
    dx, dy = _turned(0.5 * (right - left), 0.5 * (bottom - top), angle)
    return point[0] + dx, point[1] + dy, left + right, top + bottom, angle
