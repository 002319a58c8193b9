# Running maxima with their places, which threads keep apart and then merge.
# Needs: columns.

# A best value, and the first and last place that reaches it, or -1 while none does.
ctypedef struct Peak:
    real value
    int64_t first, last

# Each thread has its own, and they are merged afterwards.
ctypedef struct Peaks:
    Peak* data
    Py_ssize_t count, pitch


cdef bytes start_peaks(Peaks* peaks, Py_ssize_t count, int threads, real floor):
    """Returns the memory, which the caller must keep."""
    cdef Py_ssize_t pitch = padded_to(count, 8)  # whole cache lines
    cdef bytes memory = new_memory(threads * pitch * sizeof(Peak))
    peaks[0] = Peaks(<Peak*>start_of(memory), count, pitch)
    for i in range(threads * pitch):
        peaks.data[i] = Peak(floor, -1, -1)
    return memory


cdef inline void raise_peak(Peak* peak, Peak other) noexcept nogil:
    """The order in which peaks are joined makes no difference."""
    if other.value > peak.value or (other.value == peak.value and peak.first < 0):
        peak[0] = other
    elif other.value == peak.value and other.first >= 0:
        peak.first, peak.last = min(peak.first, other.first), max(peak.last, other.last)


cdef void merge_peaks(Peaks peaks, int threads) noexcept nogil:
    """Into the first thread's."""
    for thread in range(1, threads):
        for i in range(peaks.count):
            raise_peak(&peaks.data[i], peaks.data[thread * peaks.pitch + i])


cdef inline Peak peak_by_blocks(real* values, Py_ssize_t count) noexcept nogil:
    """The largest value, and where the first block that holds it starts. The last block is filled up first."""
    cdef real best[CHUNK]
    cdef wide_flag starts[CHUNK]
    cdef wide_flag last = <wide_flag>padded_to(count, BLOCK) - BLOCK, first = last, start
    for i in range(count, padded_to(count, BLOCK)):
        values[i] = -INFINITY
    for lane in range(CHUNK):
        best[lane], starts[lane] = -INFINITY, 0
    for block in range(steps_of(count, BLOCK)):
        start, own = <wide_flag>(block * BLOCK), values + block * BLOCK
        for lane in range(CHUNK):
            value = larger(larger(own[lane], own[lane + CHUNK]), larger(own[lane + 2 * CHUNK], own[lane + 3 * CHUNK]))
            # Later blocks start later. A maximum vectorises, where a conditional store does not.
            starts[lane] = max(starts[lane], start & -<wide_flag>(value > best[lane]))
            best[lane] = larger(best[lane], value)
    cdef real peak = peak_of(best, CHUNK, 1)
    for lane in range(CHUNK):
        start = starts[lane]
        first = min(first, start if best[lane] == peak else last)
    return Peak(peak, first, first)


cdef inline Peak first_peak(real* values, Py_ssize_t count, Py_ssize_t left) noexcept nogil:
    """The largest of a multiple of CHUNK values and its first place, counted from `left`."""
    cdef Peak peak
    if count > 2 * BLOCK:
        peak, count = peak_by_blocks(values, count), BLOCK
    else:
        peak = Peak(peak_of(values, count, 1), 0, 0)
    cdef wide_flag last = <wide_flag>count - 1, first = last, i
    values += peak.first
    for i in range(<wide_flag>count):
        first = min(first, i if values[i] == peak.value else last)
    return Peak(peak.value, left + peak.first + first, left + peak.first + first)


cdef inline bint may_raise(const Peak* peak, const real* row, Py_ssize_t count, Py_ssize_t left) noexcept nogil:
    """Few tiles of a long row do, and a maximum costs half as much without its place."""
    if peak.first < 0:
        return True
    cdef real value = peak_of(row, count, 1)
    return value > peak.value or (value == peak.value and left < peak.first)
