# The k items of lowest cost, for the assigners.


@cython.final
cdef class Shortlist:
    """The lowest index wins among equal costs. The worst item is on top of a heap, so the order is arbitrary."""

    cdef ndarray storage
    cdef HeapEntry* heap
    cdef Py_ssize_t size, places, room

    def __cinit__(self, Py_ssize_t room):
        self.room = max(room, 1)
        self.storage = new_zeros(3 * self.room, cnp.NPY_INT64)
        self.heap = <HeapEntry*>integers(self.storage)

    cdef inline void reset(self, Py_ssize_t places) noexcept nogil:
        """Empty the list."""
        self.size, self.places = 0, min(max(places, 1), self.room)

    cdef inline int64_t item(self, Py_ssize_t place) noexcept nogil:
        return self.heap[place].item

    cdef inline double cost(self, Py_ssize_t place) noexcept nogil:
        return -self.heap[place].key

    cdef inline double cutoff(self) noexcept nogil:
        """An item that costs more than this cannot enter."""
        return self.cost(0) if self.size == self.places else INFINITY

    cdef inline void offer(self, double cost, int64_t item) noexcept nogil:
        cdef HeapEntry entry = HeapEntry(-cost, -item, item)
        if self.size < self.places:
            push(self.heap, self.size, entry)
            self.size += 1
        elif precedes(self.heap, &entry):
            replace_top(self.heap, self.size, entry)
