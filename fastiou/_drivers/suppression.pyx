"""Greedy suppression, and the candidates that every kind starts from. Compiled, as a small call is all overhead."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from numpy cimport ndarray

from fastiou._arguments.inputs cimport Inputs, inputs_for
from fastiou._arguments.per_box cimport column, label_numbers, labels, ranking
from fastiou._backends.cython.arrays cimport integers, length, new_array, new_integers, new_zeros
from fastiou._backends.cython.common cimport Kind, dense_ids
from fastiou._drivers.small cimport small_nms

from fastiou._arguments import options, per_box
from fastiou._backends.cython import tables
from fastiou._drivers import rowwise
from fastiou._formulas import shapes
from fastiou._formulas.measures import MEASURES

cnp.import_array()

cdef object NO_CAP = 1 << 62, XYXY = shapes.XYXY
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

    cpdef tuple suppress(self, tuple criterion, most=NO_CAP, algorithm=None, workers=1):
        kind, threshold = criterion
        suppress = SUPPRESS_32 if cnp.PyArray_ITEMSIZE(<ndarray>self.boxes) == 4 else SUPPRESS_64
        return suppress(kind, threshold, self.boxes, self.order, self.ids, self.class_count, most, algorithm, workers)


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


def nms(boxes, scores, threshold, classes, kind, beta, score_threshold, max_output, fmt, inverted, workers, /):
    cdef Inputs inputs = inputs_for(fmt, inverted, workers)
    cdef tuple criterion = read_criterion(inputs, kind, threshold, beta)
    if classes is None and score_threshold is None and max_output is None:
        keep = small_nms(boxes, scores, criterion[0], criterion[1], fmt)
        if keep is not None:
            return keep
    most = read_cap("max_output", max_output)
    cdef Candidates candidates = read_candidates(inputs, boxes, scores, classes, score_threshold)
    return inputs.output(candidates.suppress(criterion, most, None, inputs.workers)[0])


def nms_groups(record, boxes, scores, threshold, classes, kind, beta, score_threshold, fmt, inverted, workers, /):
    cdef Inputs inputs = inputs_for(fmt, inverted, workers)
    cdef tuple criterion = read_criterion(inputs, kind, threshold, beta)
    cdef Candidates candidates = read_candidates(inputs, boxes, scores, classes, score_threshold)
    keep, taken_by = candidates.suppress(criterion, NO_CAP, None, inputs.workers)
    cdef ndarray groups = new_integers(length(candidates.boxes), -1)
    cdef const int64_t* items = integers(candidates.order)
    cdef const int64_t* owners = integers(taken_by)
    for rank in range(length(taken_by)):
        integers(groups)[items[rank]] = items[owners[rank]]
    return inputs.record(record, (keep, groups))


def merge_boxes(record, boxes, scores, threshold, classes, kind, score_threshold, fmt, inverted, workers, /):
    cdef Inputs inputs = inputs_for(fmt, inverted, workers)
    if inputs.fmt is not XYXY:
        options.require_shape("merge_boxes", inputs.fmt, XYXY.shape)
    cdef tuple criterion = read_criterion(inputs, kind, threshold)
    cdef Candidates candidates = read_candidates(inputs, boxes, scores, classes, score_threshold)
    keep, taken_by = candidates.suppress(criterion, NO_CAP, None, inputs.workers)
    hulls = inputs.kernels.group_hulls(candidates.boxes, candidates.order, taken_by, length(keep))
    classes = new_zeros(length(keep), cnp.NPY_INT64) if candidates.classes is None else candidates.classes[keep]
    cdef ndarray best = candidates.scores[keep]
    if not (cnp.PyArray_ISFLOAT(best) and cnp.PyArray_ISNOTSWAPPED(best)):
        best = best.astype(best.dtype.newbyteorder("=") if cnp.PyArray_ISFLOAT(best) else "float64")
    if inputs.fmt is not XYXY:
        hulls = rowwise.in_call_format(inputs, hulls)
    return inputs.record(record, (hulls, best, classes, keep))
