# The kernels that are built for each instruction set and float width. `interface.py` describes what Python may call.
# setup.py puts these first: `float32` or `float64`, `arithmetic`, `loop_types`, and the generated loops.
#
# Kernels trust the shapes and dtypes of their arguments: boxes are C-contiguous kernel rows of type `real`, and
# indices are int64. They do not trust the values of boxes, which another thread may change.
# Each file names the ones that it needs, besides those four.

include "core/columns.pxi"
include "core/hulls.pxi"
include "core/seam.pxi"
include "core/criterion.pxi"

include "dense/checks.pxi"
include "dense/reading.pxi"
include "dense/rowwise.pxi"
include "dense/matrix.pxi"
include "dense/paired.pxi"
include "dense/losses.pxi"
include "dense/matrix_gradient.pxi"

include "search/order.pxi"
include "search/index.pxi"
include "search/search.pxi"
include "search/peaks.pxi"
include "search/best.pxi"
include "search/pairs.pxi"
include "search/edges.pxi"
include "search/shortlist.pxi"
include "search/nearest.pxi"

include "suppression/scan.pxi"
include "suppression/sweep.pxi"
include "suppression/nms.pxi"
include "suppression/soft_nms.pxi"
include "suppression/fusion.pxi"
include "suppression/heads.pxi"

include "assignment/labels.pxi"
include "assignment/thresholds.pxi"
include "assignment/atss.pxi"
include "assignment/predictions.pxi"
include "assignment/simota.pxi"
include "assignment/task_aligned.pxi"
include "assignment/queries.pxi"
include "assignment/evaluation.pxi"
include "assignment/coverage.pxi"

include "small_calls.pxi"
