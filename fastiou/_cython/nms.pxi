# Greedy suppression. Boxes arrive best first, and a box's rank is its place in that order.
# Both algorithms apply the same test to the same values, so the choice between them never shows.

cdef enum:
    UNDECIDED = -1
    # Scanning costs kept × remaining pairs, and the index about this many for each box.
    # `bench/test_tuning.py` times both around the switch.
    INDEX_COST = 200

ctypedef struct Rule:
    Kind kind
    real threshold
    real beta  # other than 1 only for DIoU, and then `kind` is IoU, which bounds the criterion from above


cdef inline bint confirmed(const Rule* rule, Box box, const Columns* others, Py_ssize_t other) noexcept nogil:
    return rule.beta == 1 or tempered_diou(box, column_box(others, other, False), rule.beta) > rule.threshold


ctypedef struct Candidates:  # up to BAND consecutive ranks
    Columns boxes
    Py_ssize_t padded
    wide_flag classes[BAND]
    wide_flag owners[BAND]


cdef inline void strike(const Rule* rule, Box box, wide_flag label, wide_flag rank, Candidates* band,
                        Py_ssize_t first) noexcept nogil:
    """Let a kept box take the undecided candidates that it overlaps, from lane `first` on."""
    cdef real row[BAND]
    cdef real bound = rule.threshold
    cdef wide_flag owner
    measure_row(rule.kind.mirror, &box, &band.boxes, first, band.padded - first, &row[first])
    if rule.beta != 1:
        for lane in range(first, band.padded):
            if row[lane] > bound and not confirmed(rule, box, &band.boxes, lane):
                row[lane] = bound
    for lane in range(first, band.padded):
        owner = band.owners[lane]
        band.owners[lane] = rank if (row[lane] > bound) & (band.classes[lane] == label) & (owner < 0) else owner


cdef Py_ssize_t scan_bands(const Rule* rule, const real* corners, const int64_t* order, Py_ssize_t count,
                           const int64_t* classes, Py_ssize_t most, bint may_give_up, int64_t* kept,
                           int64_t* owners, real* scratch) except -2 nogil:
    """Settle a band at a time: the boxes kept so far strike it, and then its own survivors do, in turn.

    Lists the kept ranks and returns their number, or -1 if it gave up in favour of the index.
    """
    cdef real* gathered = scratch + 6 * BAND
    cdef Candidates band
    cdef Py_ssize_t total = 0, first = 0, size, rank
    cdef int64_t steps = 0
    band.boxes = columns_in(scratch, BAND)
    while first < count and total < most:
        size = min(BAND, count - first)
        band.padded = steps_of(size, LANES) * LANES
        for lane in range(size):
            put_row(gathered, lane, row_at(corners, order[first + lane]))
        unpack(gathered, size, band.padded, rule.kind.angled, &band.boxes)
        for lane in range(band.padded):
            band.owners[lane], band.classes[lane] = UNDECIDED, 0
        for lane in range(size if classes != NULL else 0):
            band.classes[lane] = <wide_flag>classes[first + lane]
        for place in range(total):
            rank = kept[place]
            strike(rule, box_at(corners, order[rank], rule.kind.angled),
                   0 if classes == NULL else <wide_flag>classes[rank], <wide_flag>rank, &band, 0)
        for lane in range(size):
            if band.owners[lane] == UNDECIDED and total < most:
                kept[total] = band.owners[lane] = <wide_flag>(first + lane)
                total += 1
                strike(rule, column_box(&band.boxes, lane, rule.kind.angled), band.classes[lane], band.owners[lane],
                       &band, lane - lane % LANES)
            owners[first + lane] = band.owners[lane]
        first += size
        # At the rate so far, `most` is reached after this many more.
        if may_give_up and total * min(count - first, first * (<double>most / total - 1)) > INDEX_COST * count:
            return -1
        pulse(&steps, BAND * total)
    return total


