# The partial matching with the largest total gain, on a sparse graph, by shortest augmenting paths.
#
# Each column has a price, 0 while it is free, and each matched row holds an edge of the best gain minus price.
# A row joins by the cheapest chain of displacements. The chain ends at a free column, or with a row that gives
# up its partner. Any row may give up, which keeps searches local. SciPy's sparse solver must match every row,
# takes quadratic time on a long chain, and cannot be interrupted.

ctypedef struct Column:
    double price
    double distance  # in the current search
    int64_t owner  # a row, or -1
    int64_t via_row, via_edge  # how the search came here
    int64_t reached_by, settled_by  # the last row whose search did so

ctypedef struct ChainEnd:
    double distance
    int64_t row
    int64_t edge  # to a free column, or -1 where the row gives up


@cython.final
cdef class Assignment:
    cdef const int64_t* starts
    cdef const int64_t* column_of
    cdef const double* gain_of
    cdef Column* columns
    cdef int64_t* held  # each row's edge, or -1
    cdef int64_t* settled
    cdef HeapEntry* heap
    cdef Py_ssize_t heap_size, heap_room
    cdef int64_t steps

    cdef void enqueue(self, int64_t column) noexcept nogil:
        """Equal distances leave in the order that they came, so a search spreads evenly through ties."""
        cdef Py_ssize_t entries = self.heap_size
        if entries == self.heap_room:  # most entries are then outdated, by shorter ways to their columns
            self.heap_size = 0
            for place in range(entries):
                if self.heap[place].key == self.columns[self.heap[place].item].distance:
                    push(self.heap, self.heap_size, self.heap[place])
                    self.heap_size += 1
        self.steps += 1
        push(self.heap, self.heap_size, HeapEntry(self.columns[column].distance, self.steps, column))
        self.heap_size += 1

    cdef inline void displace(self, int64_t newcomer, int64_t row, double giving_up, ChainEnd* end) noexcept nogil:
        """Follow the edges of a row that would have to move, and whose giving up would end the chain."""
        if giving_up < end.distance:
            end[0] = ChainEnd(giving_up, row, -1)
        for edge in range(self.starts[row], self.starts[row + 1]):
            column = &self.columns[self.column_of[edge]]
            distance = giving_up - self.gain_of[edge] + column.price
            if not distance < end.distance:
                continue
            if column.owner < 0:
                end[0] = ChainEnd(distance, row, edge)
            elif column.reached_by != newcomer or (distance < column.distance and column.settled_by != newcomer):
                column.distance, column.reached_by, column.via_row, column.via_edge = distance, newcomer, row, edge
                self.enqueue(self.column_of[edge])

    cdef int add(self, int64_t newcomer) except -1 nogil:
        cdef ChainEnd end = ChainEnd(0, newcomer, -1)
        cdef Py_ssize_t count = 0
        cdef int64_t row = newcomer, edge, nearest, work = self.starts[row + 1] - self.starts[row]
        cdef Column* column
        self.heap_size = 0
        self.displace(newcomer, row, 0, &end)
        while self.heap_size > 0 and self.heap[0].key < end.distance:
            nearest = self.heap[0].item
            self.heap_size -= 1
            replace_top(self.heap, self.heap_size, self.heap[self.heap_size])
            column = &self.columns[nearest]
            if column.settled_by != newcomer:
                column.settled_by, self.settled[count], row = newcomer, nearest, column.owner
                count += 1
                self.displace(newcomer, row, column.distance + (self.gain_of[self.held[row]] - column.price), &end)
                work += LEAF + self.starts[row + 1] - self.starts[row]
        for place in range(count):
            column = &self.columns[self.settled[place]]
            column.price += end.distance - column.distance

        row, edge = end.row, end.edge
        while True:
            edge, self.held[row] = self.held[row], edge
            if self.held[row] >= 0:
                self.columns[self.column_of[self.held[row]]].owner = row
            if row == newcomer:
                return allow_interrupt(&self.steps, work)
            column = &self.columns[self.column_of[edge]]
            row, edge = column.via_row, column.via_edge

    cdef inline bint takes_favourite(self, int64_t row) noexcept nogil:
        """While all prices are 0, a row whose best column is free needs no search."""
        cdef double best = 0
        for edge in range(self.starts[row], self.starts[row + 1]):
            best = max(best, self.gain_of[edge])
        for edge in range(self.starts[row], self.starts[row + 1]):
            if self.gain_of[edge] == best and self.columns[self.column_of[edge]].owner < 0:
                self.columns[self.column_of[edge]].owner, self.held[row] = row, edge
                return True
        return best == 0


