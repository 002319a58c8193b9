# Greedy suppression. Boxes arrive best first, and a box's rank is its place in that order.
# Both algorithms apply the same test to the same values, so the choice between them never shows.

cdef enum:
    UNDECIDED = -1
    CHUNK = 64  # kept boxes tested at once
    # Scanning gives way to the index once a class has kept this many, unless little work is left.
    SCAN_KEPT = 256
    SCAN_REMAINING = 3000
    SCAN_OUTPUT = 1024

ctypedef struct Rule:
    Kind kind
    real threshold
    real beta  # other than 1 only for DIoU, and then `kind` is IoU, which bounds the criterion from above


@cython.final
cdef class Shelves:
    """A growing list of boxes for each class, with room for all of that class's candidates."""

    cdef ndarray storage, start_storage, size_storage, tag_storage
    cdef Columns boxes
    cdef const int64_t* starts
    cdef int64_t* sizes
    cdef int64_t* tags  # a number of the caller's for each box

    def __cinit__(self, Py_ssize_t count, ndarray classes, Py_ssize_t class_count):
        self.storage, self.tag_storage = new_array(6 * (count + LANES), REAL), new_array(count, cnp.NPY_INT64)
        self.start_storage = group_starts(integers(classes), count, class_count)
        self.size_storage = new_zeros(class_count, cnp.NPY_INT64)
        self.boxes, self.tags = columns_in(reals(self.storage), count + LANES), integers(self.tag_storage)
        self.starts, self.sizes = integers(self.start_storage), integers(self.size_storage)

    cdef inline Py_ssize_t add(self, int64_t shelf, Box box, int64_t tag) noexcept nogil:
        cdef Py_ssize_t place = self.starts[shelf] + self.sizes[shelf]
        # Copies fill the rest of the vector, as far as the shelf goes. They come after the box, so never win.
        for copy in range(place, min(place + LANES - self.sizes[shelf] % LANES, self.starts[shelf + 1])):
            put_box(&self.boxes, copy, box)
        self.tags[place] = tag
        self.sizes[shelf] += 1
        return place

    cdef inline Py_ssize_t padded_end(self, int64_t shelf) noexcept nogil:
        return min(self.starts[shelf] + steps_of(self.sizes[shelf], LANES) * LANES, self.starts[shelf + 1])


cdef inline bint confirmed(const Rule* rule, Box box, const Columns* others, Py_ssize_t other) noexcept nogil:
    return rule.beta == 1 or tempered_diou(box, column_box(others, other, False), rule.beta) > rule.threshold


cdef inline int64_t first_suppressor(const Rule* rule, Box* box, Shelves kept, int64_t shelf) noexcept nogil:
    cdef real row[CHUNK]
    cdef Py_ssize_t end = kept.padded_end(shelf), first, width
    cdef real bound = rule.threshold
    for chunk in range(steps_of(end - kept.starts[shelf], CHUNK)):
        first = kept.starts[shelf] + chunk * CHUNK
        width = min(CHUNK, end - first)
        measure_row(rule.kind.code, box, &kept.boxes, first, width, row)
        if any_above(row, width, bound):
            for lane in range(width):
                if row[lane] > bound and confirmed(rule, box[0], &kept.boxes, first + lane):
                    return kept.tags[first + lane]
    return UNDECIDED


cdef Py_ssize_t scan_kept(const Rule* rule, const real* corners, const int64_t* order, Py_ssize_t count,
                          const int64_t* classes, Shelves kept, Py_ssize_t most, bint may_give_up,
                          int64_t* owners) except -2 nogil:
    """Test each box against the kept ones of its class. Returns how many it kept, or -1 if it gave up."""
    cdef Py_ssize_t total = 0
    cdef int64_t shelf, steps = 0
    for rank in range(count):
        if total == most:
            break
        box, shelf = box_at(corners, order[rank], rule.kind.angled), 0 if classes == NULL else classes[rank]
        owners[rank] = first_suppressor(rule, &box, kept, shelf)
        if owners[rank] == UNDECIDED:
            owners[rank] = rank
            kept.add(shelf, box, rank)
            total += 1
            if may_give_up and kept.sizes[shelf] >= SCAN_KEPT and count - rank > SCAN_REMAINING:
                return -1
        pulse(&steps, CHUNK + kept.sizes[shelf])
    return total


cdef Py_ssize_t sweep_index(const Rule* rule, Search search, const int64_t* positions, const int64_t* classes,
                            const int64_t* starts, Py_ssize_t most, int64_t* owners) except -1 nogil:
    """Let each kept box suppress its neighbours. Only kept boxes search, so a pile costs few searches."""
    cdef Py_ssize_t total = 0
    cdef int64_t shelf, other
    for rank in range(search.index.count):
        if owners[rank] != UNDECIDED:
            continue
        if total == most:
            break
        owners[rank] = rank
        total += 1
        box = column_box(&search.index.boxes, positions[rank], rule.kind.angled)
        shelf = 0 if classes == NULL else classes[rank]
        for hit in range(search.above(rule.kind.mirror, &box, rule.threshold, starts[shelf], starts[shelf + 1])):
            other = search.index.item(search.found[hit])
            if owners[other] == UNDECIDED and confirmed(rule, box, &search.index.boxes, search.found[hit]):
                owners[other] = rank
    return total


def suppress(kind, ndarray boxes, ndarray order, ndarray classes, Py_ssize_t class_count, real threshold,
             real beta, Py_ssize_t most, algorithm=None, /):
    """Return the kept indices, and for each rank the rank that took it: itself if kept, -1 if never reached.

    `classes` is by rank. `algorithm` ("scan" or "index") lets tests and benchmarks fix the choice.
    """
    cdef Rule rule = Rule(kind_of(kind), threshold, beta)
    cdef Py_ssize_t count = length(order), total = -1
    cdef ndarray taken_by = new_integers(count, UNDECIDED), ranked, positions
    cdef Shelves kept = Shelves.__new__(Shelves, count, classes, class_count)
    cdef const real* corners = reals(boxes)
    cdef const int64_t* items = integers(order)
    cdef const int64_t* class_of = integers(classes)
    cdef const int64_t* position_of
    cdef int64_t* owners = integers(taken_by)
    cdef bint may_give_up = algorithm is None and threshold >= 0 and most > SCAN_OUTPUT
    cdef Search search
    if algorithm != "index":
        with nogil:
            total = scan_kept(&rule, corners, items, count, class_of, kept, most, may_give_up, owners)
    if total < 0:
        taken_by.fill(UNDECIDED)
        ranked = boxes.take(order, 0)
        search = Search(Index(ranked, rule.kind.angled, spatial_order(ranked, classes, class_count)))
        positions = search.index.positions()
        position_of = integers(positions)
        with nogil:
            total = sweep_index(&rule, search, position_of, class_of, kept.starts, most, owners)

    cdef ndarray result = new_array(total, cnp.NPY_INT64)
    cdef int64_t* out = integers(result)
    cdef Py_ssize_t rank = 0, place = 0
    while place < total:
        out[place] = items[rank]
        place += owners[rank] == rank
        rank += 1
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
