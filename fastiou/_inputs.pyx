"""The one door for array arguments. It is compiled because a small call is all overhead."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from numpy cimport ndarray

import math
import numbers
import sys

import numpy as np

from fastiou import _cython, _machine, _messages, _options, _tensors

cnp.import_array()

cdef dict FORMATS = _options.FORMATS, CLAMPS = _options.CLAMPS, MODULES = sys.modules
cdef object XYXY = _options.XYXY, DEFAULT_FMT = sys.intern("xyxy"), DEFAULT_INVERTED = sys.intern("raise")
cdef object KERNELS_32 = _cython.float32, KERNELS_64 = _cython.float64
cdef const Entry* ENTRY_32 = <const Entry*>PyCapsule_GetPointer(KERNELS_32.entry, NULL)
cdef const Entry* ENTRY_64 = <const Entry*>PyCapsule_GetPointer(KERNELS_64.entry, NULL)
cdef object NEW_TUPLE = tuple.__new__
cdef object STRICT, CLAMP, PREDICTED, UNCHECKED
STRICT, CLAMP, PREDICTED, UNCHECKED = map(int, _cython.float32.Policy)

# An argument's say in the working dtype. The highest wins, and the odd ones mean float32.
cdef enum:
    NO_SAY, EMPTY_SINGLE, EMPTY_DOUBLE, SINGLE, DOUBLE

cdef enum:
    FEW_ROWS = 16384  # not worth releasing the GIL for


cdef object checked_option(str name, object value, dict table):
    return _options.choose(name, value, table)


cpdef tuple broadcast_shape(tuple first, tuple second, str first_name, str second_name):
    try:
        return first if first == second else np.broadcast_shapes(first, second)
    except ValueError:
        raise ValueError(_messages.no_broadcast(first_name, first, second_name, second)) from None


cdef bint is_tensor(value) except -1:
    torch = MODULES.get("torch")
    return torch is not None and isinstance(value, getattr(torch, "Tensor", ()))


cdef class Prepared:
    """Boxes that were checked once. A subclass gives their corners as `_boxes` and `_corners(dtype)`."""


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Inputs:
    """The arrays of one call. Admit all boxes first, which settles the working dtype, and then read them."""

    def __init__(self, fmt="xyxy", inverted="raise"):
        self.configure(fmt, inverted)

    cdef int configure(self, object fmt, object inverted) except -1:
        # Literals are interned, so the defaults are recognised without a look-up.
        self.fmt = XYXY if fmt is DEFAULT_FMT else option("fmt", fmt, FORMATS)
        self.clamp = inverted is not DEFAULT_INVERTED and option("inverted", inverted, CLAMPS)
        return 0

    @property
    def dtype(self):
        return np.float32 if self.is_single() else np.float64

    @property
    def kernels(self):
        return KERNELS_32 if self.is_single() else KERNELS_64

    cdef const Entry* entry(self) noexcept:
        return ENTRY_32 if self.is_single() else ENTRY_64

    cdef object without_tensors(self, object value, str name):
        """Tensors become arrays, in nested lists too. The first one decides where the results go."""
        if isinstance(value, (list, tuple)):
            return [self.without_tensors(part, name) for part in value] if _tensors.tensors_among(value) else value
        if not is_tensor(value):
            return value
        if not self.off_cpu:
            self.device, self.off_cpu = value.device, not value.is_cpu
        if value.dtype.itemsize < 4 and value.dtype.is_floating_point:  # NumPy lacks bfloat16
            value = value.detach().float()
        if MODULES["torch"].jit.is_tracing():
            raise TypeError(f"{name} is being traced, and torch.jit.trace would record this result as a constant")
        try:
            return value.numpy(force=True)
        except RuntimeError as error:
            raise TypeError(f"{name} has no values to read; call this outside torch.func transforms") from error

    cpdef ndarray array(self, object value, str name):
        """Any array-like of real numbers or booleans, as it is."""
        cdef ndarray array
        if type(value) is ndarray:
            array = <ndarray>value
        else:
            if isinstance(value, ndarray) and np.ma.is_masked(value):
                raise ValueError(f"{name} has masked entries; drop or fill them first")
            value = self.without_tensors(value, name)
            try:
                array = np.asarray(value)
            except ValueError as error:
                raise ValueError(_messages.ragged(name)) from error
        if cnp.PyArray_ISINTEGER(array) or cnp.PyArray_ISFLOAT(array) or cnp.PyArray_ISBOOL(array):
            return array
        # Data frames with nullable columns, and database rows, arrive as objects.
        if cnp.PyArray_ISOBJECT(array) and all([
            issubclass(kind, numbers.Number) and not issubclass(kind, (complex, np.complexfloating))
            for kind in set(map(type, array.flat))
        ]):
            try:
                return array.astype(np.float64)
            except OverflowError:
                raise ValueError(f"{name} holds a number too large for float64") from None
        raise TypeError(_messages.not_numbers(name, value, array))

    cpdef object admit(self, object value, str name, int width=4):
        """Rows of `width` numbers (any shape for 0), which have a say in the working dtype."""
        if type(value) is not ndarray and isinstance(value, Prepared) and width == 4:
            self.admit(value._boxes, name)
            return value
        cdef ndarray array = self.array(value, name)
        cdef int say = NO_SAY
        cdef bint empty = cnp.PyArray_SIZE(array) == 0
        if cnp.PyArray_ISFLOAT(array):
            if array is value or is_tensor(value) or _tensors.has_own_dtype(value):
                say = (SINGLE if cnp.PyArray_ITEMSIZE(array) <= 4 else DOUBLE) - 2 * empty
                self.precision = max(self.precision, say)
        elif cnp.PyArray_ISBOOL(array):
            raise TypeError(_messages.booleans(name))
        if width == 0 or (array.ndim > 1 and array.shape[array.ndim - 1] == width):
            return array
        shape = (<object>array).shape
        if shape in ((width,), (0,), (0, 0)):
            return array.reshape(0 if empty else 1, width)
        raise ValueError(_messages.wrong_width(name, shape, width))

    cdef ndarray cast(self, ndarray array):
        cdef int typenum = cnp.NPY_FLOAT32 if self.is_single() else cnp.NPY_FLOAT64
        if cnp.PyArray_TYPE(array) == typenum and cnp.PyArray_ISBEHAVED_RO(array):
            return array
        if cnp.PyArray_ISFLOAT(array) and cnp.PyArray_ITEMSIZE(array) > (4 if self.is_single() else 8):
            with np.errstate(over="ignore"):  # what overflows is reported with its row afterwards
                return array.astype(self.dtype)
        return array.astype(self.dtype)

    cdef ndarray read(self, object boxes, str name, object policy, object fmt):
        if type(boxes) is not ndarray:
            return boxes._corners(self.dtype)
        cdef ndarray array = self.cast(<ndarray>boxes)
        cdef Py_ssize_t count = cnp.PyArray_SIZE(array) // 4
        if fmt is XYXY and count < FEW_ROWS and cnp.PyArray_IS_C_CONTIGUOUS(array):
            if self.entry().all_sound(cnp.PyArray_DATA(array), count):
                return array
        result = (KERNELS_32 if self.is_single() else KERNELS_64).read_corners(array, fmt, policy)
        if type(result) is int:
            raise ValueError(_messages.bad_box(name, boxes, result, fmt, self.dtype, self.kernels.limit))
        return <ndarray>result

    cpdef ndarray corners(self, object boxes, str name):
        """Admitted boxes as checked, C-contiguous corners: the caller's own array, if it is that already."""
        return self.read(boxes, name, CLAMP if self.clamp else STRICT, self.fmt)

    def predictions(self, boxes):
        """Like `corners`, but negative sides are clamped and nothing is refused."""
        return self.read(boxes, "", PREDICTED, self.fmt)

    def unchecked_corners(self, boxes):
        return self.read(boxes, "", UNCHECKED, self.fmt)

    def numbers(self, array):
        """An admitted array, C-contiguous in the working dtype, and otherwise as it is."""
        return np.asarray(self.cast(array) if type(array) is ndarray else array._corners(self.dtype), order="C")

    cpdef object one_set(self, object boxes, str name):
        """Refuse the batch axes that a function for one image cannot take."""
        if type(boxes) is ndarray and (<ndarray>boxes).ndim != 2:
            raise ValueError(
                f"{name} must be the rows of one image, with two axes; got shape {boxes.shape}. Loop over a batch."
            )
        return boxes

    def box_sets(self, **named):
        """Admit and read (N, 4) boxes by argument name."""
        admitted = [(self.one_set(self.admit(value, name), name), name) for name, value in named.items()]
        return [self.corners(boxes, name) for boxes, name in admitted]

    cpdef object output(self, object array):
        """A result as the caller gets it: a tensor on the inputs' device, if there was a tensor."""
        if self.device is None:
            return array
        tensor = MODULES["torch"].from_numpy(array if type(array) is ndarray else np.asarray(array))
        return tensor.to(self.device) if self.off_cpu else tensor

    cdef object record(self, object record, tuple arrays):
        return NEW_TUPLE(record, arrays if self.device is None else [self.output(part) for part in arrays])

    def outputs(self, record, *arrays):
        """A named tuple of results."""
        return self.record(record, arrays)


def aligned(ndarray first, ndarray second, str first_name, str second_name):
    """Broadcast rows for a kernel that repeats a shorter side. Returns both, and the common leading shape."""
    cdef tuple first_shape = (<object>first).shape[:first.ndim - 1]
    cdef tuple second_shape = (<object>second).shape[:second.ndim - 1]
    if first_shape == second_shape:
        return first, second, first_shape
    shape = broadcast_shape(first_shape, second_shape, first_name, second_name)
    _machine.require_memory(
        math.prod(shape) * 4 * first.itemsize, f"Broadcasting to {shape} rows", "Check the shapes, or work in parts."
    )
    return repeatable(first, first_shape, shape), repeatable(second, second_shape, shape), shape


cdef ndarray repeatable(ndarray rows, tuple own, tuple shape):
    while own and own[0] == 1:
        own = own[1:]
    if own == shape[len(shape) - len(own):]:
        return rows
    return np.ascontiguousarray(np.broadcast_to(rows, (*shape, rows.shape[rows.ndim - 1])))
