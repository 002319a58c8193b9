# The order that makes an index tight: by group, and then along a path that snakes through a grid of cells.
#
# One counting sort puts the boxes in their cells. A grid is fitted to a sample, and each crowded cell gets a grid of
# its own, so neither outliers, clusters nor the distance from the origin do harm.
# Needs: columns.

cdef enum:
    CROWDED = 4 * LEAF
    CELLS_IN_A_LEAF = 4  # along the path
    MOST_LEAVES = 1 << 15  # of one grid, whose counts must stay in the cache

cdef int[3] LOW_FIELDS = [X1, Y1, Z1], HIGH_FIELDS = [X2, Y2, Z2]

ctypedef struct Axis:
    int low_field, high_field
    double start, stop  # of the doubled centres
    double room  # the logarithm of how many typical boxes fit side by side, but for a term that all axes share
    int cells

# Boxes far larger or smaller than the typical one have a cell each after the grid's, so that they inflate no leaf.
ctypedef struct Grid:
    Axis axes[3]  # the path runs along the last
    int axis_count, cells
    double shortest, longest


cdef void survey(Rows rows, const int64_t* items, Py_ssize_t count, Py_ssize_t samples, Grid* grid) noexcept nogil:
    """Find the extent of the centres, and the typical size and shape of the boxes."""
    cdef double[3] sides = [0, 0, 0]
    cdef double[3] shares = [1e-3, 1e-3, 1e-3]  # of the longest side, summed, so that neither giants nor slivers rule
    cdef double low, high, longest, margin
    cdef int64_t exponents = 0, sized = 0
    for axis in range(grid.axis_count):
        grid.axes[axis] = Axis(LOW_FIELDS[axis], HIGH_FIELDS[axis], INFINITY, -INFINITY, 0, 1)
    for sample in range(samples):
        # Steps of the golden ratio never fall in with the period of an anchor grid.
        place = sample if samples == count else <Py_ssize_t>(<uint32_t>(sample * 2654435769ULL) * 2.0**-32 * count)
        row, longest = rows_from(rows, items[place]).data, 0
        for axis in range(grid.axis_count):
            own = &grid.axes[axis]
            low, high = row[own.low_field], row[own.high_field]
            own.start, own.stop = min(own.start, low + high), max(own.stop, low + high)
            sides[axis], longest = high - low, max(longest, high - low)
        if longest > 0:  # the upper bits of a float grow with its logarithm, so this gives a geometric mean
            exponents, sized = exponents + <int64_t>(bits_of(longest) >> 44), sized + 1
            for axis in range(grid.axis_count):
                shares[axis] += sides[axis] / longest
    longest = exp2(exponents / (256.0 * sized) - 1023) if sized > 0 else 0
    grid.shortest, grid.longest = longest / 6, longest * 3
    for axis in range(grid.axis_count):
        own = &grid.axes[axis]
        margin = (own.stop - own.start) / samples  # about what the sample misses
        own.start, own.stop = own.start - margin, own.stop + margin
        own.room = log(max(1e-300, (own.stop - own.start) / shares[axis]))


cdef void cut_into_cells(Grid* grid, double leaves) noexcept nogil:
    """Leaves should be shaped like the boxes, so a flat lidar scene is not cut in height, nor a segment across."""
    cdef int axes = grid.axis_count
    for axis in range(1, axes):
        for place in range(axis, 0, -1):
            if grid.axes[place].room < grid.axes[place - 1].room:
                grid.axes[place], grid.axes[place - 1] = grid.axes[place - 1], grid.axes[place]
    cdef double room, wanted
    grid.cells = 1
    for axis in range(axes):
        room = 0
        for later in range(axis, axes):
            room += grid.axes[later].room
        wanted = exp(grid.axes[axis].room + (log(leaves) - room) / (axes - axis))
        wanted = min(wanted, leaves) if wanted > 1 else 1  # also for NaN
        grid.axes[axis].cells = <int>(0.5 + wanted * (CELLS_IN_A_LEAF if axis == axes - 1 else 1))
        grid.cells *= grid.axes[axis].cells
        leaves /= grid.axes[axis].cells


