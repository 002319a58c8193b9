"""What comes with boxes, one value a row: scores, classes and masks."""

cimport numpy as cnp
from numpy cimport ndarray

from fastiou._arguments.inputs cimport Inputs
from fastiou._backends.cython cimport common

import numpy as np

from fastiou._arguments.options import number

cnp.import_array()


cpdef ndarray column(Inputs inputs, object value, str name, Py_ssize_t count, str owner):
    return one_each(inputs.array(value, name), name, count, owner)


cdef ndarray one_each(ndarray array, str name, Py_ssize_t count, str owner):
    """Shape (count,). A single column (count, 1) will do, and so will a lone value for one box."""
    if array.ndim == 1 and array.shape[0] == count:
        return array
    shape = (<object>array).shape
    if shape == (count, 1) or (array.ndim == 0 and count == 1) or array.size == count == 0:
        return array.reshape(count)
    raise ValueError(f"{name} must hold one value for each of the {count} rows of {owner}; got shape {shape}")


def refuse(str name, array, bad, str requirement):
    """Raise for the first value that `bad` marks."""
    if np.count_nonzero(bad):
        index = tuple(map(int, np.argwhere(bad)[0]))
        raise ValueError(f"{name} must {requirement}; {name}[{', '.join(map(str, index))}] is {array[index]}")


cpdef ndarray class_ids(Inputs inputs, object value, str name, Py_ssize_t count, str owner):
    """Contiguous int64, from integers or from whole numbers stored as floats.

    Always a copy, taken before the checks: kernels index with these, and another thread may rewrite the caller's.
    """
    cdef ndarray array = cnp.PyArray_NewCopy(column(inputs, value, name, count, owner), cnp.NPY_CORDER)
    if cnp.PyArray_ISFLOAT(array) and isinstance(value, (list, tuple)) and (np.abs(array) >= np.array([2.0**53])).any():
        array = column(inputs, np.array(value, object), name, count, owner)  # one float has rounded the integers
    if cnp.PyArray_ISFLOAT(array):
        whole = (np.floor(array) == array) & (np.abs(array) < np.array([2.0**63]))
        refuse(name, array, ~whole, "hold whole numbers (were scores passed in their place?)")
    elif cnp.PyArray_ISUNSIGNED(array) and array.itemsize == 8:
        refuse(name, array, array >= np.uint64(1) << np.uint64(63), "fit in int64")
    return cnp.PyArray_FROM_OTF(array, cnp.NPY_INT64, cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST)


cpdef ndarray labels(Inputs inputs, object value, str name, Py_ssize_t count, str owner):
    """Classes that are only compared: `class_ids`, or a copy of the caller's text."""
    if type(value) is ndarray and cnp.PyArray_ISNUMBER(<ndarray>value):
        return class_ids(inputs, value, name, count, owner)
    cdef ndarray array = inputs.any_array(value, name, None)
    if array.dtype.kind not in "USTO" or not any([isinstance(label, (str, bytes)) for label in array.flat]):
        numbers = value if cnp.PyArray_ISFLOAT(array) and isinstance(value, (list, tuple)) else array
        return class_ids(inputs, numbers if array.size else [], name, count, owner)
    # NumPy turns the numbers and the NaN in a list of text into text.
    is_list = isinstance(value, (list, tuple))
    cdef ndarray given = one_each(np.array(value if is_list else array, object), name, count, owner)
    for kind in (str, bytes):
        is_other = np.array([not isinstance(label, kind) for label in given])
        if not is_other.all():
            refuse(name, given, is_other, "be all text or all numbers, with none missing")
    return given if is_list else one_each(array.copy(), name, count, owner)


def sort_of_label(ndarray labels):
    return "numbers" if cnp.PyArray_ISINTEGER(labels) else "text" if isinstance(labels[0], str) else "bytes"


cpdef ndarray label_numbers(ndarray labels):
    """int64 numbers that are equal where the labels are."""
    if cnp.PyArray_ISINTEGER(labels):
        return labels
    cdef dict numbers = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels.tolist()], np.int64)


def label_indices(Inputs inputs, value, str name, Py_ssize_t count, str owner, wanted, classes):
    """Labels that index a table of scores. Only the `wanted` rows are checked and returned."""
    ids = class_ids(inputs, value, name, count, owner)
    chosen = ids if wanted is None else ids[wanted]
    if len(chosen) > 0 and int(chosen.view(np.uint64).max()) >= classes:
        bad = (ids < 0) | (ids >= classes)
        if wanted is not None:
            bad &= np.isin(np.arange(count), wanted)
        refuse(name, ids, bad, f"lie in [0, {classes}), as there are scores for {classes} classes")
    return chosen


