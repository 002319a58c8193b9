# Greedy suppression. Boxes arrive best first, and a box's rank is its place in that order.
# Both algorithms apply the same test to the same values, so the choice between them never shows.
# Needs: columns, hulls, seam, criterion, index, search.

cdef enum:
    UNDECIDED = -1
    # Scanning costs kept × remaining pairs, and the index about this many for each box.
    # `bench/test_tuning.py` times both around the switch.
    INDEX_COST = 200

ctypedef struct Suppression:
    Criterion criterion  # mirrored: the kept box is the row, and the measure's second argument
    const int64_t* classes  # by rank, or NULL
    Py_ssize_t count, most
    int64_t* kept  # ranks
    int64_t* owners  # for each rank, the rank that took it
    real* scratch

ctypedef struct Band:  # up to BAND consecutive ranks
    Columns boxes
    Py_ssize_t padded
    wide_flag* classes
    wide_flag* owners
    real* values


cdef inline void take_lanes(const real* values, real bound, const wide_flag* classes, wide_flag label, wide_flag rank,
                            Py_ssize_t count, wide_flag* owners) noexcept nogil:
    for lane in range(count):
        owner = owners[lane]
        owners[lane] = rank if (values[lane] > bound) & (classes[lane] == label) & (owner < 0) else owner


cdef inline void suppress_in_band(const Suppression* job, Columns box, Py_ssize_t rank, const Band* band,
                                  Py_ssize_t first) noexcept nogil:
    """Let a kept box take the undecided candidates that it overlaps, from lane `first` on."""
    measure_row(&job.criterion.measure, box, columns_from(band.boxes, first), band.padded - first, band.values)
    take_lanes(band.values, job.criterion.threshold, band.classes + first,
               0 if job.classes == NULL else <wide_flag>job.classes[rank], <wide_flag>rank, band.padded - first,
               band.owners + first)


cdef Py_ssize_t scan_bands(const Suppression* job, Rows boxes, const int64_t* order, bint may_give_up) except -2 nogil:
    """Settle a band at a time: first against the boxes kept so far, and then against its own survivors in turn.

    Returns the number kept, or -1 if it gave up in favour of the index.
    """
    cdef real values[BAND]
    cdef wide_flag classes[BAND]
    cdef wide_flag owners[BAND]
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef Band band = Band(Columns(job.scratch + boxes.width * BAND, BAND), 0, &classes[0], &owners[0], &values[0])
    cdef bint with_aspect = job.criterion.measure.reads_aspect
    cdef Py_ssize_t total = 0, first = 0, size
    cdef int64_t steps = 0
    while first < job.count and total < job.most:
        size = min(BAND, job.count - first)
        band.padded = padded_to(size, LANES)
        for lane in range(size):
            copy_row(boxes, order[first + lane], job.scratch, lane)
        unpack(Rows(job.scratch, boxes.width), size, band.padded, with_aspect, band.boxes)
        for lane in range(band.padded):
            owners[lane], classes[lane] = UNDECIDED, 0
        for lane in range(size if job.classes != NULL else 0):
            classes[lane] = <wide_flag>job.classes[first + lane]
        for place in range(total):
            rank = job.kept[place]
            suppress_in_band(job, one_box(boxes, order[rank], with_aspect, box_storage), rank, &band, 0)
        for lane in range(size):
            if owners[lane] == UNDECIDED and total < job.most:
                job.kept[total] = owners[lane] = <wide_flag>(first + lane)
                total += 1
                suppress_in_band(job, columns_from(band.boxes, lane), first + lane, &band, lane - lane % LANES)
            job.owners[first + lane] = owners[lane]
        first += size
        # At the rate so far, `most` is reached after this many more.
        remaining = min(job.count - first, first * (<double>job.most / total - 1))
        if may_give_up and total * remaining > INDEX_COST * job.count:
            return -1
        allow_interrupt(&steps, BAND * total)
    return total


