# Maximum-weight partial matching, split into connected components. Rows and columns are the graph's nodes.

cdef enum:
    ROWS_CLASH = 1  # two rows of a component favour the same column
    COLUMNS_CLASH = 2


cdef inline int64_t root_of(int64_t* parents, int64_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def settle_components(ndarray rows, ndarray cols, ndarray gains, Py_ssize_t row_total, Py_ssize_t col_total, /):
    """Match the components in which one side's favourites are all different, which is then the optimum.

    Returns each row's column or -1, and a list of the edge indices of each component that is left.
    """
    cdef Py_ssize_t nodes = row_total + col_total, edges = length(rows), left = 0
    cdef ndarray partners = new_integers(row_total, -1), storage = new_integers(5 * nodes, -1)
    cdef const int64_t* row_of = integers(rows)
    cdef const int64_t* col_of = integers(cols)
    cdef const double* gain_of = doubles(gains)
    cdef int64_t* parents = integers(storage)
    cdef int64_t* favourite = parents + nodes  # each node's best edge
    cdef int64_t* favoured_by = parents + 2 * nodes
    cdef int64_t* clashes = parents + 3 * nodes  # by root
    cdef int64_t* numbers = parents + 4 * nodes  # by root, for the components left
    cdef int64_t ends[2]
    cdef int64_t node, other, root, edge
    for node in range(nodes):
        parents[node], clashes[node] = node, 0
    for edge in range(edges):
        ends[0], ends[1] = row_of[edge], row_total + col_of[edge]
        root = root_of(parents, ends[1])
        parents[root_of(parents, ends[0])] = root
        for node in ends:
            if favourite[node] < 0 or gain_of[edge] > gain_of[favourite[node]]:
                favourite[node] = edge
    for node in range(nodes):
        if favourite[node] >= 0:
            other = row_total + col_of[favourite[node]] if node < row_total else row_of[favourite[node]]
            if favoured_by[other] >= 0:
                clashes[root_of(parents, node)] |= ROWS_CLASH if node < row_total else COLUMNS_CLASH
            favoured_by[other] = node
    for node in range(nodes):
        edge, root = favourite[node], root_of(parents, node)
        if clashes[root] == ROWS_CLASH | COLUMNS_CLASH:
            if numbers[root] < 0:
                numbers[root] = left
                left += 1
        elif edge >= 0 and (node >= row_total) == (clashes[root] == ROWS_CLASH):
            integers(partners)[row_of[edge]] = col_of[edge]
    if left == 0:
        return partners, []

    cdef ndarray components = new_array(edges, cnp.NPY_INT64)
    for edge in range(edges):
        integers(components)[edge] = numbers[root_of(parents, row_of[edge])] + 1
    cdef ndarray starts = group_starts(integers(components), edges, left + 1)
    order = grouped(cnp.PyArray_Arange(0, edges, 1, cnp.NPY_INT64), components, left + 1)
    return partners, [order[integers(starts)[i]:integers(starts)[i + 1]] for i in range(1, left + 1)]


def renumber_edges(ndarray nodes, ndarray edges, ndarray scratch, /):
    """For one side of a component: its distinct nodes, and each edge's place among them.

    `scratch` holds -1 for every node that no earlier component used.
    """
    cdef ndarray distinct = new_array(length(edges), cnp.NPY_INT64), places = new_array(length(edges), cnp.NPY_INT64)
    cdef int64_t* place_of = integers(scratch)
    cdef Py_ssize_t count = 0
    for i in range(length(edges)):
        node = integers(nodes)[integers(edges)[i]]
        if place_of[node] < 0:
            place_of[node], integers(distinct)[count] = count, node
            count += 1
        integers(places)[i] = place_of[node]
    return distinct[:count], places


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
