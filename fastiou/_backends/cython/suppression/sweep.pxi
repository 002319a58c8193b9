# Greedy suppression through an index, which is quickest where many boxes are kept.
# Needs: columns, criterion, order, index, search, scan.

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
