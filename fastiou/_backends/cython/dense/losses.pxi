# Box losses and their gradients, a band at a time.
# Needs: columns, seam, checks.

# The predictions or the targets.
ctypedef struct Side:
    Rows given  # in the caller's format
    real* gradients  # NULL if they are not wanted

ctypedef struct Losses:
    Measure measure
    bint logarithmic
    GradientLoop with_slopes
    RowLoop put_in_order
    RowLoop pullback  # from slopes by a kernel row to those by a given one
    Side sides[2]
    Rows targets  # as kernel rows
    real* weights
    real scale
    Py_ssize_t count
    real* out


cdef inline void fill_losses(bint logarithmic, const real* values, const real* weights, real scale, Py_ssize_t count,
                             output losses, output factors) noexcept nogil:
    """The weighted losses, and their derivatives by the values. A weight of 0 wipes out even NaN."""
    if logarithmic:
        for i in range(count):
            losses[i], factors[i] = log_loss(values[i]), scale * log_loss_slope(values[i]) + (values[i] - values[i])
    else:
        for i in range(count):
            losses[i], factors[i] = plain_loss(values[i]), scale * plain_loss_slope(values[i]) + (values[i] - values[i])
    for i in range(count if weights != NULL else 0):
        losses[i] = where(weights[i] == 0, 0, weights[i] * losses[i])
        factors[i] = where(weights[i] == 0, 0, weights[i] * factors[i])


cdef inline void taint_values(Rows predictions, Py_ssize_t count, real* values) noexcept nogil:
    """A prediction that is not finite gives NaN: mixed-precision scalers must see an overflow in the loss."""
    if any_beyond(predictions.data, count * predictions.width, 1 / SMALLEST):
        for i in range(count * predictions.width):
            values[i // predictions.width] += predictions.data[i] - predictions.data[i]


cdef inline double sum_of(const real* values, Py_ssize_t count) noexcept nogil:
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    for step in range(count // 8):
        for lane in range(8):
            sums[lane] += values[step * 8 + lane]
    for i in range(count - count % 8, count):
        sums[0] += values[i]
    for lane in range(1, 8):
        sums[0] += sums[lane]
    return sums[0]


cdef void fill_loss_bands(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const Losses* job = <const Losses*>untyped_job
    cdef const Measure* measure = &job.measure
    cdef Columns[2] boxes = [band_in(member), Columns(tile_in(member, job.targets.width).data, BAND)]
    cdef real* values = column_of(boxes[1], field_count(job.targets.width))
    cdef real* factors = values + BAND  # `pullback` reads these, and then the slopes
    cdef Rows ordered = Rows(factors + (1 + job.targets.width) * BAND, job.targets.width)
    cdef bint values_only = job.sides[0].gradients == NULL and job.sides[1].gradients == NULL
    cdef bint with_aspect = values_only and measure.reads_aspect  # a gradient loop computes its own from the corners
    cdef Py_ssize_t first, size
    for band in range(start, stop):
        first = band * BAND
        size = min(BAND, job.count - first)
        job.put_in_order(rows_from(job.sides[0].given, first).data, NULL, NULL, size, <real*>ordered.data)
        unpack(ordered, size, padded_to(size, CHUNK), with_aspect, boxes[0])
        unpack(rows_from(job.targets, first), size, padded_to(size, CHUNK), with_aspect, boxes[1])
        # The measure is symmetric, so either side may move. The predictions come last, and their losses stay.
        for moving in range(1, -1, -1):
            side = job.sides[moving]
            if values_only and moving == 0:
                measure_pairs(measure, boxes[0], boxes[1], size, values)
            elif side.gradients == NULL:
                continue
            else:
                for chunk in range(steps_of(size, CHUNK)):
                    job.with_slopes(columns_from(boxes[moving], chunk * CHUNK),
                                    columns_from(boxes[1 - moving], chunk * CHUNK), measure.constant,
                                    factors + chunk * CHUNK, <real*>member.scratch)
                memcpy(values, factors, size * sizeof(real))
            taint_values(ordered, size, values)
            fill_losses(job.logarithmic, values, NULL if job.weights == NULL else job.weights + first, job.scale, size,
                        job.out + first, factors)
            if not values_only:
                job.pullback(rows_from(side.given, first).data, factors, NULL, size,
                             side.gradients + first * side.given.width)


def box_losses(*, Kind kind, Loop gradient, bint logarithmic, ndarray pred, Reader reader, ndarray targets,
               ndarray given_targets, ndarray weights, scale_of_sum, bint by_pred, workers):
    cdef ndarray result = new_rows(pred, 0), pred_gradients = new_rows(pred, row_width(pred)) if by_pred else None
    cdef ndarray target_gradients = None if given_targets is None else new_rows(pred, row_width(given_targets))
    cdef Losses job
    job.measure, job.logarithmic = measure_of(kind, False), logarithmic
    job.with_slopes = <GradientLoop>gradient.function
    job.put_in_order, job.pullback = <RowLoop>reader.ordering.function, <RowLoop>reader.pullback.function
    job.sides[0] = Side(rows_of(pred), reals(pred_gradients))
    job.sides[1] = Side(rows_of(targets if given_targets is None else given_targets), reals(target_gradients))
    job.targets, job.weights, job.count, job.out = rows_of(targets), reals(weights), row_count(pred), reals(result)
    job.scale = 1 if scale_of_sum is None else scale_of_sum
    cdef double work = job.count * (2 * reader.ordering.cost + (5 if by_pred else 1) * kind.cost) * (sizeof(real) // 4)
    share(fill_loss_bands, &job, steps_of(job.count, BAND), thread_count(workers, work),
          scratch_size(job.targets.width))
    if scale_of_sum is None:
        return result, pred_gradients, target_gradients
    cdef ndarray total = cnp.PyArray_EMPTY(0, NULL, REAL, 0)
    reals(total)[0] = <real>(sum_of(job.out, job.count) * <double>scale_of_sum)
    return total, pred_gradients, target_gradients
