"""Numba's loops around one measure. Each does a range of units, as its Cython twin does."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastiou._backends.cython.common import SIZES, Kind
from fastiou._backends.numba import inlined
from fastiou._backends.numba.formulas import from_source, traced
from fastiou._formulas.primitives import Row, real
from fastiou._formulas.shapes.upright import box_of
from fastiou._runtime.types import Array

BAND, TILE, PITCH, BLOCK, LANES, CHUNK = (SIZES[name] for name in ("BAND", "TILE", "PITCH", "BLOCK", "LANES", "CHUNK"))
CORNERS, DENSE_LANES = SIZES["CORNERS"], SIZES["DENSE_LANES"]
MISSING_FIFTHS, MISSING_EXTRA = SIZES["MISSING_FIFTHS"], SIZES["MISSING_EXTRA"]
X1, Y1, X2, Y2, AREA, ASPECT = range(6)
# An unsigned index spares Numba the test for a negative one, which would stop a loop from vectorising.
at = np.uint64


@inlined
def hull_at(tile: Array, i: int) -> Row:
    return tile[at(i)], tile[at(Y1 * PITCH + i)], tile[at(X2 * PITCH + i)], tile[at(Y2 * PITCH + i)]


@inlined
def hull_of(tile: Array, count: int, step: int) -> Row:
    """Of every `step`th box, and the last."""
    x1, y1, x2, y2 = hull_at(tile, count - 1)
    for i in range(0, count, step):
        box = hull_at(tile, i)
        x1, y1, x2, y2 = min(x1, box[X1]), min(y1, box[Y1]), max(x2, box[X2]), max(y2, box[Y2])
    return x1, y1, x2, y2


@inlined
def meet(a: Row, b: Row) -> bool:
    return (a[X1] < b[X2]) & (b[X1] < a[X2]) & (a[Y1] < b[Y2]) & (b[Y1] < a[Y2])


class Loops(NamedTuple):
    source: str
    """Of the formulas that they call."""
    matrices: Any
    paired: Any
    best: Any


def loops_for(kind: Kind, is_double: bool, mirrored: bool) -> Loops:
    """All that the loops close over is a constant to Numba, so each measure gets vector loops of its own."""
    shape, reads_aspect, skips = kind.shape, kind.reads_aspect, kind.zero_when_apart
    fields, row_width, is_aligned = len(shape.fields), shape.kernel_width, shape.is_aligned
    smallest = np.finfo(np.float64 if is_double else np.float32).tiny

    def formula(row: Row, column: Row, constant: Row, solid: bool = False) -> real:
        a, b = shape.stored(*row), shape.stored(*column)
        a.solid = solid
        return kind.measure.of(*((b, a) if mirrored else (a, b)), constant[0])

    loading = ", ".join(f"tile[at({field * PITCH} + i)]" for field in range(fields))
    functions = [
        from_source(f"def function(tile, i): return {loading}", {"at": at}),
        traced(formula, (fields, fields, 1), is_double),
        traced(partial(formula, solid=True), (fields, fields, 1), is_double),
        traced(lambda corners: box_of(corners).area, (CORNERS,), is_double),
        traced(lambda corners: box_of(corners).aspect, (CORNERS,), is_double),
    ]
    box_at, measure, measure_solid, area_of, aspect_of = (function.compiled for function in functions)

    @inlined
    def unpack(rows: Array, first: int, count: int, tile: Array) -> None:
        for i in range(count):
            for field in range(row_width):
                tile[at(field * PITCH + i)] = rows[at(row_width * (first + i) + field)]
            if row_width == CORNERS:
                tile[at(AREA * PITCH + i)] = area_of(hull_at(tile, i))
        for i in range(count if reads_aspect else 0):
            tile[at(ASPECT * PITCH + i)] = aspect_of(hull_at(tile, i))

    @inlined
    def fill_aligned_row(box: Row, tile: Array, count: int, constant: real, out: Array, place: int, spare: Any) -> None:
        if box[AREA] >= smallest:
            for j in range(count):
                out[at(place + j)] = measure_solid(box, box_at(tile, j), (constant,))
        else:
            for j in range(count):
                out[at(place + j)] = measure(box, box_at(tile, j), (constant,))

    @inlined
    def fill_gathered_row(
        box: Row, tile: Array, count: int, constant: real, out: Array, place: int, spare: Any
    ) -> None:
        """Where few hulls meet, those boxes are gathered, so that the vectors stay full."""
        gathered, values, chosen = spare
        size = 0
        for j in range(count if skips else 0):
            size += meet(box, hull_at(tile, j))
        gathers = skips and CHUNK * size < DENSE_LANES * count
        size = 0 if gathers else count
        for j in range(count if gathers else 0):
            out[at(place + j)], chosen[at(size)] = 0, j
            size += meet(box, hull_at(tile, j))
        for field in range(fields if gathers else 0):
            for j in range(size):
                gathered[at(field * PITCH + j)] = tile[at(field * PITCH + chosen[j])]
        source = gathered if gathers else tile
        for j in range(-(-size // 16) * 16):  # whole vectors; a tile has room past its last box
            values[at(j)] = measure(box, box_at(source, j), (constant,))
        for j in range(size):
            out[at(place + (chosen[j] if gathers else j))] = values[at(j)]

    fill_row = fill_aligned_row if is_aligned else fill_gathered_row
    spare_size = 0 if is_aligned else PITCH

    @inlined
    def new_tile(example: Array) -> Array:
        return np.empty(fields * PITCH, example.dtype) if is_aligned else np.zeros(fields * PITCH, example.dtype)

    @inlined
    def new_spare(example: Array) -> tuple[Array, Array, Array]:
        numbers = np.zeros((fields + 1) * spare_size, example.dtype)
        return numbers[spare_size:], numbers[:spare_size], np.empty(spare_size, np.int64)

    @inlined
    def matrices(job: Any, start: int, stop: int) -> None:
        rows, columns, row_sets, column_sets, height, width, step, constant, out = job
        band, tile, spare = new_tile(out), new_tile(out), new_spare(out)
        bands, tiles = (height + step - 1) // step, (width + TILE - 1) // TILE
        in_band = in_tile = -1
        for unit in range(start, stop):
            matrix, top, left = unit // (bands * tiles), unit // tiles % bands * step, unit % tiles * TILE
            band_size, tile_size = min(step, height - top), min(TILE, width - left)
            first_row, first_column = row_sets[matrix] * height + top, column_sets[matrix] * width + left
            if first_row != in_band:
                unpack(rows, first_row, band_size, band)
            if first_column != in_tile:
                unpack(columns, first_column, tile_size, tile)
            in_band, in_tile = first_row, first_column
            hull, missing = hull_at(tile, 0), 0
            if skips and tile_size == TILE:
                hull = hull_of(tile, TILE, TILE // LANES)
                for i in range(band_size):
                    missing += not meet(hull_at(band, i), hull)
            sparse = 5 * missing >= MISSING_FIFTHS * band_size + MISSING_EXTRA
            if sparse:
                hull = hull_of(tile, TILE, 1)
            for i in range(band_size):
                box, place = box_at(band, i), (matrix * height + top + i) * width + left
                if sparse and not meet(box, hull):
                    for j in range(TILE):
                        out[at(place + j)] = 0
                else:
                    fill_row(box, tile, tile_size, constant, out, place, spare)

    @inlined
    def paired(job: Any, start: int, stop: int) -> None:
        boxes_a, boxes_b, constant, out = job
        a, b = new_tile(out), new_tile(out)
        period_a, period_b = len(boxes_a) // row_width, len(boxes_b) // row_width
        while start < stop:
            size = min(BAND, stop - start, period_a - start % period_a, period_b - start % period_b)
            unpack(boxes_a, start % period_a, size, a)
            unpack(boxes_b, start % period_b, size, b)
            for i in range(size):
                out[at(start + i)] = measure(box_at(a, i), box_at(b, i), (constant,))
            start += size

    @inlined
    def best(job: Any, start: int, stop: int) -> None:
        """These loops are mirrored: each of the others is a row, and a block of boxes is the columns."""
        boxes, others, constant, partners, values = job
        tile, one, spare = new_tile(values), new_tile(values), new_spare(values)
        row, best_value = np.empty(BLOCK, values.dtype), np.empty(BLOCK, values.dtype)
        which = np.empty(BLOCK, np.int32)
        for block in range(start, stop):
            first = block * BLOCK
            size = min(BLOCK, len(values) - first)
            unpack(boxes, first, size, tile)
            hull = hull_of(tile, size, 1)
            for i in range(size):
                best_value[i], which[i] = 0 if skips else -np.inf, 0
            for j in range(len(others) // row_width):
                place = at(row_width * j)
                corners = others[place], others[place + at(Y1)], others[place + at(X2)], others[place + at(Y2)]
                if skips and not meet(corners, hull):
                    continue  # it scores 0, which never improves on the start
                unpack(others, j, 1, one)
                other, index = box_at(one, 0), np.int32(j)
                if not is_aligned:
                    fill_row(other, tile, size, constant, row, 0, spare)
                for i in range(size):
                    value = measure(other, box_at(tile, i), (constant,)) if is_aligned else row[at(i)]
                    held, holder = best_value[at(i)], which[at(i)]
                    which[at(i)] = index if value > held else holder
                    best_value[at(i)] = value if value > held else held
            for i in range(size):
                partners[at(first + i)], values[at(first + i)] = which[at(i)], best_value[at(i)]

    facts = repr((reads_aspect, skips, row_width, is_aligned))
    return Loops("\n".join([facts, *[function.source for function in functions]]), matrices, paired, best)
