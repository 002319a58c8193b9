# The k items of lowest cost, for the assigners.


@cython.final
cdef class Shortlist:
    """Sorted by cost, and by index among equal costs."""

    cdef ndarray cost_storage, item_storage
    cdef double* costs
    cdef int64_t* items
    cdef Py_ssize_t size, places

    def __cinit__(self, Py_ssize_t most):
        self.cost_storage, self.item_storage = new_array(most + 1, cnp.NPY_FLOAT64), new_integers(most + 1, 0)
        self.costs, self.items = doubles(self.cost_storage), integers(self.item_storage)

    cdef inline void reset(self, Py_ssize_t places) noexcept nogil:
        """Empty the list. `places` is at least 1."""
        self.size, self.places = 0, places

    cdef inline double cutoff(self) noexcept nogil:
        """An item that costs more than this cannot enter."""
        return self.costs[self.size - 1] if self.size == self.places else INFINITY

    cdef inline void offer(self, double cost, int64_t item) noexcept nogil:
        cdef Py_ssize_t place = self.size
        if cost > self.cutoff():
            return
        while place > 0 and (cost < self.costs[place - 1]
                             or (cost == self.costs[place - 1] and item < self.items[place - 1])):
            self.costs[place], self.items[place] = self.costs[place - 1], self.items[place - 1]
            place -= 1
        self.costs[place], self.items[place] = cost, item
        self.size = min(self.size + 1, self.places)
