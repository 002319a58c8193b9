# The best partner of each box, without the matrix.

cdef enum:
    GROUP = 4  # rows folded into the running best at once, which saves loads and stores

# Anchor matching also needs the other direction: each gt's best value, and which blocks reach it.
ctypedef struct Peaks:
    real* value
    int64_t* first_block
    int64_t* last_block
    const uint8_t* usable  # by the caller's index, or NULL


cdef inline void hide_unusable(Index boxes, Py_ssize_t block, const uint8_t* usable, real* row) noexcept nogil:
    if usable != NULL:
        for lane in range(boxes.block_width(block)):
            if not usable[boxes.item(min(block * BLOCK + lane, boxes.count - 1))]:
                row[lane] = -INFINITY


cdef inline void note_peak(Index boxes, Py_ssize_t block, Peaks* peaks, int64_t other,
                           const real* values) noexcept nogil:
    cdef Py_ssize_t width = boxes.block_width(block)
    cdef real peak = peaks.value[other]
    cdef real row[BLOCK]
    cdef wide_flag reached = 0
    for lane in range(width):
        reached |= -<wide_flag>(values[lane] >= peak)
    if not reached:
        return
    for lane in range(BLOCK):
        row[lane] = -INFINITY
    memcpy(row, values, width * sizeof(real))
    hide_unusable(boxes, block, peaks.usable, row)
    # A maximum by halving: compilers do not vectorise the plain loop without fast-math.
    for lane in range(64):
        row[lane] = larger(row[lane], row[lane + 64])
    for lane in range(16):
        row[lane] = larger(larger(row[lane], row[lane + 16]), larger(row[lane + 32], row[lane + 48]))
    for lane in range(1, 16):
        row[0] = larger(row[0], row[lane])
    if row[0] > peak or (row[0] == peak and peaks.first_block[other] < 0):
        peaks.value[other], peaks.first_block[other] = row[0], block
    if row[0] >= peak:
        peaks.last_block[other] = block


cdef int best_in_blocks(Kind kind, Index boxes, Search search, Py_ssize_t start, Py_ssize_t stop,
                        int64_t* partners, real* values, Peaks* peaks) except -1 nogil:
    """Each box of a block is a vector lane. The searched boxes must be in the caller's order, for ties."""
    cdef real rows[GROUP * BLOCK]
    cdef real best[BLOCK]
    cdef wide_flag which[BLOCK]
    cdef wide_flag ids[GROUP]
    cdef bint local = kind.lowest == 0  # a box that misses the hull scores 0, which never improves on the start
    cdef Py_ssize_t block, first, width, candidates = search.index.count, other = 0
    cdef real value
    cdef wide_flag partner
    for block in range(start, stop):
        first, width = block * BLOCK, boxes.block_width(block)
        for lane in range(BLOCK):
            best[lane], which[lane] = 0 if local else -INFINITY, 0
        if local:
            candidates = search.touching(hull_of(&boxes.hulls[1], block, 1))
        for group_number in range(steps_of(candidates, GROUP)):
            group = group_number * GROUP
            for member in range(GROUP):
                row = &rows[member * BLOCK]
                if group + member < candidates:
                    other = search.found[group + member] if local else group + member
                    measure_block(kind.mirror, &search.index.boxes, other, 1, &boxes.boxes, first, width, row, 0)
                    if peaks != NULL:
                        note_peak(boxes, block, peaks, other, row)
                else:
                    memcpy(row, rows, BLOCK * sizeof(real))
                ids[member] = <wide_flag>other
            for lane in range(width):
                value, partner = best[lane], which[lane]
                for member in range(GROUP):
                    partner = ids[member] if rows[member * BLOCK + lane] > value else partner
                    value = larger(value, rows[member * BLOCK + lane])
                best[lane], which[lane] = value, partner
        width = min(BLOCK, boxes.count - first)
        if boxes.items == NULL:
            for lane in range(width):
                partners[first + lane], values[first + lane] = which[lane], best[lane]
        else:
            for lane in range(width):
                partners[boxes.items[first + lane]], values[boxes.items[first + lane]] = which[lane], best[lane]
        pulse(&search.steps, BLOCK * (1 + candidates))
    return 0


def best_by_blocks(kind, Index boxes, Index others, ndarray partners, ndarray values, Py_ssize_t start,
                   Py_ssize_t stop, /):
    cdef Kind chosen = kind_of(kind)
    cdef Search search = Search.__new__(Search, others)
    cdef int64_t* partner_of = integers(partners)
    cdef real* value_of = reals(values)
    with nogil:
        best_in_blocks(chosen, boxes, search, start, stop, partner_of, value_of, NULL)


def best_by_rows(kind, ndarray boxes, ndarray others, ndarray partners, ndarray values, Py_ssize_t start,
                 Py_ssize_t stop, /):
    """For a few boxes against many: the vectors run along `others`, which needs no index."""
    cdef Kind chosen = kind_of(kind)
    cdef real storage[6 * PITCH]
    cdef real row[BLOCK]
    cdef Columns tile = columns_in(storage, PITCH)
    cdef const real* corners = reals(boxes)
    cdef const real* other_corners = reals(others)
    cdef int64_t* partner_of = integers(partners)
    cdef real* best = reals(values)
    cdef Py_ssize_t count = length(others), left, size, first, width
    cdef int64_t steps = 0
    with nogil:
        for i in range(start, stop):
            best[i] = -INFINITY
        for tile_number in range(steps_of(count, TILE)):
            left = tile_number * TILE
            size = min(TILE, count - left)
            unpack(other_corners + 4 * left, size, size, chosen.angled, &tile)
            for i in range(start, stop):
                box = box_at(corners, i, chosen.angled)
                for block in range(steps_of(size, BLOCK)):
                    first = block * BLOCK
                    width = min(BLOCK, size - first)
                    measure_row(chosen.code, &box, &tile, first, width, row)
                    if any_above(row, width, best[i]):
                        for lane in range(width):
                            if row[lane] > best[i]:
                                best[i], partner_of[i] = row[lane], left + first + lane
            pulse(&steps, size * (stop - start))
