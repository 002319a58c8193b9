# Share a range of units between the caller and helper threads, which never touch Python.
#
# Starting a thread costs as much as a mid-sized matrix, so a helper stays for the calls that follow: it spins for about
# as long as waking it would take, then sleeps, and soon ends. The caller never waits for a helper that has not begun.

from cpython.exc cimport PyErr_SetString
from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.time cimport monotonic_ns
from libc.stdlib cimport free, malloc

from fastiou._runtime.threads cimport SPIN_TIME

import os
import threading
import time

cdef extern from "pythread.h":
    # It reads the stack size from the current thread state, so it needs the GIL.
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)
    unsigned long PyThread_get_thread_ident() nogil
    unsigned long PYTHREAD_INVALID_THREAD_ID
    void PyThread_free_lock(PyThread_type_lock) nogil
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible) nogil

cdef extern from "Python.h":
    int signal_raised "PyErr_CheckSignals"()  # leaves the exception pending, for `share` to raise

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t*)
    int fesetenv(const fenv_t*)

cdef enum:  # in microseconds
    LINGER_TIME = 1_000_000
    SIGNAL_TIME = 50_000  # looking for Ctrl-C takes the GIL, for which a busy Python thread makes one wait

cdef struct Team:  # one call's
    UnitLoop loop
    const void* job
    fenv_t float_mode  # the caller's, which may flush subnormal numbers
    char* scratch
    Py_ssize_t scratch_size
    Py_ssize_t front, back  # the units that nobody has taken
    int threads
    int joined, helping  # helpers: so far, and now
    bint is_interrupted, is_awaited
    PyThread_type_lock finished  # released by the last helper to leave, if the caller waits for it
    int64_t signals_due, forks
    Team* next

cdef struct Helper:
    PyThread_type_lock summons
    Helper* next

cdef struct Pool:
    PyThread_type_lock guard  # for the pool, and for the fields of its teams that change
    Team* teams
    Helper* idle  # the most recent first, as it may still be spinning
    int helpers, wanted
    int closers  # threads that are about to fork
    int64_t forks
    unsigned long main_thread

cdef Pool pool = Pool(PyThread_allocate_lock(), NULL, NULL, 0, 0, 0, 0, threading.main_thread().ident)


cdef bint acquired_within(PyThread_type_lock lock, long long microseconds) noexcept nogil:
    if PyThread_acquire_lock(lock, NOWAIT_LOCK):
        return True
    cdef int64_t deadline = monotonic_ns() + 1000 * SPIN_TIME
    while monotonic_ns() < deadline:
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return True
    return PyThread_acquire_lock_timed(lock, microseconds, False)


cdef inline void lock_pool() noexcept nogil:
    acquired_within(pool.guard, -1)


cdef inline void unlock_pool() noexcept nogil:
    PyThread_release_lock(pool.guard)


cdef void take_slices(Team* team, int number) noexcept nogil:
    """Called with the pool locked. Slices shrink as the work runs out, so all finish together.

    Working from both ends keeps threads on different pages, so that none waits for another's page fault.
    """
    cdef Member member = Member(number, team.scratch + number * team.scratch_size, 0, team, False)
    cdef Py_ssize_t size, start
    while team.front < team.back and not team.is_interrupted:
        size = steps_of(team.back - team.front, 2 * team.threads)
        if number == 0:
            start, team.front = team.front, team.front + size
        else:
            start = team.back = team.back - size
        unlock_pool()
        team.loop(team.job, start, start + size, &member)
        lock_pool()


cdef bint helped_a_team() noexcept nogil:
    cdef Team* team = pool.teams
    while team != NULL and team.joined == team.threads - 1:
        team = team.next
    if team == NULL:
        return False
    team.joined, team.helping = team.joined + 1, team.helping + 1
    fesetenv(&team.float_mode)
    take_slices(team, team.joined)
    team.joined, team.helping = team.threads - 1, team.helping - 1  # no work is left, so nobody else need join
    if team.helping == 0 and team.is_awaited:
        PyThread_release_lock(team.finished)
    return True


cdef bint was_summoned(Helper* helper) noexcept nogil:
    """Wait among the idle helpers."""
    helper.next, pool.idle = pool.idle, helper
    unlock_pool()
    cdef bint in_time = acquired_within(helper.summons, LINGER_TIME)
    lock_pool()
    if in_time:
        return True
    cdef Helper** link = &pool.idle
    while link[0] != NULL and link[0] != helper:
        link = &link[0].next
    if link[0] == NULL:  # a caller picked it at the last moment
        return PyThread_acquire_lock(helper.summons, WAIT_LOCK)
    link[0] = helper.next
    return False


cdef void serve(void* helper) noexcept nogil:
    lock_pool()
    while helped_a_team() or (pool.closers == 0 and was_summoned(<Helper*>helper)):
        pass
    pool.helpers -= 1
    unlock_pool()
    PyThread_free_lock((<Helper*>helper).summons)
    free(helper)


cdef PyThread_type_lock held_lock() noexcept:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock != NULL:
        PyThread_acquire_lock(lock, NOWAIT_LOCK)
    return lock


