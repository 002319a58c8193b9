"""Numba's loops around the formulas. Each does a range of units, as its Cython twin does.

`kind` is a constant of the compiled variant, so each measure gets a vector loop of its own.
"""

from typing import Any

import numpy as np

from fastiou import _cython
from fastiou._formulas import box_of, measure
from fastiou._numba import inlined
from fastiou._primitives import larger, smaller
from fastiou._records import Box
from fastiou._types import Array

BAND, TILE = _cython.float32.UNIT_SHAPE
BLOCK = _cython.float32.block_size
PITCH = TILE + 16  # columns a power of two apart would compete for the same cache sets
X1, Y1, X2, Y2, AREA, ANGLE = (PITCH * column for column in range(6))
# An unsigned index spares Numba the test for a negative one, which would stop a loop from vectorising.
at = np.uint64


@inlined
def box_at(corners: Array, i: int, angled: bool) -> Box:
    return box_of(corners[at(4 * i)], corners[at(4 * i + 1)], corners[at(4 * i + 2)], corners[at(4 * i + 3)], angled)


@inlined
def tile_box(tile: Array, i: int) -> Box:
    return Box(
        tile[at(X1 + i)],
        tile[at(Y1 + i)],
        tile[at(X2 + i)],
        tile[at(Y2 + i)],
        tile[at(AREA + i)],
        tile[at(ANGLE + i)],
        False,
    )


@inlined
def unpack(corners: Array, first: int, count: int, angled: bool, tile: Array) -> None:
    for i in range(count):
        box = box_at(corners, first + i, False)
        tile[at(X1 + i)], tile[at(Y1 + i)], tile[at(X2 + i)], tile[at(Y2 + i)] = box.x1, box.y1, box.x2, box.y2
        tile[at(AREA + i)] = box.area
    if angled:
        for i in range(count):
            box = tile_box(tile, i)
            tile[at(ANGLE + i)] = box_of(box.x1, box.y1, box.x2, box.y2, True).angle


@inlined
def hull_of(tile: Array, count: int, step: int) -> Box:
    """Of every `step`th box, and the last."""
    x1, y1, x2, y2 = tile_box(tile, count - 1)[:4]
    for i in range(0, count, step):
        box = tile_box(tile, i)
        x1, y1, x2, y2 = smaller(x1, box.x1), smaller(y1, box.y1), larger(x2, box.x2), larger(y2, box.y2)
    return box_of(x1, y1, x2, y2, False)


@inlined
def meet(a: Box, b: Box) -> bool:
    return (a.x1 < b.x2) & (b.x1 < a.x2) & (a.y1 < b.y2) & (b.y1 < a.y2)


@inlined
def fill_row(code: int, box: Box, tile: Array, count: int, out: Array, place: int) -> None:
    for j in range(count):
        out[at(place + j)] = measure(code, box, tile_box(tile, j))


@inlined
def matrices(code: int, angled: bool, job: Any, start: int, stop: int) -> None:
    rows, columns, row_sets, column_sets, height, width, step, local, out = job
    band, tile = np.empty(6 * PITCH, out.dtype), np.empty(6 * PITCH, out.dtype)
    bands, tiles = (height + step - 1) // step, (width + TILE - 1) // TILE
    in_band = in_tile = -1
    for unit in range(start, stop):
        matrix, top, left = unit // (bands * tiles), unit // tiles % bands * step, unit % tiles * TILE
        band_size, tile_size = min(step, height - top), min(TILE, width - left)
        first_row, first_column = row_sets[matrix] * height + top, column_sets[matrix] * width + left
        if first_row != in_band:
            unpack(rows, first_row, band_size, angled, band)
        if first_column != in_tile:
            unpack(columns, first_column, tile_size, angled, tile)
        in_band, in_tile = first_row, first_column
        hull, missing = tile_box(tile, 0), 0
        if local and tile_size == TILE:
            hull = hull_of(tile, TILE, TILE // 8)
            for i in range(band_size):
                missing += not meet(tile_box(band, i), hull)
        sparse = 5 * missing >= 3 * band_size + 20
        if sparse:
            hull = hull_of(tile, TILE, 1)
        for i in range(band_size):
            box, place = tile_box(band, i), (matrix * height + top + i) * width + left
            if sparse and not meet(box, hull):
                for j in range(TILE):
                    out[at(place + j)] = 0
            elif box.area > 1e-30:
                fill_row(
                    code, Box(box.x1, box.y1, box.x2, box.y2, box.area, box.angle, True), tile, tile_size, out, place
                )
            else:
                fill_row(code, box, tile, tile_size, out, place)


@inlined
def paired(code: int, angled: bool, job: Any, start: int, stop: int) -> None:
    boxes_a, boxes_b, out = job
    a, b = np.empty(6 * PITCH, out.dtype), np.empty(6 * PITCH, out.dtype)
    period_a, period_b = len(boxes_a) // 4, len(boxes_b) // 4
    while start < stop:
        size = min(BAND, stop - start, period_a - start % period_a, period_b - start % period_b)
        unpack(boxes_a, start % period_a, size, angled, a)
        unpack(boxes_b, start % period_b, size, angled, b)
        for i in range(size):
            out[at(start + i)] = measure(code, tile_box(a, i), tile_box(b, i))
        start += size


@inlined
def best(code: int, angled: bool, job: Any, start: int, stop: int) -> None:
    boxes, others, local, partners, values = job
    tile, best_value = np.empty(6 * PITCH, values.dtype), np.empty(BLOCK, values.dtype)
    which = np.empty(BLOCK, np.int32)
    for block in range(start, stop):
        first = block * BLOCK
        size = min(BLOCK, len(values) - first)
        unpack(boxes, first, size, angled, tile)
        hull = hull_of(tile, size, 1)
        for i in range(size):
            best_value[i], which[i] = 0 if local else -np.inf, 0
        for j in range(len(others) // 4):
            if local and not meet(box_at(others, j, False), hull):
                continue  # it misses the block's hull and scores 0, which never improves on the start
            other, index = box_at(others, j, angled), np.int32(j)
            for i in range(size):
                value, held, holder = measure(code, tile_box(tile, i), other), best_value[at(i)], which[at(i)]
                which[at(i)] = index if value > held else holder
                best_value[at(i)] = larger(held, value)
        for i in range(size):
            partners[at(first + i)], values[at(first + i)] = which[at(i)], best_value[at(i)]
