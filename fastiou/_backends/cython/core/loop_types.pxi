# The forms of the loops that `codegen` writes from the formulas.

# Boxes by field: field f of box i is data[f * pitch + i].
ctypedef struct Columns:
    real* data
    Py_ssize_t pitch

# out[i * pitch + j] for row i and column j. The rows are written in order.
ctypedef void (*BlockLoop)(Columns rows, Py_ssize_t height, Columns columns, Py_ssize_t width, real constant,
                           output out, Py_ssize_t pitch) noexcept nogil
# Box i against box i, for CHUNK boxes.
ctypedef void (*LaneLoop)(Columns a, Columns b, real constant, output out) noexcept nogil
# The same, and then the slope by each number of `a`, in columns BAND apart. It needs SPARE numbers of scratch memory.
ctypedef void (*GradientLoop)(Columns a, Columns b, real constant, output out, output spare) noexcept nogil
# One row in and one out, each with its reference if the loop has one.
ctypedef void (*RowLoop)(const real* rows, const real* references, const real* settings, Py_ssize_t count,
                         output out) noexcept nogil

ctypedef struct MeasureLoops:
    LaneLoop lanes
    BlockLoop block, mirrored_block  # NULL for a shape so costly that its pairs are gathered into lanes
    int fields
    uint32_t fields_read  # one bit each