def best_assignment(ndarray starts, ndarray columns, ndarray gains, Py_ssize_t width, /):
    """Each row's column, or -1. Row i has the edges from starts[i] to starts[i + 1], whose gains are above 0."""
    cdef Py_ssize_t height = length(starts) - 1, count = 0, other
    cdef Assignment solver = Assignment.__new__(Assignment)
    cdef ndarray partners = new_integers(height, -1), lists = new_array(height + width, cnp.NPY_INT64)
    cdef ndarray column_storage = new_array(width * sizeof(Column), cnp.NPY_UINT8)
    cdef ndarray heap_storage = new_array((2 * width + 1) * sizeof(HeapEntry), cnp.NPY_UINT8)
    cdef int64_t* waiting = integers(lists)
    cdef uint64_t state = 0
    solver.starts, solver.column_of, solver.gain_of = integers(starts), integers(columns), doubles(gains)
    solver.columns, solver.held, solver.settled = <Column*>flags(column_storage), integers(partners), waiting + height
    solver.heap, solver.heap_room = <HeapEntry*>flags(heap_storage), 2 * width + 1
    with nogil:
        for column in range(width):
            solver.columns[column] = Column(0, 0, -1, -1, -1, -1, -1)
        for row in range(height):
            waiting[count] = row
            count += not solver.takes_favourite(row)
        # In the order of a queue of near ties, each row would search all those before it. A fixed shuffle
        # (by Knuth's linear congruential generator) joins short runs first.
        for place in range(count):
            state = state * <uint64_t>6364136223846793005 + <uint64_t>1442695040888963407
            other = place + <Py_ssize_t>((state >> 16) % <uint64_t>(count - place))
            waiting[place], waiting[other] = waiting[other], waiting[place]
            solver.add(waiting[place])
        for row in range(height):
            solver.held[row] = -1 if solver.held[row] < 0 else solver.column_of[solver.held[row]]
    return partners


def pairs_and_leftovers(ndarray partners, Py_ssize_t col_total, /):
    """From each row's column or -1: (pairs, unmatched rows, unmatched columns)."""
    cdef const int64_t* partner_of = integers(partners)
    cdef Py_ssize_t row_total = length(partners), matched = 0, place = 0
    cdef ndarray taken = new_zeros(col_total, cnp.NPY_BOOL)
    for row in range(row_total):
        matched += partner_of[row] >= 0
    cdef cnp.npy_intp[2] shape = [matched, 2]
    cdef ndarray pairs = cnp.PyArray_EMPTY(2, shape, cnp.NPY_INT64, 0)
    cdef ndarray lone_rows = new_array(row_total - matched, cnp.NPY_INT64)
    cdef ndarray lone_cols = new_array(col_total - matched, cnp.NPY_INT64)
    for row in range(row_total):
        if partner_of[row] < 0:
            integers(lone_rows)[row - place] = row
        else:
            integers(pairs)[2 * place], integers(pairs)[2 * place + 1] = row, partner_of[row]
            flags(taken)[partner_of[row]] = True
            place += 1
    place = 0
    for col in range(col_total):
        if not flags(taken)[col]:
            integers(lone_cols)[place] = col
            place += 1
    return pairs, lone_rows, lone_cols
