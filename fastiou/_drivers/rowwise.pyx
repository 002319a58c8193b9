"""One row in, one row out: conversions, areas and coders. Compiled, because a small call is all overhead."""

cimport numpy as cnp
from numpy cimport ndarray

from fastiou._arguments.inputs cimport Inputs, inputs_for
from fastiou._backends.cython.arrays cimport row_width
from fastiou._backends.cython.common cimport STRICT, UNCHECKED, Reader, array_of
from fastiou._backends.cython.sizes cimport CORNERS
from fastiou._drivers.small cimport calls_for, reader_of_few

import sys

import numpy as np

from fastiou._arguments import options
from fastiou._arguments.broadcasting import aligned
from fastiou._backends.cython import tables
from fastiou._formulas import shapes

cnp.import_array()

cdef dict FORMATS = shapes.FORMATS, PLAIN_FORMATS = shapes.PLAIN_FORMATS
cdef object XYXY = shapes.XYXY, DEFAULT_INVERTED = sys.intern("raise")
cdef list LOOPS = tables.LOOPS
cdef list MAP_ROWS = [kernels.map_rows for kernels in tables.KERNELS]


cpdef ndarray mapped(tuple key, rows, tuple settings=(), references=None, ndarray out=None, workers=1):
    cdef Py_ssize_t is_double = cnp.PyArray_ITEMSIZE(array_of(rows)) == 8
    return MAP_ROWS[is_double]((<dict>LOOPS[is_double])[key], rows, references, settings, out, workers)


cpdef ndarray converted(rows, source, destination):
    return rows if source is destination else mapped(("convert", source.name, destination.name), rows)


def convert(boxes, src, dst):
    cdef Reader reader = reader_of_few(boxes, src)
    if reader is not None and type(dst) is str:
        loop = (<dict>LOOPS[cnp.PyArray_ITEMSIZE(<ndarray>boxes) == 8]).get(("convert", src, dst))
        if loop is not None:
            return calls_for(boxes).map_few(loop, reader, boxes, UNCHECKED)
    source, destination = (FORMATS.get(src), FORMATS.get(dst)) if type(src) is type(dst) is str else (None, None)
    if source is None or destination is None or source.shape is not destination.shape:
        source, destination = options.read_conversion(src, dst)
    cdef Inputs inputs = inputs_for(source.name, DEFAULT_INVERTED, 1)
    admitted = inputs.admit(boxes, "boxes")
    source = inputs.format_of(admitted)
    if source is destination:
        return inputs.output(inputs.numbers(admitted).copy())
    return inputs.output(converted(inputs.unchecked_in_kernel(admitted, True), source, destination))


cpdef ndarray areas(Inputs inputs, admitted):
    return mapped(("area", inputs.format_of(admitted).name), inputs.numbers(admitted))


def area(boxes, fmt, inverted):
    cdef Reader reader = reader_of_few(boxes, fmt) if inverted is DEFAULT_INVERTED else None
    result = None if reader is None else calls_for(boxes).map_few(reader.area, reader, boxes, STRICT)
    if result is not None:
        return result
    cdef Inputs inputs = inputs_for(fmt, inverted, 1)
    admitted = inputs.admit(boxes, "boxes")
    rows = inputs.checked_in_kernel(admitted, "boxes", True)
    return inputs.output(mapped(("area", inputs.format_of(admitted).name), rows))


def areas_of_kernel_rows(ndarray rows):
    return mapped(("area", XYXY.name), rows) if row_width(rows) == CORNERS else rows[..., CORNERS]


cdef ndarray plain_rows(Inputs inputs, admitted, bint clamps):
    fmt, rows = inputs.format_of(admitted), inputs.numbers(admitted)
    return converted(mapped(("clamped", fmt.name), rows) if clamps else rows, fmt, PLAIN_FORMATS[fmt.shape.name])


def plain_boxes(Inputs inputs, admitted, str name, bint in_kernel=False):
    if in_kernel and inputs.fmt.shape is XYXY.shape:
        return inputs.checked_in_kernel(admitted, name)
    cdef ndarray rows = inputs.checked(admitted, name)
    return rows if row_width(rows) == CORNERS else plain_rows(inputs, admitted, inputs.clamp)


def plain_predictions(Inputs inputs, admitted, bint in_kernel=False):
    if inputs.fmt.shape is not XYXY.shape:
        return plain_rows(inputs, admitted, inputs.clamp)
    if in_kernel:
        return inputs.unchecked_in_kernel(admitted)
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


def coded(coder, rows, references, tuple settings, tuple names, workers=1):
    key = (coder.function, coder.shape.name, coder.rule) if coder.rule else (coder.function, coder.shape.name)
    if array_of(rows).ndim == array_of(references).ndim == 2 and len(array_of(rows)) == len(array_of(references)):
        return mapped(key, rows, settings, references, None, workers)
    rows, references, shape = aligned(rows, references, *names)
    out = np.empty((*shape, LOOPS[0][key].result_width), rows.dtype)
    return mapped(key, rows, settings, references, out, workers)
