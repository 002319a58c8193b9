# One row in, one row out: the driver of the generated loops for formats, areas, clipping and coders.
# Needs: columns.

cdef enum:
    MOST_SETTINGS = 24


def map_rows(Loop loop, ndarray rows, ndarray references=None, settings=(), ndarray out=None):
    cdef RowLoop function = <RowLoop>loop.function
    cdef real numbers[MOST_SETTINGS]
    for place, value in enumerate(settings[:MOST_SETTINGS]):
        numbers[<Py_ssize_t>place] = value
    if out is None:
        out = new_rows(rows, loop.result_width)
    cdef Py_ssize_t result_width = max(loop.result_width, 1), count = cnp.PyArray_SIZE(out) // result_width
    cdef Py_ssize_t period = row_count(rows), reference_period = count if references is None else row_count(references)
    cdef Py_ssize_t done = 0, row = 0, reference = 0, size
    cdef const real* row_data = reals(rows)
    cdef const real* reference_data = row_data if references is None else reals(references)
    cdef real* results = reals(out)
    with nogil:
        while done < count:
            size = min(period - row, reference_period - reference)
            function(row_data + row * loop.width, reference_data + reference * loop.reference_width, numbers, size,
                     results + done * result_width)
            done, row, reference = done + size, row + size, reference + size
            row, reference = 0 if row == period else row, 0 if reference == reference_period else reference
    return out
