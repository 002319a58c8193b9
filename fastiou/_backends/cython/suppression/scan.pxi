# Greedy suppression by measuring each kept box against all that remain, which is quickest for few or piled boxes.
# Needs: columns, seam, criterion.

cdef enum:
    UNDECIDED = -1
    # Scanning costs kept × remaining pairs, and the index about this many for each box.
    # `bench/test_tuning.py` times both around the switch.
    INDEX_COST = 70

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
        unpack(gathered(boxes, order + first, size, job.scratch), size, band.padded, with_aspect, band.boxes)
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
