# This build's `SmallCalls`. They hold the GIL throughout, so they can share their scratch memory, and no other thread
# can reshape an array under them. They are too short to look for Ctrl-C.
# Needs: columns, seam, checks, reading, matrix, peaks, best, scan.

from cpython.pycapsule cimport PyCapsule_New

ctypedef struct SmallScratch:
    real member[SPARE + MOST_FIELDS * (BAND + PITCH)]
    real boxes[MOST_FIELDS * PITCH]  # a side longer than a tile goes by rows
    Peak peaks[FEW_BOXES]
    int64_t kept[FEW_BOXES]
    int64_t owners[FEW_BOXES]

cdef bytes small_memory = new_memory(sizeof(SmallScratch))
cdef SmallScratch* small_scratch = <SmallScratch*>start_of(small_memory)


cdef inline Member small_member() noexcept:
    return Member(0, &small_scratch.member[0], 0, NULL, False)


cdef object matrix_of_few(Kind kind, Reader reader, ndarray boxes_a, ndarray boxes_b):
    cdef cnp.npy_intp[2] shape = [length(boxes_a), length(boxes_b)]
    cdef ndarray result = cnp.PyArray_SimpleNew(2, shape, REAL)
    cdef bint is_faulty = False
    cdef Member member = small_member()
    cdef Matrices job
    job.measure, job.row_sets, job.out = measure_of(kind, False), NULL, reals(result)
    job.height, job.width, job.band = shape[0], shape[1], BAND
    job.rows = source_for(boxes_a, reader, STRICT, False, &is_faulty)
    job.columns = source_for(boxes_b, reader, STRICT, False, &is_faulty)
    fill_units(&job, 0, steps_of(job.width, TILE), &member)
    return None if is_faulty else result


cdef object best_of_few(Kind kind, Reader reader, ndarray boxes_a, ndarray boxes_b):
    cdef Py_ssize_t height = length(boxes_a)
    cdef ndarray partners = new_array(height, cnp.NPY_INT64), values = new_array(height, REAL)
    cdef bint is_faulty = False, by_rows = goes_by_rows(height, length(boxes_b))
    cdef Member member = small_member()
    cdef BestSearch job = best_search(kind, by_rows, partners, values)
    cdef Source others = source_for(boxes_a if by_rows else boxes_b, reader, STRICT, False, &is_faulty)
    job.boxes = source_for(boxes_b if by_rows else boxes_a, reader, STRICT, False, &is_faulty)
    job.others, job.other_count = Columns(&small_scratch.boxes[0], PITCH), others.count
    unpack_from(&others, 0, others.count, others.count, kind.reads_aspect, job.others, &member)
    if by_rows:
        job.peaks.data = &small_scratch.peaks[0]
        for i in range(height):
            job.peaks.data[i] = Peak(-INFINITY, -1, -1)
        best_in_rows(&job, 0, best_units(&job, True), &member)
        take_peaks(&job)
    else:
        best_in_blocks(&job, 0, best_units(&job, False), &member)
    return None if is_faulty else (partners, values)


cdef object map_few(Loop loop, Reader reader, ndarray boxes, Policy policy):
    cdef bint is_faulty = False
    cdef ndarray result = new_rows(boxes, loop.result_width)
    cdef Source source = source_for(boxes, reader, policy, True, &is_faulty)
    cdef Rows rows = read_part(&source, 0, source.count, &small_scratch.boxes[0])
    (<RowLoop>loop.function)(rows.data, NULL, NULL, source.count, reals(result))
    return None if is_faulty else result


cdef object suppress_few(Kind kind, Reader reader, double threshold, ndarray boxes, ndarray order):
    cdef bint is_faulty = False
    cdef Source source = source_for(boxes, reader, STRICT, False, &is_faulty)
    cdef Rows rows = read_part(&source, 0, source.count, &small_scratch.boxes[0])
    cdef Suppression job = scan_of(kind, threshold, source.count, &small_scratch.kept[0], &small_scratch.owners[0],
                                   &small_scratch.member[0])
    return None if is_faulty else kept_items(&job, scan_bands(&job, rows, integers(order), False), order)


cdef SmallCalls SMALL_CALLS = SmallCalls(all_sound, matrix_of_few, best_of_few, map_few, suppress_few)
small_calls = PyCapsule_New(&SMALL_CALLS, NULL, NULL)