cdef void find_cells(Rows rows, const Grid* grid, const int64_t* items, Py_ssize_t count, int* out) noexcept nogil:
    """For at most BLOCK boxes."""
    cdef real lows[BLOCK]
    cdef real highs[BLOCK]
    cdef real longest[BLOCK]
    cdef int cells[BLOCK]
    cdef real start, scale, last, shortest_usual = <real>grid.shortest, longest_usual = <real>grid.longest
    cdef int step, first_extra = grid.cells
    for i in range(count):
        cells[i], longest[i] = 0, 0
    for axis in range(grid.axis_count):
        own = grid.axes[axis]
        start, scale, last = <real>own.start, <real>(own.cells / (own.stop - own.start)), own.cells - 1
        for i in range(count):
            row = rows_from(rows, items[i]).data
            lows[i], highs[i] = row[own.low_field], row[own.high_field]
        for i in range(count):
            step = <int>smaller(larger(0, ((lows[i] + highs[i]) - start) * scale), last)  # 0 for NaN
            cells[i] = cells[i] * own.cells + (own.cells - 1 - step if cells[i] & 1 else step)  # there and back
            longest[i] = larger(longest[i], highs[i] - lows[i])
    for i in range(count):
        step = first_extra if longest[i] < shortest_usual else cells[i]
        out[i] = first_extra + 1 if longest[i] > longest_usual else step


cdef int count_cells(Rows rows, const int64_t* items, Py_ssize_t count, Py_ssize_t samples, int* cell_of,
                     int64_t* sizes) noexcept nogil:
    """Returns the number of cells, or 0 if every box falls in the same one."""
    cdef Grid grid
    grid.axis_count = 2 + has_depth(rows.width)
    survey(rows, items, count, samples, &grid)
    cut_into_cells(&grid, min(<double>count / LEAF, <double>MOST_LEAVES))
    for block in range(steps_of(count, BLOCK)):
        first = block * BLOCK
        find_cells(rows, &grid, items + first, min(<Py_ssize_t>BLOCK, count - first), cell_of + first)
    memset(sizes, 0, (grid.cells + 2) * sizeof(int64_t))
    for i in range(count):
        sizes[cell_of[i]] += 1
    return 0 if sizes[cell_of[0]] == count else grid.cells + 2


cpdef ndarray spatial_order(ndarray boxes, ndarray groups=None, Py_ssize_t group_count=1):
    cdef Py_ssize_t count = length(boxes), waiting = 0, start, size, cells
    cdef Rows rows = rows_of(boxes)
    cdef ndarray order = new_range(count), starts = group_starts(integers(groups), count, group_count)
    if groups is not None:
        order = grouped(order, groups, group_count)
    # Rounding can double a grid's cells on each axis but the last.
    cdef Py_ssize_t most_runs = count // LEAF + 1, most_cells = 4 * CELLS_IN_A_LEAF * min(most_runs, MOST_LEAVES) + 2
    cdef bytes memory = new_memory((count + most_cells + 2 * most_runs) * sizeof(int64_t) + count * sizeof(int))
    cdef int64_t* before = <int64_t*>start_of(memory)
    cdef int64_t* places = before + count
    cdef int64_t* runs = places + most_cells  # the start and size of each that is still to be put in order
    cdef int* cell_of = <int*>(runs + 2 * most_runs)
    cdef int64_t* items = integers(order)
    for group in range(group_count):
        start, size = integers(starts)[group], integers(starts)[group + 1] - integers(starts)[group]
        runs[2 * waiting], runs[2 * waiting + 1] = start, size
        waiting += size > 2 * LEAF
    with nogil:
        while waiting > 0:
            waiting -= 1
            start, size = runs[2 * waiting], runs[2 * waiting + 1]
            memcpy(before, items + start, size * sizeof(int64_t))
            cells = (count_cells(rows, before, size, min(12 + size // 32, 128), cell_of, places)
                     or count_cells(rows, before, size, size, cell_of, places))
            for cell in range(cells):
                runs[2 * waiting], runs[2 * waiting + 1] = start, places[cell]
                waiting += places[cell] > CROWDED
                places[cell], start = start, start + places[cell]
            for i in range(size if cells else 0):
                items[places[cell_of[i]]] = before[i]
                places[cell_of[i]] += 1
    return order