def mask(Inputs inputs, value, str name, Py_ssize_t count, str owner):
    return as_flags(column(inputs, value, name, count, owner), name)


def as_flags(ndarray array, str name):
    """Contiguous booleans, from booleans or from 0 and 1. A copy, as NumPy reads a mask twice to index with it."""
    if not cnp.PyArray_ISBOOL(array):
        refuse(name, array, (array != 0) & (array != 1), "be a mask of booleans, not indices")
    return np.asarray(array != 0, order="C")


def non_negative(Inputs inputs, value, str name, Py_ssize_t count, str owner):
    """Contiguous float64 within [0, 1e18], so that no product of two overflows."""
    given = column(inputs, value, name, count, owner)
    cdef ndarray array = cnp.PyArray_FROM_OTF(given, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST)
    cdef const double* values = <const double*>cnp.PyArray_DATA(array)
    for i in range(count):
        if not 0 <= values[i] <= 1e18:
            raise ValueError(f"{name} must be finite and lie in [0, 1e18]; {name}[{i}] is {given[i]}")
    return array


def points(Inputs inputs, admitted, str name):
    """Admitted points or sizes (..., 2), checked and in the working dtype."""
    result = inputs.numbers(admitted)
    refuse(name, admitted, ~(np.abs(result) <= inputs.reader().limit), "be finite and within the limit")
    return result


cpdef ndarray floats(ndarray array):
    """float32 or float64, aligned and in the machine's byte order. Copies only where it must."""
    cdef bint is_single = cnp.PyArray_ISFLOAT(array) and cnp.PyArray_ITEMSIZE(array) <= 4
    cdef int typenum = cnp.NPY_FLOAT32 if is_single else cnp.NPY_FLOAT64
    if cnp.PyArray_TYPE(array) == typenum and cnp.PyArray_ISBEHAVED_RO(array):
        return array
    return cnp.PyArray_FROM_OTF(array, typenum, cnp.NPY_ARRAY_ALIGNED | cnp.NPY_ARRAY_FORCECAST)


def score_threshold(str name, threshold, given, ndarray scores):
    """The threshold, rounded to the dtype that the caller's scores came in."""
    cdef double value = number(name, threshold)
    dtype = getattr(given, "dtype", None)
    if isinstance(dtype, np.dtype):
        if dtype.kind == "V":  # the narrow floats of JAX
            return float(np.array(value).astype(dtype))
    elif hasattr(given, "new_tensor") and dtype.itemsize < 4 and dtype.is_floating_point:
        return float(given.new_tensor(value, device="cpu"))
    if not cnp.PyArray_ISFLOAT(scores) or scores.itemsize >= 8:
        return value
    if scores.itemsize == 4:
        return <float>value
    with np.errstate(over="ignore"):
        return float(np.float16(value))


cpdef ndarray ranking(ndarray scores, object threshold=None):
    """The indices of the scores above the threshold, best first, with the lowest index first among equals."""
    if cnp.PyArray_ITEMSIZE(scores) > 8 or (  # float64 would merge some of these
        cnp.PyArray_ISINTEGER(scores) and max(int(scores.max(initial=0)), -int(scores.min(initial=0))) > 1 << 53
    ):
        refuse("scores", scores, ~(scores < np.inf) | ((scores == -np.inf) & (threshold is None)), "be finite")
        order = np.int64(len(scores) - 1) - np.argsort(np.flip(scores).copy(), kind="stable")[::-1]
        return order if threshold is None else order[scores[order].astype(object) > threshold]
    order = common.ranking(cnp.PyArray_GETCONTIGUOUS(floats(scores)), threshold)
    if type(order) is int:
        raise ValueError(f"scores must be finite; scores[{order}] is {scores[order]}")
    return order


def best_of(ndarray scores, Py_ssize_t most):
    """`ranking(scores)[:most]` for finite floats, without sorting those that cannot make the cut."""
    if not 0 < most < len(scores) // 2:
        return ranking(scores)[:most]
    cut = np.partition(scores, len(scores) - most)[len(scores) - most]
    return ranking(scores, float(np.nextafter(cut, cut.dtype.type(-np.inf))))[:most]
