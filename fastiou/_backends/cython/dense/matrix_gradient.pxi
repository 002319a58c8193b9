# The gradient of a weighted sum of a matrix by the boxes of its rows. The rows are the vector lanes.
# Needs: columns.

ctypedef struct MatrixGradient:
    GradientLoop with_slopes
    RowLoop pullback
    real constant
    Rows given, rows, columns  # the rows as the caller gave them, and both sides as kernel rows
    Py_ssize_t height, width
    const char* weights
    Py_ssize_t row_step, column_step
    real* out


cdef inline bint gather_weights(const char* data, Py_ssize_t step, Py_ssize_t count, output out) noexcept nogil:
    """False if all are 0, as most are after a maximum or a selection."""
    cdef wide_flag found = 0
    copy_strided(data, step, count, out, 1)
    for lane in range(CHUNK):
        found |= out[lane] != 0
    return found != 0


cdef void sum_slopes(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const MatrixGradient* job = <const MatrixGradient*>untyped_job
    cdef Py_ssize_t numbers = job.rows.width, first, size
    cdef Columns lanes = band_in(member), repeated = columns_from(lanes, CHUNK)
    cdef Columns slopes = Columns(tile_in(member, numbers).data, BAND)  # after a column of values, or of factors
    cdef double* totals = <double*>column_of(slopes, 1 + numbers)
    cdef real weights[CHUNK]
    for chunk in range(start, stop):
        first = chunk * CHUNK
        size = min(CHUNK, job.height - first)
        unpack(rows_from(job.rows, first), size, CHUNK, False, lanes)
        memset(totals, 0, numbers * CHUNK * sizeof(double))
        memset(weights, 0, sizeof(weights))
        for j in range(job.width):
            if must_stop(member, 8 * CHUNK):
                return
            given_weights = job.weights + first * job.row_step + j * job.column_step
            if not gather_weights(given_weights, job.row_step, size, weights):
                continue
            for field in range(numbers):
                number, column = job.columns.data[j * numbers + field], column_of(repeated, field)
                for lane in range(CHUNK):
                    column[lane] = number
            job.with_slopes(lanes, repeated, job.constant, slopes.data, <real*>member.scratch)
            for field in range(numbers):
                column = column_of(slopes, 1 + field)
                for lane in range(CHUNK):
                    totals[field * CHUNK + lane] += where(weights[lane] == 0, 0, weights[lane] * column[lane])
        for lane in range(CHUNK):
            slopes.data[lane] = 1
            for field in range(numbers):
                column_of(slopes, 1 + field)[lane] = <real>totals[field * CHUNK + lane]
        job.pullback(rows_from(job.given, first).data, slopes.data, NULL, size, job.out + first * job.given.width)


def matrix_gradient(*, Kind kind, Loop gradient, Reader reader, ndarray given, ndarray rows, ndarray columns,
                    ndarray weights, workers):
    if cnp.PyArray_TYPE(weights) != REAL or (<object>weights).shape != (length(rows), length(columns)):
        raise ValueError("the boxes changed their shape or dtype between the forward and the backward pass")
    cdef ndarray result = new_rows(given, row_width(given))
    cdef MatrixGradient job = MatrixGradient(
        <GradientLoop>gradient.function, <RowLoop>reader.pullback.function, <real>kind.constant, rows_of(given),
        rows_of(rows), rows_of(columns), length(rows), length(columns), cnp.PyArray_BYTES(weights), weights.strides[0],
        weights.strides[1], reals(result)
    )
    cdef int threads = thread_count(workers, <double>job.height * job.width * (10 + 4 * kind.cost))
    share(sum_slopes, &job, steps_of(job.height, CHUNK), threads, scratch_size(job.rows.width))
    return result
