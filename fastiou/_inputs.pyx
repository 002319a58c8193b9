"""The one door for array arguments. It is compiled because a small call is all overhead."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from numpy cimport ndarray

import math
import numbers
import sys

import numpy as np

from fastiou import _cython, _machine, _messages, _named_fields, _options, _tensors
from fastiou._nested import holds_only

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    ndarray PyArray_View(ndarray, void* dtype, void* subtype)

cdef dict FORMATS = _options.FORMATS, CLAMPS = _options.CLAMPS, MODULES = sys.modules
cdef object XYXY = _options.XYXY, DEFAULT_FMT = sys.intern("xyxy"), DEFAULT_INVERTED = sys.intern("raise")
cdef object KERNELS_32 = _cython.float32, KERNELS_64 = _cython.float64
cdef const Entry* ENTRY_32 = <const Entry*>PyCapsule_GetPointer(KERNELS_32.entry, NULL)
cdef const Entry* ENTRY_64 = <const Entry*>PyCapsule_GetPointer(KERNELS_64.entry, NULL)
cdef frozenset PLAIN_TYPES = frozenset([float, int, bool, str, ndarray, *np.sctypeDict.values()]) - {np.void}
cdef tuple COMPLEX_TYPES = (complex, np.complexfloating)
cdef object NEW_TUPLE = tuple.__new__
cdef int CAST_TO_C_ARRAY = cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST
cdef object STRICT, CLAMP, PREDICTED, UNCHECKED
STRICT, CLAMP, PREDICTED, UNCHECKED = map(int, _cython.float32.Policy)

# An argument's say in the working dtype. The highest wins, and the odd ones mean float32.
cdef enum:
    NO_SAY, EMPTY_SINGLE, EMPTY_DOUBLE, SINGLE, DOUBLE

cdef enum:
    FEW_ROWS = 16384  # not worth releasing the GIL for
    SURELY_FEW = 1 << 21  # numbers that any process has the memory for


cdef object checked_option(str name, object value, dict table):
    return _options.choose(name, value, table)


cpdef tuple broadcast_shape(tuple first, tuple second, str first_name, str second_name):
    try:
        return first if first == second else np.broadcast_shapes(first, second)
    except ValueError:
        raise ValueError(_messages.no_broadcast(first_name, first, second_name, second)) from None


cdef const Entry* entry_for(bint single) noexcept:
    return ENTRY_32 if single else ENTRY_64


cdef bint is_tensor(value) except -1:
    torch = MODULES.get("torch")
    return torch is not None and isinstance(value, getattr(torch, "Tensor", ()))


cdef ndarray from_objects(ndarray objects, str name):
    """float64, unless that would merge whole numbers which an integer dtype keeps apart."""
    try:
        array = objects.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64") from None
    if 2.0 ** 53 <= np.abs(array).max(initial=0) <= 2.0 ** 64:
        wholes = [int(number) for number in objects.flat]
        for dtype in (np.int64, np.uint64):
            if wholes == list(objects.flat) and np.iinfo(dtype).min <= min(wholes) <= max(wholes) <= np.iinfo(dtype).max:
                return np.array(wholes, dtype).reshape(array.shape)
    return array


cpdef Py_ssize_t first_distorted_by_float32(ndarray boxes, fmt) except -2:
    """The flat index of the first row in which float32 would change a side by over 1%, or -1."""
    return KERNELS_64.first_distorted(cnp.PyArray_FROM_OTF(boxes, cnp.NPY_FLOAT64, CAST_TO_C_ARRAY), fmt)


cdef int refuse_distortion(ndarray given, ndarray narrowed, fmt, str name) except -1:
    """Beyond 2^53, not even float64 holds every integer."""
    if not KERNELS_64.exceeds(cnp.PyArray_GETCONTIGUOUS(narrowed), 2.0 ** 53):
        return 0
    exact = given.reshape(-1, 2, 2).astype(object)
    corners = KERNELS_64.read_corners(narrowed, fmt, UNCHECKED).reshape(-1, 2, 2)
    sides = exact[:, 1] if fmt.sized else exact[:, 1] - exact[:, 0] + int(fmt.inclusive)
    kept = (corners[:, 1] - corners[:, 0])[:, ::-1 if fmt.y_first else 1]
    distorted = np.flatnonzero((abs(kept - sides) > abs(sides) / 100).any(axis=1))
    if len(distorted) > 0:
        raise ValueError(_messages.distorted(name, given, distorted[0], "float64", "Subtract an origin first."))
    return 0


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
        self.fmt = XYXY if fmt is DEFAULT_FMT else FORMATS.get(fmt) if type(fmt) is str else None
        if self.fmt is None:
            self.fmt = _options.read_format("fmt", fmt)
        self.clamp = inverted is not DEFAULT_INVERTED and option("inverted", inverted, CLAMPS)
        return 0

    @property
    def dtype(self):
        return np.float32 if self.is_single() else np.float64

    @property
    def kernels(self):
        return KERNELS_32 if self.is_single() else KERNELS_64

    cdef const Entry* entry(self) noexcept:
        return entry_for(self.is_single())

    cdef object from_tensor(self, object tensor, str name, object layout):
        """The first tensor that is not on the CPU decides where the results go."""
        _tensors.refuse_recording(name)
        if type(tensor) is not MODULES["torch"].Tensor:
            _named_fields.check_format_tag(tensor, name, layout)
        if not self.off_cpu:
            self.device, self.off_cpu = tensor.device, not tensor.is_cpu
        if tensor.dtype.itemsize < 4 and tensor.dtype.is_floating_point:  # NumPy lacks bfloat16
            tensor = tensor.detach().float()
        try:
            return tensor.numpy(force=True)
        except RuntimeError as error:
            raise TypeError(f"{name} has no values to read; call this outside torch.func transforms") from error

    cdef object unwrapped(self, object value, str name, object layout):
        """Something that `np.asarray` reads rightly. It would drop masks and column names, in nested lists too."""
        if type(value) is list or type(value) is tuple:
            if holds_only(value, PLAIN_TYPES):
                return value
            return [self.unwrapped(part, name, layout) for part in value]
        if type(value) in PLAIN_TYPES:
            return value
        if is_tensor(value):
            return self.from_tensor(value, name, layout)
        if isinstance(value, ndarray) and np.ma.is_masked(value):
            raise ValueError(f"{name} has masked entries; drop or fill them first")
        names = None if layout is None else _named_fields.column_names(value)
        if names is None:
            # The containers of supervision and ultralytics, and of detectron2 and mmdet.
            for attribute in () if hasattr(value, "dtypes") else ("xyxy", "tensor"):
                if hasattr(value, attribute):
                    raise TypeError(_messages.container(name, value, attribute))
            return self.unwrapped(list(value), name, layout) if isinstance(value, (list, tuple)) else value
        order = _named_fields.field_order(names, name, layout)
        if isinstance(value, tuple):
            return self.unwrapped([value[place] for place in order], name, None)
        array = np.asarray(value)
        if array.dtype.names:
            return np.stack([array[names[place]] for place in order], axis=-1)
        return array if order == sorted(order) else array.take(order, axis=-1)

    cdef ndarray any_array(self, object value, str name, object layout):
        """A view of our own, so that no other thread can change the shape or the dtype that was checked."""
        if type(value) is not ndarray or cnp.PyArray_TYPE(<ndarray>value) == cnp.NPY_VOID:
            if type(value) is ndarray:
                value = value.view(np.recarray) if value.dtype.names else value
            value = self.unwrapped(value, name, layout)
            try:
                value = np.asarray(value)
            except ValueError as error:
                raise ValueError(_messages.ragged(name)) from error
        cdef ndarray array = PyArray_View(value, NULL, NULL)
        if cnp.PyArray_SIZE(array) > SURELY_FEW and 0 in (<object>array).strides:
            _machine.require_memory(8 * array.size, f"A copy of {name}, which is a broadcast view,", "Work in parts.")
        return array

    cpdef ndarray array(self, object value, str name, object layout=None):
        """Any array-like of real numbers or booleans. `layout` is the format or the fields that its names must fit."""
        cdef ndarray array = self.any_array(value, name, layout)
        if cnp.PyArray_ISINTEGER(array) or cnp.PyArray_ISFLOAT(array) or cnp.PyArray_ISBOOL(array):
            return array
        if cnp.PyArray_ISOBJECT(array):  # as from nullable columns, database rows, or a column of lists
            kinds = set(map(type, array.flat))
            if all([issubclass(kind, numbers.Number) and not issubclass(kind, COMPLEX_TYPES) for kind in kinds]):
                return from_objects(array, name)
            if array.ndim == 1 and all([issubclass(kind, (list, tuple, ndarray)) for kind in kinds]):
                rows = self.any_array(array.tolist(), name, layout)
                if rows.ndim > 1:
                    return self.array(rows, name, layout)
        elif np.can_cast(array.dtype, np.float32):  # the narrow floats of JAX, such as bfloat16
            return array.astype(np.float32)
        raise TypeError(_messages.not_numbers(name, value, array))

    cpdef object admit(self, object value, str name):
        """Boxes in the call's format, which have a say in the working dtype."""
        if type(value) is not ndarray and isinstance(value, Prepared):
            self.admit_rows(value._boxes, name, 4)
            return value
        return self.admit_rows(value, name, 4, self.fmt)

    cpdef ndarray admit_rows(self, object value, str name, int width, object layout=None):
        """Rows of `width` numbers (any shape for 0), which have a say in the working dtype."""
        cdef ndarray array = self.array(value, name, layout)
        cdef bint empty = cnp.PyArray_SIZE(array) == 0
        if cnp.PyArray_ISBOOL(array):
            raise TypeError(_messages.booleans(name))
        if width > 0 and (array.ndim < 2 or array.shape[array.ndim - 1] != width):
            shape = (<object>array).shape
            if shape not in ((width,), (0,), (0, 0)):
                raise ValueError(_messages.wrong_width(name, shape, width))
            array = array.reshape(0 if empty else 1, width)
        if cnp.PyArray_ISFLOAT(array) and (type(value) is ndarray or is_tensor(value) or _tensors.has_own_dtype(value)):
            self.precision = max(self.precision, (SINGLE if cnp.PyArray_ITEMSIZE(array) <= 4 else DOUBLE) - 2 * empty)
        elif layout is self.fmt and cnp.PyArray_ITEMSIZE(array) > 2:
            self.followers = [array] if self.followers is None else [array, *self.followers]
        if self.followers is not None and self.is_single():
            self.settle_followers()
        return array

    cdef int settle_followers(self) except -1:
        for boxes in self.followers:
            if first_distorted_by_float32(boxes, self.fmt) >= 0:
                self.precision = DOUBLE
        self.followers = None
        return 0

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
        if array is not boxes and name and cnp.PyArray_ISINTEGER(<ndarray>boxes) and not self.is_single():
            refuse_distortion(<ndarray>boxes, array, fmt, name)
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

    def areas(self, boxes, corners):
        """Of admitted boxes and their `corners`. Where the format has sizes, their product is exact to the caller."""
        if self.fmt.sized and type(boxes) is ndarray:
            return self.kernels.area(self.numbers(boxes), True)
        return self.kernels.area(corners)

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
        cdef ndarray values = array if type(array) is ndarray else np.asarray(array)
        if not cnp.PyArray_ISNUMBER(values):  # labels that are text
            return values
        tensor = MODULES["torch"].from_numpy(values)
        if not self.off_cpu:
            return tensor
        narrow = cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT64 and _tensors.lacks_float64(self.device)
        return (tensor.float() if narrow else tensor).to(self.device)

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
