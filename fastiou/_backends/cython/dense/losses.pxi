# Box losses and their gradients, a band at a time.
# Needs: columns, seam, reading.

# The predictions or the targets.
ctypedef struct Side:
    Rows given  # in the caller's format
    real* gradients  # NULL if they are not wanted
    Columns boxes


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


def box_losses(*, Kind kind, Loop gradient, bint logarithmic, ndarray pred, Reader reader, ndarray targets,
               ndarray given_targets, ndarray weights, scale_of_sum, bint by_pred):
    cdef Measure measure = measure_of(kind, False)
    cdef real scale = 1 if scale_of_sum is None else scale_of_sum
    cdef ndarray result = new_rows(pred, 0), pred_gradients = new_rows(pred, row_width(pred)) if by_pred else None
    cdef ndarray target_gradients = None if given_targets is None else new_rows(pred, row_width(given_targets))
    cdef Rows target_rows = rows_of(targets)
    cdef Py_ssize_t count = row_count(pred), fields = field_count(target_rows.width), first, size
    cdef bytes memory = new_memory(scratch_size(target_rows.width))
    cdef real* scratch = <real*>start_of(memory)
    cdef Rows given = rows_of(targets if given_targets is None else given_targets)
    cdef Side[2] sides = [
        Side(rows_of(pred), reals(pred_gradients), Columns(scratch, BAND)),
        Side(given, reals(target_gradients), Columns(scratch + fields * BAND, BAND)),
    ]
    cdef Rows ordered = Rows(scratch + 2 * fields * BAND, target_rows.width)
    cdef real* values = scratch + 3 * fields * BAND
    cdef real* factors = values + BAND  # `pullback` reads these, and then the slopes
    cdef RowLoop put_in_order = <RowLoop>reader.ordering.function
    cdef RowLoop pullback = <RowLoop>reader.pullback.function  # from slopes by a kernel row to those by a given one
    cdef LaneLoop with_slopes = <LaneLoop>gradient.function
    cdef real* all_weights = reals(weights)
    cdef real* losses = reals(result)
    cdef bint values_only = not by_pred and given_targets is None
    with nogil:
        for band in range(steps_of(count, BAND)):
            first = band * BAND
            size = min(BAND, count - first)
            put_in_order(rows_from(sides[0].given, first).data, NULL, NULL, size, <real*>ordered.data)
            # A gradient loop needs the aspect as a function of the corners, so it computes its own.
            unpack(ordered, size, padded_to(size, CHUNK), values_only and measure.reads_aspect, sides[0].boxes)
            unpack(rows_from(target_rows, first), size, padded_to(size, CHUNK), values_only and measure.reads_aspect,
                   sides[1].boxes)
            # The measure is symmetric, so either side may move. The predictions come last, and their losses stay.
            for moving in range(1, -1, -1):
                if values_only and moving == 0:
                    measure_pairs(&measure, sides[0].boxes, sides[1].boxes, size, values)
                elif sides[moving].gradients == NULL:
                    continue
                else:
                    for chunk in range(steps_of(size, CHUNK)):
                        with_slopes(columns_from(sides[moving].boxes, chunk * CHUNK),
                                    columns_from(sides[1 - moving].boxes, chunk * CHUNK), measure.constant,
                                    factors + chunk * CHUNK)
                    memcpy(values, factors, size * sizeof(real))
                taint_values(ordered, size, values)
                fill_losses(logarithmic, values, NULL if all_weights == NULL else all_weights + first, scale, size,
                            losses + first, factors)
                if not values_only:
                    pullback(rows_from(sides[moving].given, first).data, factors, NULL, size,
                             sides[moving].gradients + first * sides[moving].given.width)
    if scale_of_sum is None:
        return result, pred_gradients, target_gradients
    cdef ndarray total = cnp.PyArray_EMPTY(0, NULL, REAL, 0)
    reals(total)[0] = <real>(sum_of(losses, count) * <double>scale_of_sum)
    return total, pred_gradients, target_gradients
