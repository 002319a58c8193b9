"""What every kind of suppression starts from. Compiled, because NMS on a hundred boxes is all overhead."""

cimport cython
cimport numpy as cnp
from numpy cimport ndarray

from fastiou._columns cimport column, label_numbers, labels, ranking
from fastiou._inputs cimport Inputs, option

from fastiou import _columns, _options

cnp.import_array()

cdef dict KINDS = _options.KINDS
cdef object NO_CAP = 1 << 62


@cython.final
@cython.no_gc
cdef class Candidates:
    """Checked boxes, with `order` from best to worst. `ids` are dense class numbers in that order, or None."""

    cdef readonly object kernels, corners, scores, classes, order, ids, class_count
    cdef readonly object floor  # the score threshold, in the precision of the scores

    def __cinit__(self, kernels, corners, classes, order):
        self.kernels, self.corners, self.classes, self.order = kernels, corners, classes, order
        self.ids, self.class_count = None, 1
        if classes is not None:
            self.ids, self.class_count = kernels.dense_ids(label_numbers(classes).take(order))

    cpdef tuple suppress(self, tuple criterion, most=NO_CAP, algorithm=None):
        """The kept indices, and for each rank the rank of the box that took it."""
        kind, threshold, beta = criterion
        return self.kernels.suppress(
            kind, self.corners, self.order, self.ids, self.class_count, threshold, beta, most, algorithm
        )


cpdef Candidates read_candidates(Inputs inputs, boxes, scores, classes, score_threshold):
    cdef ndarray corners = inputs.corners(inputs.one_set(inputs.admit(boxes, "boxes"), "boxes"), "boxes")
    values, floor = column(inputs, scores, "scores", corners.shape[0], "boxes"), None
    if score_threshold is not None:
        floor = _columns.score_threshold("score_threshold", score_threshold, scores, values)
    if classes is not None:
        classes = labels(inputs, classes, "classes", corners.shape[0], "boxes")
    cdef Candidates found = Candidates.__new__(Candidates, inputs.kernels, corners, classes, ranking(values, floor))
    found.scores, found.floor = values, floor
    return found


cpdef tuple read_criterion(kind, threshold, beta=1.0):
    """(kind, threshold, beta), as the kernel takes them."""
    chosen = option("kind", kind, KINDS)
    if type(threshold) is not float or not 0 <= <double>threshold <= 1:
        threshold = _options.overlap_threshold("iou_threshold", threshold, chosen)
    if type(beta) is not float or <double>beta != 1:
        beta = _options.positive_number("beta", beta)
    if <double>beta == 1:
        return chosen, threshold, beta
    if chosen is not KINDS["diou"]:
        raise ValueError(f"beta applies only to kind='diou'; got kind={kind!r}")
    return KINDS["iou"], threshold, beta  # IoU finds the pairs that the power then decides


cpdef object read_cap(str name, cap):
    return NO_CAP if cap is None else _options.integer(name, cap)


def nms(boxes, scores, threshold, classes, kind, beta, score_threshold, max_output, fmt, inverted, /):
    cdef Inputs inputs = Inputs.__new__(Inputs)
    inputs.configure(fmt, inverted)
    criterion, most = read_criterion(kind, threshold, beta), read_cap("max_output", max_output)
    return inputs.output(read_candidates(inputs, boxes, scores, classes, score_threshold).suppress(criterion, most)[0])
