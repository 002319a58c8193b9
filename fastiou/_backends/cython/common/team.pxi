# Share a range of units among threads that last for one call and never touch Python.
#
# Python threads would queue for the GIL between slices, which costs as much as a mid-sized matrix.

from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdlib cimport free, malloc

cdef extern from "pythread.h":
    # It reads the stack size from the current thread state, so it needs the GIL.
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)
    unsigned long PYTHREAD_INVALID_THREAD_ID
    void PyThread_free_lock(PyThread_type_lock) nogil

cdef enum:
    SPINS = 20000  # tries before sleeping on a lock: waking up takes longer than a last slice does

# On the heap, and freed by the last member to leave: the caller does not wait for a thread that wakes late.
ctypedef struct Team:
    UnitLoop loop
    const void* job
    PyThread_type_lock guard  # for the fields below
    PyThread_type_lock finished  # held until every unit is done
    Py_ssize_t front, back  # the units that nobody has taken
    Py_ssize_t undone
    int threads, members
    Py_ssize_t scratch_size
    char* scratch  # the next member's. The caller owns it, and only a member that holds units may write to it.


cdef void acquire(PyThread_type_lock lock) noexcept nogil:
    for _ in range(SPINS):
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return
    PyThread_acquire_lock(lock, WAIT_LOCK)


cdef void take_slices(Team* team, bint from_front) noexcept nogil:
    """Slices shrink as the work runs out, so all finish together, even a thread that shares its core.

    Working from both ends keeps threads on different pages, so that none waits for another's page fault.
    """
    cdef Py_ssize_t size = 0, start
    cdef char* scratch = NULL
    while True:
        acquire(team.guard)
        if scratch == NULL:
            scratch, team.scratch = team.scratch, team.scratch + team.scratch_size
        team.undone -= size
        if size > 0 and team.undone == 0:
            PyThread_release_lock(team.finished)
        size = steps_of(team.back - team.front, 2 * team.threads)
        if from_front:
            start, team.front = team.front, team.front + size
        else:
            start = team.back = team.back - size
        PyThread_release_lock(team.guard)
        if size == 0:
            return
        team.loop(team.job, start, start + size, scratch)


cdef void leave(Team* team) noexcept nogil:
    acquire(team.guard)
    team.members -= 1
    cdef bint last = team.members == 0
    PyThread_release_lock(team.guard)
    if last:
        PyThread_free_lock(team.guard)
        PyThread_free_lock(team.finished)
        free(team)


cdef void help_out(void* team) noexcept nogil:
    take_slices(<Team*>team, False)
    leave(<Team*>team)


cdef int share(UnitLoop loop, const void* job, Py_ssize_t scratch_size, int threads, Py_ssize_t start,
               Py_ssize_t stop) except -1:
    """Run `loop` over [start, stop) without the GIL. Each thread gets scratch memory of that many bytes."""
    threads = <int>max(1, min(threads, stop - start))
    cdef bytes memory = new_memory(threads * scratch_size)
    cdef char* scratch = <char*>start_of(memory)
    if threads == 1:
        with nogil:
            loop(job, start, stop, scratch)
        return 0
    cdef Team* team = <Team*>malloc(sizeof(Team))
    if team == NULL:
        raise MemoryError
    team[0] = Team(loop, job, PyThread_allocate_lock(), PyThread_allocate_lock(), start, stop, stop - start,
                   threads, threads, scratch_size, scratch)
    if team.guard == NULL or team.finished == NULL:
        raise MemoryError
    acquire(team.finished)
    for _ in range(threads - 1):
        if PyThread_start_new_thread(help_out, team) == PYTHREAD_INVALID_THREAD_ID:
            leave(team)  # the others do its share
    with nogil:
        take_slices(team, True)
        acquire(team.finished)
        PyThread_release_lock(team.finished)
        leave(team)
    return 0
