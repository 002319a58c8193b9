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


def plain_boxes(Inputs inputs, admitted, str name):
    return inputs.checked(admitted, name)


def plain_predictions(Inputs inputs, admitted):
    return inputs.predictions(admitted) if inputs.clamp else inputs.unchecked(admitted)


def in_call_format(Inputs inputs, ndarray plain):
    return converted(plain, PLAIN_FORMATS[inputs.fmt.shape.name], inputs.fmt)


def coded(coder, ndarray rows, ndarray references, tuple settings, tuple names):
    key = coder.name, coder.shape.name
    if rows.ndim == references.ndim == 2 and rows.shape[0] == references.shape[0]:
        return mapped(key, rows, settings, references)
    rows, references, shape = aligned(rows, references, *names)
    return mapped(key, rows, settings, references, np.empty((*shape, LOOPS[0][key].result_width), rows.dtype))
