"""The array arguments of one call. Compiled, because a small call is all overhead."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from numpy cimport ndarray

from fastiou._backends.cython.arrays cimport row_count, row_width
from fastiou._backends.cython.common cimport (
    CLAMP,
    PREDICTED,
    STRICT,
    UNCHECKED,
    Kind,
    Policy,
    Reader,
    SmallCalls,
    Unread,
)
from fastiou._runtime.eager cimport is_recorded, is_tensor, tensor_from, view_of

import sys

import numpy as np

from fastiou._arguments import array_likes, messages, options, precision
from fastiou._backends.cython import tables
from fastiou._formulas.shapes import FORMATS, PLAIN_FORMATS
from fastiou._runtime import machine, torch_state

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    ndarray PyArray_View(ndarray, void* dtype, void* subtype)

cdef enum:
    FEW_ROWS = 2048  # so few stay in the cache between passes
    SURELY_FEW = 1 << 21  # numbers that any process has the memory for

cdef dict NAMED_FORMATS = FORMATS, CLAMPS = options.CLAMPS, KINDS = tables.KINDS
cdef dict READERS_32 = tables.READERS[False], READERS_64 = tables.READERS[True]
cdef object XYXY = FORMATS["xyxy"], DEFAULT_FMT = sys.intern("xyxy"), DEFAULT_INVERTED = sys.intern("raise")
cdef Reader CORNER_READER_32 = READERS_32[XYXY], CORNER_READER_64 = READERS_64[XYXY]
cdef dict UPRIGHT_KINDS = KINDS[XYXY.shape]
cdef object KERNELS_32 = tables.KERNELS[False], KERNELS_64 = tables.KERNELS[True]
cdef object READ_32 = KERNELS_32.read_boxes, READ_64 = KERNELS_64.read_boxes
cdef const SmallCalls* SMALL_CALLS_32 = <const SmallCalls*>PyCapsule_GetPointer(KERNELS_32.small_calls, NULL)
cdef const SmallCalls* SMALL_CALLS_64 = <const SmallCalls*>PyCapsule_GetPointer(KERNELS_64.small_calls, NULL)
cdef object NEW_TUPLE = tuple.__new__, ONE_THREAD = 1
cdef int[2][2] SAYS = [[precision.say_of(is_wide, is_empty) for is_empty in (False, True)] for is_wide in (False, True)]


cdef object checked_option(str name, object value, dict table):
    return options.choose(name, value, table)


cdef const SmallCalls* small_calls(bint is_single) noexcept:
    return SMALL_CALLS_32 if is_single else SMALL_CALLS_64


cdef Reader plain_reader(object boxes, object fmt):
    """The reader of one set that a kernel can read as it is, or None."""
    if type(boxes) is not ndarray or (<ndarray>boxes).ndim != 2 or not cnp.PyArray_ISBEHAVED_RO(<ndarray>boxes):
        return None
    cdef int typenum = cnp.PyArray_TYPE(<ndarray>boxes)
    cdef Reader reader = None
    if typenum == cnp.NPY_FLOAT32 or typenum == cnp.NPY_FLOAT64:
        if fmt is DEFAULT_FMT:
            reader = CORNER_READER_32 if typenum == cnp.NPY_FLOAT32 else CORNER_READER_64
        elif type(fmt) is str:
            reader = (READERS_32 if typenum == cnp.NPY_FLOAT32 else READERS_64).get(NAMED_FORMATS.get(fmt))
    return reader if reader is not None and reader.keeping.width == (<ndarray>boxes).shape[1] else None


cdef inline bint is_long_set(boxes) noexcept:
    return type(boxes) is ndarray and (<ndarray>boxes).ndim == 2 and (<ndarray>boxes).shape[0] >= FEW_ROWS


cdef class CheckedBoxes:
    """Boxes that were checked once. `inputs.pyi` lists what a subclass must give."""


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Inputs:
    def __init__(self, fmt="xyxy", inverted="raise", workers=1):
        self.configure(fmt, inverted, workers)

    cdef int configure(self, object fmt, object inverted, object workers) except -1:
        # Literals are interned, so the defaults are recognised without a look-up.
        self.fmt = XYXY if fmt is DEFAULT_FMT else NAMED_FORMATS.get(fmt) if type(fmt) is str else None
        if self.fmt is None:
            self.fmt = options.read_format("fmt", fmt)
        self.clamp = inverted is not DEFAULT_INVERTED and option("inverted", inverted, CLAMPS)
        return self.allow_threads(workers)

    cpdef int allow_threads(self, object workers) except -1:
        self.workers = workers if workers is None or workers is ONE_THREAD else options.checked_workers(workers)
        return 0

    @property
    def dtype(self):
        return np.float32 if self.is_single() else np.float64

    @property
    def kernels(self):
        return KERNELS_32 if self.is_single() else KERNELS_64

    cpdef Kind kind(self, object kind):
        cdef dict kinds = UPRIGHT_KINDS if self.fmt is XYXY else KINDS[self.fmt.shape]
        found = kinds.get(kind) if type(kind) is str else None
        if found is None:
            measure, constant = options.read_measure(kind, self.fmt.shape)
            found = tables.kind_of(measure, self.fmt.shape, constant)
        return <Kind>found

    cpdef object format_of(self, object boxes):
        return PLAIN_FORMATS[self.fmt.shape.name] if isinstance(boxes, CheckedBoxes) else self.fmt

    cpdef Reader reader(self, object boxes=None):
        fmt = self.fmt if boxes is None else self.format_of(boxes)
        return <Reader>(READERS_32 if self.is_single() else READERS_64)[fmt]

    def note_tensor(self, tensor):
        if not self.off_cpu:
            self.device, self.off_cpu = tensor.device, not tensor.is_cpu

    cdef ndarray any_array(self, object value, str name, object layout):
        """A view of our own, so that no other thread can change the shape or the dtype that was checked."""
        cdef ndarray array = None
        if type(value) is ndarray and cnp.PyArray_TYPE(<ndarray>value) != cnp.NPY_VOID:
            array = PyArray_View(value, NULL, NULL)
        elif is_tensor(value) and (self.device is not None or not is_recorded()):
            array = view_of(value)
            if array is not None and self.device is None:
                self.device = value.device
        if array is None:
            array = PyArray_View(array_likes.as_array(value, name, layout, self.note_tensor), NULL, NULL)
        if not cnp.PyArray_IS_C_CONTIGUOUS(array) and cnp.PyArray_SIZE(array) > SURELY_FEW:
            if 0 in (<object>array).strides:
                machine.require_memory(8 * array.size, f"A copy of {name}, a broadcast view,", "Work in parts.")
        return array

    cpdef ndarray array(self, object value, str name, object layout=None):
        cdef ndarray array = self.any_array(value, name, layout)
        if cnp.PyArray_ISFLOAT(array) or cnp.PyArray_ISINTEGER(array) or cnp.PyArray_ISBOOL(array):
            return array
        return array_likes.as_real_numbers(array, value, name)

    cpdef object admit(self, object value, str name):
        if type(value) is not ndarray and isinstance(value, CheckedBoxes):
            if value._shape is not self.fmt.shape:
                raise ValueError(messages.other_shape(name, value._shape, self.fmt))
            self.admit_rows(value._boxes, name, 0)
            return value
        return self.admit_rows(value, name, 4 if self.fmt is XYXY else self.fmt.width, self.fmt)

    cpdef ndarray admit_rows(self, object value, str name, int width, object layout=None):
        cdef ndarray array = self.array(value, name, layout)
        if cnp.PyArray_ISBOOL(array):
            raise TypeError(messages.booleans(name))
        if width > 0 and (array.ndim < 2 or array.shape[array.ndim - 1] != width):
            array = array.reshape(options.row_shape((<object>array).shape, width, name, layout))
        cdef bint is_container = array.ndim > 0 and not isinstance(value, (list, tuple))
        if cnp.PyArray_ISFLOAT(array) and (is_container or torch_state.has_own_dtype(value)):
            is_empty = row_count(array) == 0 or (array.ndim > 0 and array.shape[array.ndim - 1] == 0)
            self.precision = max(self.precision, SAYS[cnp.PyArray_ITEMSIZE(array) > 4][<bint>is_empty])
        elif layout is self.fmt and cnp.PyArray_ITEMSIZE(array) > 2:
            self.followers = [array] if self.followers is None else [array, *self.followers]
        if self.followers is not None and self.is_single():
            self.settle_followers()
        return array

    cdef int settle_followers(self) except -1:
        for boxes in self.followers:
            if precision.first_distorted_by_float32(boxes, self.fmt) is not None:
                self.precision = precision.DOUBLE
        self.followers = None
        return 0

    cpdef object one_set(self, object boxes, str name):
        if type(boxes) is ndarray and (<ndarray>boxes).ndim != 2:
            raise ValueError(
                f"{name} must be the rows of one image, with two axes; got shape {boxes.shape}. Loop over a batch."
            )
        return boxes

    cdef ndarray cast(self, ndarray array):
        cdef int typenum = cnp.NPY_FLOAT32 if self.is_single() else cnp.NPY_FLOAT64
        if cnp.PyArray_TYPE(array) == typenum and cnp.PyArray_ISBEHAVED_RO(array):
            return array
        if cnp.PyArray_ISFLOAT(array) and cnp.PyArray_ITEMSIZE(array) > (4 if self.is_single() else 8):
            with np.errstate(over="ignore"):  # what overflows is reported with its row afterwards
                return array.astype(self.dtype)
        return cnp.PyArray_FROM_OTF(array, typenum, cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST)

    cdef Unread unread(self, ndarray boxes, str name, Policy policy):
        cdef Unread unread = Unread.__new__(Unread)
        unread.rows, unread.reader, unread.policy = self.cast(boxes), self.reader(), policy
        if cnp.PyArray_ISINTEGER(boxes) and not self.is_single() and KERNELS_64.exceeds(unread.rows, 2.0 ** 53):
            precision.refuse_distortion_by_float64(boxes, self.fmt, name or "boxes")
        if boxes.ndim != 2 and not cnp.PyArray_IS_C_CONTIGUOUS(unread.rows):
            unread.rows = unread.rows.reshape(-1, row_width(boxes))
        return unread

    cdef int refuse_fault(self, Unread unread, ndarray boxes, str name) except -1:
        row = self.kernels.first_fault(unread)
        if row is None:
            raise ValueError(f"{name} changed during the call; is another thread writing to it?")
        raise ValueError(messages.bad_box(name, boxes, row, self.fmt, self.dtype, unread.reader.limit))

    cdef ndarray read(self, object boxes, str name, Policy policy):
        if type(boxes) is not ndarray:
            return boxes._kernel_rows(self.dtype)
        cdef ndarray given = <ndarray>boxes
        cdef int typenum = cnp.NPY_FLOAT32 if self.is_single() else cnp.NPY_FLOAT64
        if self.fmt is XYXY and cnp.PyArray_TYPE(given) == typenum and cnp.PyArray_ISCARRAY_RO(given):
            if row_count(given) < FEW_ROWS and small_calls(self.is_single()).all_sound(given.data, row_count(given)):
                return given
        cdef Unread unread = self.unread(given, name, policy)
        cdef ndarray rows = (READ_32 if self.is_single() else READ_64)(unread, self.workers)
        if unread.is_faulty:
            self.refuse_fault(unread, given, name)
        return rows if rows.ndim == given.ndim else rows.reshape(*boxes.shape[:given.ndim - 1], row_width(rows))

    cpdef ndarray checked(self, object boxes, str name):
        return self.read(boxes, name, CLAMP if self.clamp else STRICT)

    cpdef object checked_in_kernel(self, object boxes, str name, bint stays_in_format=False):
        if not is_long_set(boxes):
            rows = self.checked(boxes, name)
            return self.numbers(boxes) if stays_in_format else rows
        cdef Unread unread = self.unread(boxes, name, CLAMP if self.clamp else STRICT)
        unread.stays_in_format = stays_in_format
        self.deferred = [*(self.deferred or ()), (unread, boxes, name)]
        return unread

    cpdef object unchecked_in_kernel(self, object boxes, bint stays_in_format=False):
        cdef Policy policy = PREDICTED if self.clamp and not stays_in_format else UNCHECKED
        if not is_long_set(boxes):
            return self.numbers(boxes) if stays_in_format else self.read(boxes, "", policy)
        cdef Unread unread = self.unread(boxes, "", policy)
        unread.stays_in_format = stays_in_format
        return unread

    cdef int settle_deferred(self) except -1:
        cdef Unread unread
        deferred, self.deferred = self.deferred, None
        for unread, boxes, name in deferred:
            if not unread.was_read:
                self.checked(boxes, name)
            elif unread.is_faulty:
                self.refuse_fault(unread, boxes, name)
        return 0

    def predictions(self, boxes):
        return self.read(boxes, "", PREDICTED)

    def unchecked(self, boxes):
        return self.read(boxes, "", UNCHECKED)

    cpdef ndarray numbers(self, object boxes):
        cdef ndarray array = self.cast(boxes if type(boxes) is ndarray else boxes._boxes)
        return array if cnp.PyArray_IS_C_CONTIGUOUS(array) else cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)

    def box_sets(self, **named):
        admitted = [(self.one_set(self.admit(value, name), name), name) for name, value in named.items()]
        return [self.checked(boxes, name) for boxes, name in admitted]

    cpdef object output(self, object array):
        if self.deferred is not None:
            self.settle_deferred()
        if self.device is None:
            return array
        cdef ndarray values = array if type(array) is ndarray else np.asarray(array)
        if not cnp.PyArray_ISNUMBER(values):  # labels that are text
            return values
        tensor = tensor_from(values)
        if not self.off_cpu:
            return tensor
        narrow = cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT64 and torch_state.lacks_float64(self.device)
        return (tensor.float() if narrow else tensor).to(self.device)

    cdef object record(self, object record, tuple arrays):
        if self.deferred is not None:
            self.settle_deferred()
        return NEW_TUPLE(record, arrays if self.device is None else [self.output(part) for part in arrays])

    def outputs(self, record, *arrays):
        return self.record(record, arrays)


cdef Inputs inputs_for(object fmt, object inverted, object workers):
    """Quicker than the constructor."""
    cdef Inputs inputs = Inputs.__new__(Inputs)
    inputs.configure(fmt, inverted, workers)
    return inputs
