"""What every kind of suppression starts from. Compiled, because NMS on a hundred boxes is all overhead."""

cimport cython
cimport numpy as cnp
from numpy cimport ndarray

from fastiou._arguments.inputs cimport Inputs
from fastiou._arguments.per_box cimport column, label_numbers, labels, ranking
from fastiou._backends.cython.arrays cimport integers, length, new_array
from fastiou._backends.cython.common cimport Kind, dense_ids

from fastiou._arguments import options, per_box
from fastiou._backends.cython import tables
from fastiou._formulas.measures import MEASURES

cnp.import_array()

cdef object NO_CAP = 1 << 62
cdef object SUPPRESS_32 = tables.KERNELS[False].suppress, SUPPRESS_64 = tables.KERNELS[True].suppress


cdef ndarray taken(ndarray numbers, ndarray order):
    cdef ndarray result = new_array(length(order), cnp.NPY_INT64)
    for rank in range(length(order)):
        integers(result)[rank] = integers(numbers)[integers(order)[rank]]
    return result


@cython.final
@cython.no_gc
@cython.freelist(2)
cdef class Candidates:
    cdef readonly object boxes, scores, classes, order, ids, class_count, floor

    def __init__(self, boxes, classes, order):
        self.hold(boxes, classes, order)

    cdef int hold(self, boxes, classes, order) except -1:
        self.boxes, self.classes, self.order, self.class_count = boxes, classes, order, 1
        if classes is not None:
            self.ids, self.class_count = dense_ids(taken(label_numbers(classes), order))
        return 0

    cpdef tuple suppress(self, tuple criterion, most=NO_CAP, algorithm=None):
        kind, threshold = criterion
        suppress = SUPPRESS_32 if cnp.PyArray_ITEMSIZE(<ndarray>self.boxes) == 4 else SUPPRESS_64
        return suppress(kind, threshold, self.boxes, self.order, self.ids, self.class_count, most, algorithm)


cpdef Candidates read_candidates(Inputs inputs, boxes, scores, classes, score_threshold):
    cdef ndarray rows = inputs.checked(inputs.one_set(inputs.admit(boxes, "boxes"), "boxes"), "boxes")
    cdef Candidates found = Candidates.__new__(Candidates)
    found.scores = column(inputs, scores, "scores", rows.shape[0], "boxes")
    if score_threshold is not None:
        found.floor = per_box.score_threshold("score_threshold", score_threshold, scores, found.scores)
    if classes is not None:
        classes = labels(inputs, classes, "classes", rows.shape[0], "boxes")
    found.hold(rows, classes, ranking(found.scores, found.floor))
    return found


cpdef tuple read_criterion(Inputs inputs, kind, threshold, beta=1.0):
    cdef Kind chosen = inputs.kind(kind)
    if type(threshold) is not float or not 0 <= <double>threshold <= 1:
        threshold = options.overlap_threshold("iou_threshold", threshold, chosen.measure)
    if type(beta) is not float or <double>beta != 1:
        beta = options.positive_number("beta", beta)
    if <double>beta == 1:
        return chosen, threshold
    if chosen.measure is not MEASURES["diou"]:
        raise ValueError(f"beta applies only to kind='diou'; got kind={kind!r}")
    return tables.kind_of(MEASURES["tempered_diou"], chosen.shape, beta), threshold


cpdef object read_cap(str name, cap):
    return NO_CAP if cap is None else options.integer(name, cap)


def nms(boxes, scores, threshold, classes, kind, beta, score_threshold, max_output, fmt, inverted, /):
    cdef Inputs inputs = Inputs.__new__(Inputs)
    inputs.configure(fmt, inverted)
    criterion, most = read_criterion(inputs, kind, threshold, beta), read_cap("max_output", max_output)
    return inputs.output(read_candidates(inputs, boxes, scores, classes, score_threshold).suppress(criterion, most)[0])
