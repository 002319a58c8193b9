# What the assigners that read predictions share.
# Needs: columns, hulls, index, search, labels.


cdef class Scene:
    """One image: points, a predicted box and class probabilities for each, and gts that all have area."""

    cdef tuple arrays
    cdef Kind kind
    cdef Search points
    cdef Rows predicted, gts
    cdef const uint8_t* usable
    cdef const char* scores  # of either float width, with any strides
    cdef Py_ssize_t point_step, class_step, classes, point_count, gt_count
    cdef bint wide_scores
    cdef const int64_t* labels
    cdef int64_t* gt_index
    cdef readonly ndarray result

    def __init__(self, *, Kind kind, Index points, ndarray predicted, ndarray scores, ndarray usable, ndarray gts,
                 ndarray labels):
        self.arrays, self.kind = (predicted, scores, usable, gts, labels), kind
        self.points, self.predicted, self.usable = Search(points), rows_of(predicted), flags(usable)
        self.scores, self.wide_scores = cnp.PyArray_BYTES(scores), cnp.PyArray_ITEMSIZE(scores) == 8
        self.point_step, self.class_step, self.classes = scores.strides[0], scores.strides[1], scores.shape[1]
        self.point_count, self.gt_count = points.tree.count, length(gts)
        self.gts, self.labels = rows_of(gts), integers(labels)
        self.result = new_integers(points.tree.count, BACKGROUND)
        self.gt_index = integers(self.result)

    @cython.final
    cdef inline double score(self, int64_t point, int64_t label) noexcept nogil:
        cdef const char* place = self.scores + point * self.point_step + label * self.class_step
        return (<const double*>place)[0] if self.wide_scores else (<const float*>place)[0]

    @cython.final
    cdef inline bint holds(self, Hull box, int64_t point, real margin) noexcept nogil:
        return inside(box, column_of(self.points.tree.boxes, X1)[point], column_of(self.points.tree.boxes, Y1)[point],
                      margin)
