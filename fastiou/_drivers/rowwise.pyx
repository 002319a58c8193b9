"""One row in, one row out: conversions, areas and coders. Compiled, because a small call is all overhead."""

cimport numpy as cnp
from numpy cimport ndarray

from fastiou._arguments.inputs cimport Inputs
from fastiou._backends.cython.arrays cimport row_width
from fastiou._backends.cython.sizes cimport CORNERS

import numpy as np

from fastiou._arguments.broadcasting import aligned
from fastiou._backends.cython import tables
from fastiou._formulas.shapes import PLAIN_FORMATS, XYXY

cnp.import_array()

cdef list LOOPS = tables.LOOPS
cdef list MAP_ROWS = [kernels.map_rows for kernels in tables.KERNELS]


cpdef ndarray mapped(tuple key, ndarray rows, tuple settings=(), ndarray references=None, ndarray out=None):
    cdef Py_ssize_t is_double = cnp.PyArray_ITEMSIZE(rows) == 8
    return MAP_ROWS[is_double]((<dict>LOOPS[is_double])[key], rows, references, settings, out)


cpdef ndarray converted(ndarray rows, source, destination):
    return rows if source is destination else mapped(("convert", source.name, destination.name), rows)


def convert(boxes, source, destination):
    cdef Inputs inputs = Inputs(source)
    admitted = inputs.admit(boxes, "boxes")
    rows, source = inputs.numbers(admitted), inputs.format_of(admitted)
    return inputs.output(rows.copy() if source is destination else converted(rows, source, destination))


cpdef ndarray areas(Inputs inputs, admitted):
    return mapped(("area", inputs.format_of(admitted).name), inputs.numbers(admitted))


def area(boxes, fmt, inverted):
    cdef Inputs inputs = Inputs.__new__(Inputs)
    inputs.configure(fmt, inverted)
    admitted = inputs.admit(boxes, "boxes")
    inputs.checked(admitted, "boxes")
    return inputs.output(areas(inputs, admitted))


def areas_of_kernel_rows(ndarray rows):
    return mapped(("area", XYXY.name), rows) if row_width(rows) == CORNERS else rows[..., CORNERS]


cdef ndarray plain_rows(Inputs inputs, admitted, bint clamps):
    fmt, rows = inputs.format_of(admitted), inputs.numbers(admitted)
    return converted(mapped(("clamped", fmt.name), rows) if clamps else rows, fmt, PLAIN_FORMATS[fmt.shape.name])


def plain_boxes(Inputs inputs, admitted, str name):
    cdef ndarray rows = inputs.checked(admitted, name)
    return rows if row_width(rows) == CORNERS else plain_rows(inputs, admitted, inputs.clamp)


def plain_predictions(Inputs inputs, admitted):
    if inputs.fmt.shape is not XYXY.shape:
        return plain_rows(inputs, admitted, inputs.clamp)
    return inputs.predictions(admitted) if inputs.clamp else inputs.unchecked(admitted)


def in_call_format(Inputs inputs, ndarray plain):
    return converted(plain, PLAIN_FORMATS[inputs.fmt.shape.name], inputs.fmt)


def chosen_boxes(Inputs inputs, admitted, ndarray rows, ndarray chosen):
    if row_width(rows) == CORNERS:
        return converted(rows.take(chosen, 0), XYXY, inputs.fmt)
    fmt = inputs.format_of(admitted)
    return converted(mapped(("clamped", fmt.name), inputs.numbers(admitted).take(chosen, 0)), fmt, inputs.fmt)


def usable_predictions(Inputs inputs, admitted, ndarray rows, bint were_clamped):
    if row_width(rows) == CORNERS:
        return inputs.kernels.usable_corners(rows)
    faults = mapped(("faults", inputs.format_of(admitted).name), inputs.numbers(admitted), (not were_clamped,))
    return faults == 0 if np.count_nonzero(faults) else None


def coded(coder, ndarray rows, ndarray references, tuple settings, tuple names):
    key = (coder.function, coder.shape.name, coder.rule) if coder.rule else (coder.function, coder.shape.name)
    if rows.ndim == references.ndim == 2 and rows.shape[0] == references.shape[0]:
        return mapped(key, rows, settings, references)
    rows, references, shape = aligned(rows, references, *names)
    return mapped(key, rows, settings, references, np.empty((*shape, LOOPS[0][key].result_width), rows.dtype))
