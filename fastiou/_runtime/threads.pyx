"""The one thread policy. Compiled, because threads begin to pay at a few dozen microseconds."""

from cpython.time cimport monotonic_ns
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport getenv, strtol

import sys

from fastiou._runtime import machine

# Work is counted in pairs times `Kind.cost`. One unit takes about 0.04 ns.
# What each thread adds to a call. `bench/test_tuning.py` times one and two workers, back to back and 1 ms apart.
cdef double WORK_TO_CALL_A_HELPER = 75_000, WORK_TO_WAKE_A_HELPER = 400_000
# An image of a batch runs partly in Python. With less work than this, threads would only queue for the GIL.
cdef double WORK_PER_IMAGE = 2_500_000

cdef dict MODULES = sys.modules
cdef int64_t streak_ends = 0


cpdef bint in_worker_process() except -1:
    process = MODULES.get("multiprocessing.process")
    return hasattr(process, "parent_process") and process.parent_process() is not None


cpdef int allowance() except -1:
    if in_worker_process():
        return 1
    cdef const char* setting = getenv("OMP_NUM_THREADS")
    cdef long wish = 0 if setting == NULL else strtol(setting, NULL, 10), cores = machine.usable_cores()
    return <int>(min(cores, wish) if wish > 0 else cores)


cpdef int thread_count(object workers, double work) except -1:
    if workers is not None:
        return machine.usable_cores() if workers == -1 else min(workers, 256)
    if work < 4 * WORK_TO_CALL_A_HELPER:
        return 1
    # Helpers spin for a moment after a job, so in a streak of calls they need no waking.
    global streak_ends
    cdef int64_t now = monotonic_ns()
    cdef double paying = sqrt(work / (WORK_TO_CALL_A_HELPER if now < streak_ends else WORK_TO_WAKE_A_HELPER))
    streak_ends = now + 1000 * SPIN_TIME + <int64_t>(0.04 * min(work, 1e7))
    # n threads take work / n, and a fixed time for each.
    return <int>min(paying, allowance()) if paying >= 2 else 1


def image_threads(workers, Py_ssize_t images, double work_each):
    if images < 2:
        return 1
    return min(images, thread_count(workers, images * work_each / 4 if work_each >= WORK_PER_IMAGE else 0))