cdef void summon(int count) noexcept:
    """Wake up to this many idle helpers. The pool is not locked while the system does that."""
    cdef Helper* helper
    for _ in range(count):
        lock_pool()
        helper = pool.idle
        pool.idle = NULL if helper == NULL else helper.next
        unlock_pool()
        if helper == NULL:
            return
        PyThread_release_lock(helper.summons)


cdef bint started_a_helper() noexcept:
    cdef Helper* helper = <Helper*>malloc(sizeof(Helper))
    if helper == NULL:
        return False
    helper.summons = held_lock()
    if helper.summons != NULL:
        if PyThread_start_new_thread(serve, helper) != PYTHREAD_INVALID_THREAD_ID:
            return True
        PyThread_free_lock(helper.summons)
    free(helper)
    return False


cdef void recruit(Team* team) noexcept:
    """Where the system refuses a thread, the others do its share."""
    lock_pool()
    team.next, pool.teams, pool.wanted = pool.teams, team, pool.wanted + team.threads - 1
    cdef int missing = max(pool.wanted - pool.helpers, 0)
    pool.helpers += missing
    unlock_pool()
    summon(team.threads - 1)
    while missing > 0 and started_a_helper():
        missing -= 1
    if missing > 0:
        lock_pool()
        pool.helpers -= missing
        unlock_pool()


cdef void lead(Team* team) noexcept nogil:
    """Do the caller's share, and wait for the helpers that hold a slice."""
    lock_pool()
    take_slices(team, 0)
    team.joined, team.is_awaited = team.threads - 1, team.helping > 0
    if team.is_awaited:
        unlock_pool()
        while team.forks == pool.forks and not acquired_within(team.finished, SIGNAL_TIME):
            look_for_signals(team)
        lock_pool()
    cdef Team** link = &pool.teams
    while link[0] != NULL and link[0] != team:
        link = &link[0].next
    if link[0] == team:  # which the child of a fork has forgotten
        link[0], pool.wanted = team.next, pool.wanted - (team.threads - 1)
    unlock_pool()


cdef void look_for_signals(Team* team) noexcept nogil:
    """On the caller's thread, which alone sets `is_interrupted`."""
    # Only the main thread gets signals. At exit, any other would be ended on taking the GIL, with helpers on its stack.
    if team.is_interrupted or PyThread_get_thread_ident() != pool.main_thread:
        return
    with gil:
        if not signal_raised():
            if team.threads == 1 or team.forks == pool.forks:
                return
            PyErr_SetString(RuntimeError, "a signal handler forked during the call, and this child lacks its threads")
    lock_pool()
    team.is_interrupted = True
    unlock_pool()


cdef bint is_interrupted(Member* member) noexcept nogil:
    cdef Team* team = <Team*>member.team
    if team == NULL:  # a small call
        return False
    if member.number == 0 and monotonic_ns() > team.signals_due:
        if team.signals_due > 0:
            look_for_signals(team)
        team.signals_due = monotonic_ns() + 1000 * SIGNAL_TIME
    lock_pool()
    cdef bint result = team.is_interrupted
    unlock_pool()
    return result


cdef int64_t reserve(int64_t* total, int64_t count) noexcept nogil:
    """Add to a total that threads share, and return what it was."""
    lock_pool()
    cdef int64_t before = total[0]
    total[0] += count
    unlock_pool()
    return before


cdef int share(UnitLoop loop, const void* job, Py_ssize_t units, int threads, Py_ssize_t scratch_size) except -1:
    """Run `loop` over [0, units) without the GIL. Each thread gets scratch memory of that many bytes."""
    cdef Team team
    memset(&team, 0, sizeof(Team))
    team.loop, team.job, team.back, team.threads = loop, job, units, <int>max(1, min(threads, units))
    team.scratch_size, team.forks = padded_to(scratch_size, CACHE_LINE), pool.forks
    cdef bytes memory = new_memory(team.threads * team.scratch_size)
    team.scratch = <char*>start_of(memory)
    cdef Member alone = Member(0, team.scratch, 0, &team, False)
    if team.threads > 1:
        team.finished = held_lock()
        if team.finished == NULL:
            raise MemoryError
        fegetenv(&team.float_mode)
        recruit(&team)
        with nogil:
            lead(&team)
        PyThread_free_lock(team.finished)
    elif units > 0:
        with nogil:
            loop(job, 0, units, &alone)
    return -1 if team.is_interrupted else 0


def helper_count():
    lock_pool()
    cdef int count = pool.helpers
    unlock_pool()
    return count


def dismiss_helpers():
    """Before a fork, so that no thread of ours is left, unless another thread is in a call."""
    lock_pool()
    pool.closers += 1
    unlock_pool()
    try:
        while helper_count() > 0 and pool.teams == NULL:
            summon(helper_count())
            time.sleep(1e-4)  # after the last has signed off, this also lets it end
    finally:
        lock_pool()
        pool.closers -= 1
        unlock_pool()


def forget_helpers():
    """In the child of a fork, where a thread that no longer exists may hold the guard."""
    global pool
    pool = Pool(PyThread_allocate_lock(), NULL, NULL, 0, 0, 0, pool.forks + 1, PyThread_get_thread_ident())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=dismiss_helpers, after_in_child=forget_helpers)
