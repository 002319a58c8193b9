# Box losses and their gradients, in one pass.


cdef inline void gradient_loop(int code, Loss loss, bint reorder, const real* moving, const real* fixed,
                               Py_ssize_t count, sink values, sink gradients) noexcept nogil:
    """The measure, and its gradient by the `moving` corners. Every loss is symmetric, so either side may move."""
    for i in range(count):
        given, other = row_at(moving, i), ordered(row_at(fixed, i))
        corners = ordered(given)
        a = box_of(corners.a, corners.b, corners.c, corners.d, code == CIOU)
        b = box_of(other.a, other.b, other.c, other.d, code == CIOU)
        values[i] = measure(code, a, b)
        gradient = measure_gradient(measure_slopes(code, loss, a, b), a, b)
        reordered = before_ordering(gradient, given)
        put_row(gradients, i, Row(where(reorder, reordered.a, gradient.a), where(reorder, reordered.b, gradient.b),
                                  where(reorder, reordered.c, gradient.c), where(reorder, reordered.d, gradient.d)))


cdef void measure_gradients(Loss loss, bint reorder, const real* moving, const real* fixed, Py_ssize_t count,
                            real* values, real* gradients) noexcept nogil:
    if loss.code == IOU:
        gradient_loop(IOU, loss, reorder, moving, fixed, count, values, gradients)
    elif loss.code == GIOU:
        gradient_loop(GIOU, loss, reorder, moving, fixed, count, values, gradients)
    elif loss.code == DIOU:
        gradient_loop(DIOU, loss, reorder, moving, fixed, count, values, gradients)
    else:
        gradient_loop(CIOU, loss, reorder, moving, fixed, count, values, gradients)


cdef void measure_predictions(int code, const real* predicted, const real* targets, Py_ssize_t count,
                              real* values, real* scratch) noexcept nogil:
    """The values alone, for at most BAND rows."""
    cdef real* in_order = scratch + 12 * BAND
    cdef Columns a = columns_in(scratch, BAND), b = columns_in(scratch + 6 * BAND, BAND)
    for i in range(count):
        put_row(in_order, i, ordered(row_at(predicted, i)))
    unpack(in_order, count, count, code == CIOU, &a)
    unpack(targets, count, count, code == CIOU, &b)
    measure_block(code, &a, 0, PAIRED, &b, 0, count, values, 0)


cdef void finish_gradients(Format fmt, const real* factors, Py_ssize_t count, real* gradients) noexcept nogil:
    """Scale each row, and carry it into the caller's format. A factor of 0 wipes out even NaN."""
    for i in range(count):
        for corner in range(4):
            gradients[4 * i + corner] = where(factors[i] == 0, 0, gradients[4 * i + corner] * factors[i])
    if not is_xyxy(fmt):
        for i in range(count):
            put_row(gradients, i, gradient_in_format(fmt, row_at(gradients, i)))


cdef inline double sum_of(const real* values, Py_ssize_t count) noexcept nogil:
    cdef double[LANES] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    for step in range(count // LANES):
        for lane in range(LANES):
            sums[lane] += values[step * LANES + lane]
    for i in range(count - count % LANES, count):
        sums[0] += values[i]
    for lane in range(1, LANES):
        sums[0] += sums[lane]
    return sums[0]


def box_losses(loss, fmt, ndarray predicted, ndarray targets, ndarray weights, scale_of_sum, bint wants_predicted,
               bint wants_targets, /):
    """For corners, return the weighted losses and the gradients that are wanted, or None for those that are not.

    With `scale_of_sum`, the loss is the rows' sum times that. The first gradient is in `fmt`, the second by corners.
    """
    cdef real scale = 1 if scale_of_sum is None else scale_of_sum
    cdef ndarray by_predicted = new_like(predicted) if wants_predicted else None
    cdef ndarray by_targets = new_like(targets) if wants_targets else None
    cdef Loss chosen = Loss(loss.code, loss.logarithmic, loss.through_alpha, loss.unit_diagonal)
    cdef Format form = format_of(fmt)
    cdef ndarray result = cnp.PyArray_EMPTY(predicted.ndim - 1, predicted.shape, REAL, 0)
    cdef const real* all_predicted = reals(predicted)
    cdef const real* all_targets = reals(targets)
    cdef const real* all_weights = reals(weights)
    cdef real* losses = reals(result)
    cdef real* predicted_gradients = reals(by_predicted)
    cdef real* target_gradients = reals(by_targets)
    cdef bytes memory = new_scratch()
    cdef real* scratch = scratch_in(memory)
    cdef real values[BAND]
    cdef real factors[BAND]
    cdef Py_ssize_t count = row_count(predicted), first, size
    with nogil:
        for band in range(steps_of(count, BAND)):
            first = band * BAND
            size = min(BAND, count - first)
            a, b = all_predicted + 4 * first, all_targets + 4 * first
            if predicted_gradients != NULL:
                measure_gradients(chosen, True, a, b, size, values, predicted_gradients + 4 * first)
            if target_gradients != NULL:
                measure_gradients(chosen, False, b, a, size, values, target_gradients + 4 * first)
            if predicted_gradients == NULL and target_gradients == NULL:
                measure_predictions(chosen.code, a, b, size, values, scratch)
            if any_out_of_range(a, size, LIMIT):
                for i in range(size):
                    values[i] += taint(row_at(a, i))
            for i in range(size):
                losses[first + i] = loss_of(values[i], chosen.logarithmic)
                factors[i] = scale * loss_slope(values[i], chosen.logarithmic) + (values[i] - values[i])
            if all_weights != NULL:
                for i in range(size):
                    weight = all_weights[first + i]
                    losses[first + i] = where(weight == 0, 0, weight * losses[first + i])
                    factors[i] = where(weight == 0, 0, weight * factors[i])
            if predicted_gradients != NULL:
                finish_gradients(form, factors, size, predicted_gradients + 4 * first)
            if target_gradients != NULL:
                finish_gradients(Format(False, False, False, False), factors, size, target_gradients + 4 * first)
    if scale_of_sum is None:
        return result, by_predicted, by_targets
    cdef ndarray total = cnp.PyArray_EMPTY(0, NULL, REAL, 0)
    reals(total)[0] = <real>(sum_of(losses, count) * <double>scale_of_sum)
    return total, by_predicted, by_targets


def smooth_l1_losses(ndarray predicted, ndarray targets, real sigma_squared, /):
    cdef ndarray result = new_like(predicted)
    cdef const real* a = reals(predicted)
    cdef const real* b = reals(targets)
    cdef real* losses = reals(result)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(result)
    with nogil:
        for i in range(count):
            losses[i] = smooth_l1(a[i] - b[i], sigma_squared)
    return result
