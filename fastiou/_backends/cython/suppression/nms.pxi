# Greedy suppression. Boxes arrive best first, and a box's rank is its place in that order.
# Both algorithms apply the same test to the same values, so the choice between them never shows.
# Needs: columns, hulls, seam, criterion, order, index, search.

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


ctypedef struct Sweep:
    const Suppression* job
    const Tree* tree  # its items are ranks
    PyObject* searches
    const int64_t* class_starts
    const int64_t* turns  # positions, by class and then by rank
    wide_flag* owner_at  # by position, where neighbours share cache lines


cdef inline void take_undecided(const real* values, real bound, wide_flag rank, Py_ssize_t count,
                                wide_flag* owners) noexcept nogil:
    for lane in range(count):
        owners[lane] = rank if (values[lane] > bound) & (owners[lane] < 0) else owners[lane]


cdef void sweep_class(const Sweep* sweep, Search search, Py_ssize_t low, Py_ssize_t high,
                      Member* member) noexcept nogil:
    """Let each kept box suppress its neighbours. Only kept boxes search, so a pile costs few searches."""
    cdef const Criterion* criterion = &sweep.job.criterion
    cdef wide_flag* owner_at = sweep.owner_at
    cdef real* boxes = <real*>member.scratch
    cdef Py_ssize_t total = 0, size, runs, first, fields = sweep.tree.fields
    cdef int64_t waiting[BAND]
    cdef wide_flag ranks[BAND]
    cdef real row[BLOCK]
    for band in range(steps_of(high - low, BAND)):
        # Sifting a band without branches lets its cache misses overlap.
        size = 0
        for turn in range(low + band * BAND, min(low + (band + 1) * BAND, high)):
            waiting[size] = sweep.turns[turn]
            size += owner_at[sweep.turns[turn]] == UNDECIDED
        for i in range(size):
            copy_box(columns_from(sweep.tree.boxes, waiting[i]), Columns(boxes + i * fields, 1), fields)
            ranks[i] = <wide_flag>sweep.tree.items[waiting[i]]
        for i in range(size):
            if owner_at[waiting[i]] != UNDECIDED:
                continue
            box, owner_at[waiting[i]], total = Columns(boxes + i * fields, 1), ranks[i], total + 1
            runs = search.find_runs(criterion, box, low, high)
            for run in range(runs):
                span = search.measure_run(criterion, box, run, row)
                first = max(span.start, low)
                take_undecided(row + (first - span.start), criterion.threshold, ranks[i], min(span.stop, high) - first,
                               owner_at + first)
            if total == sweep.job.most or must_stop(member, BLOCK * (1 + runs)):
                return


cdef void sweep_classes(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const Sweep* sweep = <const Sweep*>untyped_job
    for label in range(start, stop):
        sweep_class(sweep, <Search>search_of(sweep.searches, member), sweep.class_starts[label],
                    sweep.class_starts[label + 1], member)
        if member.is_stopped:
            return


cdef Index index_by_class(Kind kind, ndarray boxes, ndarray order, ndarray classes, Py_ssize_t class_count, workers):
    """Its items are ranks, and each class lies together."""
    cdef ndarray ranked = rows_in_order(boxes, order)
    return Index(ranked, kind.reads_aspect, spatial_order(ranked, classes, class_count), None, workers)


cdef Py_ssize_t sweep_index(const Suppression* job, Index index, ndarray classes, Py_ssize_t class_count,
                            workers) except -1:
    """Classes never meet, so threads share them. Returns the number kept."""
    cdef ndarray positions = index.positions(), starts = group_starts(job.classes, job.count, class_count)
    cdef ndarray turns = positions
    if classes is not None:
        turns = positions.take(grouped(new_range(job.count), classes, class_count))
    cdef int threads = min(class_count, thread_count(workers, <double>job.count * SEARCH_WORK / 8))
    cdef list searches = searches_for(index, threads)
    cdef bytes memory = new_memory(job.count * sizeof(wide_flag))
    cdef Sweep sweep = Sweep(job, &index.tree, <PyObject*>searches, integers(starts), integers(turns),
                             <wide_flag*>start_of(memory))
    for position in range(job.count):
        sweep.owner_at[position] = UNDECIDED
    share(sweep_classes, &sweep, class_count, threads, SPARE * sizeof(real))
    cdef const int64_t* position_of = integers(positions)
    cdef Py_ssize_t total = 0
    for rank in range(job.count):
        job.kept[total], job.owners[rank] = rank, sweep.owner_at[position_of[rank]]
        total += job.owners[rank] == rank
    return min(total, job.most)


cdef inline Suppression scan_of(Kind kind, double threshold, Py_ssize_t count, int64_t* kept, int64_t* owners,
                                void* scratch) noexcept:
    """For one class and no cap. The criterion lacks its reach, which only the index needs."""
    return Suppression(Criterion(measure_of(kind, True), <real>threshold, 0, 0, 0), NULL, count, count, kept, owners,
                       <real*>scratch)


cdef ndarray kept_items(const Suppression* job, Py_ssize_t total, ndarray order):
    cdef ndarray result = new_array(total, cnp.NPY_INT64)
    for place in range(total):
        integers(result)[place] = integers(order)[job.kept[place]]
    return result


def suppress(Kind kind, double threshold, ndarray boxes, ndarray order, ndarray classes, Py_ssize_t class_count,
             Py_ssize_t most, algorithm, workers):
    cdef Py_ssize_t count = length(order), total = -1, scratch_bytes = 2 * MOST_FIELDS * BAND * sizeof(real)
    cdef ndarray taken_by = new_array(count, cnp.NPY_INT64)
    cdef bytes memory = new_memory(scratch_bytes + count * sizeof(int64_t))
    cdef char* scratch = <char*>start_of(memory)
    cdef Rows rows = rows_of(boxes)
    cdef const int64_t* items = integers(order)
    cdef Suppression job = scan_of(kind, threshold, count, <int64_t*>(scratch + scratch_bytes), integers(taken_by), scratch)
    job.classes, job.most = integers(classes), most
    if count > BAND or algorithm is not None:  # one band is always scanned, and a small call would notice asking
        job.criterion = criterion_of(kind, threshold, True)
    cdef bint may_give_up = algorithm is None and job.criterion.margin < INFINITY
    if algorithm is None or algorithm == "scan":
        with nogil:
            total = scan_bands(&job, rows, items, may_give_up)
    if total < 0:
        index = index_by_class(kind, boxes, order, classes, class_count, workers)
        total = sweep_index(&job, index, classes, class_count, workers)
    return kept_items(&job, total, order), taken_by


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