cdef Py_ssize_t sweep_index(const Rule* rule, Search search, const int64_t* positions, const int64_t* classes,
                            const int64_t* starts, Py_ssize_t most, int64_t* kept, int64_t* owners,
                            int64_t* owner_at, Box* boxes) except -1 nogil:
    """Let each kept box suppress its neighbours. Only kept boxes search, so a pile costs few searches.

    `owner_at` is by position, where neighbours share cache lines.
    """
    cdef Py_ssize_t total = 0, first = 0, size
    cdef int64_t shelf, other, rank
    cdef int64_t waiting[BAND]
    while first < search.tree.count:
        # Sifting a band without branches lets its cache misses overlap.
        size = 0
        for rank in range(first, min(first + BAND, search.tree.count)):
            waiting[size], owners[rank] = rank, owner_at[positions[rank]]
            size += owners[rank] == UNDECIDED
        for i in range(size):
            boxes[i] = column_box(&search.tree.boxes, positions[waiting[i]], rule.kind.angled)
        first += BAND
        for i in range(size):
            rank = waiting[i]
            owners[rank] = owner_at[positions[rank]]
            if owners[rank] != UNDECIDED:
                continue
            if total == most:
                return total
            kept[total] = owners[rank] = owner_at[positions[rank]] = rank
            total += 1
            shelf = 0 if classes == NULL else classes[rank]
            hits = search.above(rule.kind.mirror, &boxes[i], rule.threshold, starts[shelf], starts[shelf + 1])
            for hit in range(hits):
                other = search.found[hit]
                if owner_at[other] == UNDECIDED and confirmed(rule, boxes[i], &search.tree.boxes, other):
                    owner_at[other] = rank
    return total


def suppress(kind, ndarray boxes, ndarray order, ndarray classes, Py_ssize_t class_count, real threshold,
             real beta, Py_ssize_t most, algorithm, /):
    """Return the kept indices, and for each rank the rank that took it (itself if kept), as far as it got.

    `classes` is by rank. `algorithm` ("scan" or "index") lets tests and benchmarks fix the choice.
    """
    cdef Rule rule = Rule(kind_of(kind), threshold, beta)
    cdef Py_ssize_t count = length(order), total = -1
    cdef ndarray taken_by = new_array(count, cnp.NPY_INT64), ranks = new_array(count, cnp.NPY_INT64)
    cdef ndarray ranked, positions, starts, by_position
    cdef const real* corners = reals(boxes)
    cdef const int64_t* items = integers(order)
    cdef const int64_t* class_of = integers(classes)
    cdef const int64_t* position_of
    cdef const int64_t* start_of
    cdef int64_t* owner_at
    cdef int64_t* owners = integers(taken_by)
    cdef int64_t* kept = integers(ranks)
    cdef bint may_give_up = algorithm is None and threshold >= 0
    cdef bytes memory = new_scratch()
    cdef real* scratch = scratch_in(memory)
    cdef Search search
    if algorithm is None or algorithm == "scan":
        with nogil:
            total = scan_bands(&rule, corners, items, count, class_of, most, may_give_up, kept, owners, scratch)
    if total < 0:
        by_position = new_integers(count, UNDECIDED)
        ranked = rows_in_order(boxes, order)
        search = Search(Index(ranked, rule.kind.angled, spatial_order(ranked, classes, class_count)))
        positions, starts = search.index.positions(), group_starts(class_of, count, class_count)
        position_of, start_of, owner_at = integers(positions), integers(starts), integers(by_position)
        with nogil:
            total = sweep_index(&rule, search, position_of, class_of, start_of, most, kept, owners, owner_at,
                                <Box*>scratch)
    cdef ndarray result = new_array(total, cnp.NPY_INT64)
    for place in range(total):
        integers(result)[place] = items[kept[place]]
    return result, taken_by


def group_hulls(ndarray boxes, ndarray order, ndarray taken_by, Py_ssize_t groups, /):
    """The hull of each kept box and those that it took, in the order of the kept boxes."""
    cdef ndarray result = new_array(4 * groups, REAL).reshape(groups, 4)
    cdef ndarray places = new_array(length(order), cnp.NPY_INT64)
    cdef const int64_t* owners = integers(taken_by)
    cdef int64_t* place_of = integers(places)
    cdef Py_ssize_t kept = 0
    for rank in range(length(order)):
        box = row_at(reals(boxes), integers(order)[rank])
        if owners[rank] == rank:
            place_of[rank] = kept
            kept += 1
        else:
            box = joined(box, row_at(reals(result), place_of[owners[rank]]))
        put_row(reals(result), place_of[owners[rank]], box)
    return result


def groups_by_index(ndarray order, ndarray taken_by, Py_ssize_t count, /):
    """`taken_by` in the caller's indices, with -1 for a box that was no candidate."""
    cdef ndarray result = new_integers(count, -1)
    cdef const int64_t* items = integers(order)
    for rank in range(length(order)):
        integers(result)[items[rank]] = items[integers(taken_by)[rank]]
    return result