cdef Py_ssize_t sweep_index(const Suppression* job, Search search, const int64_t* positions,
                            const int64_t* class_starts, int64_t* owner_at) except -1 nogil:
    """Let each kept box suppress its neighbours. Only kept boxes search, so a pile costs few searches.

    `owner_at` is by position, where neighbours share cache lines.
    """
    cdef Py_ssize_t total = 0, first = 0, size, fields = search.tree.fields
    cdef int64_t label, rank
    cdef int64_t waiting[BAND]
    while first < job.count:
        # Sifting a band without branches lets its cache misses overlap.
        size = 0
        for rank in range(first, min(first + BAND, job.count)):
            waiting[size], job.owners[rank] = rank, owner_at[positions[rank]]
            size += job.owners[rank] == UNDECIDED
        for i in range(size):
            box = columns_from(search.tree.boxes, positions[waiting[i]])
            copy_box(box, Columns(job.scratch + i * fields, 1), fields)
        first += BAND
        for i in range(size):
            rank = waiting[i]
            job.owners[rank] = owner_at[positions[rank]]
            if job.owners[rank] != UNDECIDED:
                continue
            if total == job.most:
                return total
            job.kept[total] = job.owners[rank] = owner_at[positions[rank]] = rank
            total += 1
            box, label = Columns(job.scratch + i * fields, 1), 0 if job.classes == NULL else job.classes[rank]
            for hit in range(search.above(&job.criterion, box, class_starts[label], class_starts[label + 1])):
                if owner_at[search.found[hit]] == UNDECIDED:
                    owner_at[search.found[hit]] = rank
    return total


cdef Search search_by_class(Kind kind, ndarray boxes, ndarray order, ndarray classes, Py_ssize_t class_count):
    """An index whose items are ranks, and in which each class lies together."""
    cdef ndarray ranked = rows_in_order(boxes, order)
    return Search(Index(ranked, kind.reads_aspect, spatial_order(ranked, classes, class_count)))


def suppress(Kind kind, double threshold, ndarray boxes, ndarray order, ndarray classes, Py_ssize_t class_count,
             Py_ssize_t most, algorithm):
    cdef Py_ssize_t count = length(order), total = -1, scratch_bytes = 2 * MOST_FIELDS * BAND * sizeof(real)
    cdef ndarray taken_by = new_array(count, cnp.NPY_INT64), positions, starts, by_position
    cdef bytes memory = new_memory(scratch_bytes + count * sizeof(int64_t))
    cdef char* scratch = <char*>start_of(memory)
    cdef Rows rows = rows_of(boxes)
    cdef const int64_t* items = integers(order)
    cdef Suppression job = Suppression(Criterion(measure_of(kind, True), <real>threshold, 0, 0), integers(classes),
                                       count, most, <int64_t*>(scratch + scratch_bytes), integers(taken_by),
                                       <real*>scratch)
    cdef Search search
    if count > BAND or algorithm is not None:  # one band is always scanned, and a small call would notice asking
        job.criterion = criterion_of(kind, threshold, True)
    cdef bint may_give_up = algorithm is None and job.criterion.margin < INFINITY
    if algorithm is None or algorithm == "scan":
        with nogil:
            total = scan_bands(&job, rows, items, may_give_up)
    if total < 0:
        search, by_position = search_by_class(kind, boxes, order, classes, class_count), new_integers(count, UNDECIDED)
        positions, starts = search.index.positions(), group_starts(job.classes, count, class_count)
        position_of, class_starts, owner_at = integers(positions), integers(starts), integers(by_position)
        with nogil:
            total = sweep_index(&job, search, position_of, class_starts, owner_at)
    cdef ndarray result = new_array(total, cnp.NPY_INT64)
    for place in range(total):
        integers(result)[place] = items[job.kept[place]]
    return result, taken_by


def group_hulls(ndarray boxes, ndarray order, ndarray taken_by, Py_ssize_t groups, /):
    cdef ndarray result = new_array(CORNERS * groups, REAL).reshape(groups, CORNERS)
    cdef ndarray places = new_array(length(order), cnp.NPY_INT64)
    cdef const int64_t* owners = integers(taken_by)
    cdef int64_t* place_of = integers(places)
    cdef Py_ssize_t kept = 0
    for rank in range(length(order)):
        hull = hull_of_row(rows_of(boxes), integers(order)[rank])
        if owners[rank] == rank:
            place_of[rank] = kept
            kept += 1
        group = Columns(reals(result) + CORNERS * place_of[owners[rank]], 1)
        put_hull(group, 0, hull if owners[rank] == rank else joined(hull, hull_at(group, 0)))
    return result
