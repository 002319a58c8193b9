# A binary heap with the least (key, tie) on top.

from libc.stdint cimport int64_t

ctypedef struct HeapEntry:
    double key
    int64_t tie
    int64_t item


cdef inline bint precedes(const HeapEntry* a, const HeapEntry* b) noexcept nogil:
    return (a.key < b.key) | ((a.key == b.key) & (a.tie < b.tie))


cdef inline void push(HeapEntry* heap, Py_ssize_t size, HeapEntry entry) noexcept nogil:
    """Add to a heap of `size` entries."""
    cdef Py_ssize_t place = size
    while place > 0 and precedes(&entry, &heap[(place - 1) >> 1]):
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = entry


cdef inline void replace_top(HeapEntry* heap, Py_ssize_t size, HeapEntry entry) noexcept nogil:
    """To remove the top, pass the last entry and the size without it."""
    cdef Py_ssize_t place = 0, child = 1
    while child < size:
        if child + 1 < size:
            child += precedes(&heap[child + 1], &heap[child])
        if not precedes(&heap[child], &entry):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = entry
