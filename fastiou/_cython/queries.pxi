# DETR's matching cost.


cdef inline void add_box_costs(Columns queries, Py_ssize_t count, Box gt, const real* overlaps, real x_weight,
                               real y_weight, real giou_weight, sink costs) noexcept nogil:
    cdef Row target = centred(gt)
    for i in range(count):
        query = centred(column_box(&queries, i, False))
        costs[i] += (x_weight * (abs(query.a - target.a) + abs(query.c - target.c))
                     + y_weight * (abs(query.b - target.b) + abs(query.d - target.d)) - giou_weight * overlaps[i])


def add_query_costs(ndarray costs, ndarray queries, ndarray gt_boxes, real x_weight, real y_weight,
                    real giou_weight, /):
    """Add the L1 distance of (cx, cy, w, h) and -GIoU to class costs of shape (gts, queries)."""
    cdef bytes memory = new_scratch()
    cdef Columns tile = columns_in(scratch_in(memory), PITCH)
    cdef real* overlaps = scratch_in(memory) + 6 * PITCH
    cdef const real* corners = reals(queries)
    cdef const real* gts = reals(gt_boxes)
    cdef real* out = reals(costs)
    cdef Py_ssize_t count = length(queries), gt_count = length(gt_boxes), first, size
    with nogil:
        for tile_number in range(steps_of(count, TILE)):
            first = tile_number * TILE
            size = min(TILE, count - first)
            unpack(corners + 4 * first, size, size, False, &tile)
            for index in range(gt_count):
                gt = box_at(gts, index, False)
                measure_row(GIOU, &gt, &tile, 0, size, overlaps)
                add_box_costs(tile, size, gt, overlaps, x_weight, y_weight, giou_weight, out + index * count + first)
