# What the assigners that read predictions share.

cdef enum:
    CONTESTED = -3  # in place of a gt index, until the clash is settled


cdef inline void claim(int64_t* gt_index, int64_t point, int64_t gt) noexcept nogil:
    gt_index[point] = gt if gt_index[point] == BACKGROUND else CONTESTED


cdef class Scene:
    """One image: points, a predicted box and class probabilities for each, and gts that all have area."""

    cdef tuple arrays
    cdef Search points
    cdef const real* predicted
    cdef const uint8_t* usable
    cdef const char* scores  # of either float width, with any strides
    cdef Py_ssize_t point_step, class_step, classes, point_count, gt_count
    cdef bint wide_scores
    cdef const real* gts
    cdef const int64_t* labels
    cdef int64_t* gt_index
    cdef readonly ndarray result

    def __init__(self, Index points, ndarray predicted, ndarray scores, ndarray usable, ndarray gts,
                 ndarray labels):
        self.arrays = (predicted, scores, usable, gts, labels)
        self.points, self.predicted, self.usable = Search(points), reals(predicted), flags(usable)
        self.scores, self.wide_scores = cnp.PyArray_BYTES(scores), cnp.PyArray_ITEMSIZE(scores) == 8
        self.point_step, self.class_step, self.classes = scores.strides[0], scores.strides[1], scores.shape[1]
        self.point_count, self.gt_count = points.tree.count, length(gts)
        self.gts, self.labels = reals(gts), integers(labels)
        self.result = new_integers(points.tree.count, BACKGROUND)
        self.gt_index = integers(self.result)

    @cython.final
    cdef inline double score(self, int64_t point, int64_t label) noexcept nogil:
        cdef const char* place = self.scores + point * self.point_step + label * self.class_step
        return (<const double*>place)[0] if self.wide_scores else (<const float*>place)[0]

    @cython.final
    cdef inline bint holds(self, Row box, int64_t point, real margin) noexcept nogil:
        return inside(box, self.points.tree.boxes.x1[point], self.points.tree.boxes.y1[point], margin)
