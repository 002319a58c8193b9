# DETR's matching cost.
# Needs: columns, hulls, seam.


cdef inline void add_box_costs(Columns queries, Py_ssize_t count, Hull gt, const real* overlaps, real x_weight,
                               real y_weight, real giou_weight, output costs) noexcept nogil:
    for i in range(count):
        query = hull_at(queries, i)
        across = absolute(centre_x(query) - centre_x(gt)) + absolute((query.x2 - query.x1) - (gt.x2 - gt.x1))
        down = absolute(centre_y(query) - centre_y(gt)) + absolute((query.y2 - query.y1) - (gt.y2 - gt.y1))
        costs[i] += x_weight * across + y_weight * down - giou_weight * overlaps[i]


def add_query_costs(*, Kind giou, ndarray costs, ndarray queries, ndarray gts, real x_weight, real y_weight,
                    real giou_weight):
    cdef Measure measure = measure_of(giou, False)
    cdef bytes memory = new_memory(scratch_size(CORNERS))
    cdef real* overlaps = <real*>start_of(memory)
    cdef Columns tile = Columns(overlaps + TILE, PITCH)
    cdef Rows query_rows = rows_of(queries), gt_rows = rows_of(gts)
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef real* out = reals(costs)
    cdef Py_ssize_t count = length(queries), gt_count = length(gts), first, size
    with nogil:
        for tile_number in range(steps_of(count, TILE)):
            first = tile_number * TILE
            size = min(TILE, count - first)
            unpack(rows_from(query_rows, first), size, size, False, tile)
            for index in range(gt_count):
                gt = one_box(gt_rows, index, False, box_storage)
                measure_row(&measure, gt, tile, size, overlaps)
                add_box_costs(tile, size, hull_at(gt, 0), overlaps, x_weight, y_weight, giou_weight,
                              out + index * count + first)
