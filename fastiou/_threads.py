"""The one thread policy. Threads last for one call, so nothing is left alive to break a fork."""

import _thread
import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType

from fastiou import _machine
from fastiou._options import integer

# Work is counted in pairs times `Kind.cost`. One unit takes about 0.1 ns.
WORK_PER_THREAD = 1_500_000  # `bench/test_tuning.py` times one and two workers on both sides of this
WORK_PER_SLICE = 100_000_000  # Python sees Ctrl-C between slices

# A child forked while another thread imports or compiles would inherit locks that nobody releases.
fork_guard = _thread.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=fork_guard.acquire, after_in_parent=fork_guard.release, after_in_child=fork_guard.release
    )

IMPORTING_PROCESS = os.getpid()

_loaded: dict[str, ModuleType] = {}


def load(name: str) -> ModuleType:
    """Import a module that is too slow to load with the package."""
    if name not in _loaded:
        with fork_guard:
            _loaded[name] = importlib.import_module(name)
    return _loaded[name]


def in_worker_process() -> bool:
    """True in loader and multiprocessing workers, whose siblings already occupy the other cores."""
    process = sys.modules.get("multiprocessing.process")
    return getattr(process, "parent_process", lambda: None)() is not None


def allowance() -> int:
    """The most threads that `workers=None` starts."""
    if in_worker_process():
        return 1
    cores = _machine.usable_cores()
    wish = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(wish)) if wish.isdecimal() and int(wish) > 0 else cores


def thread_count(workers: int | None, work: float) -> int:
    if workers is None:
        paying = int(work // WORK_PER_THREAD)
        return min(paying, allowance()) if paying > 1 else 1
    count = integer("workers", workers, low=-1)
    if count == 0:
        raise ValueError("workers must be a positive integer, -1 for every core, or None; got 0")
    return _machine.usable_cores() if count == -1 else min(count, 256)


def slices(units: int, work: float, at_least: int) -> list[tuple[int, int]]:
    count = min(units, max(at_least, int(work // WORK_PER_SLICE)))
    return [(units * part // count, units * (part + 1) // count) for part in range(count)]


def run(kernel: Callable[..., object], arguments: tuple[object, ...], units: int, work: float, threads: int) -> None:
    """Call `kernel(*arguments, start, stop)` over slices that cover `range(units)`."""
    if threads == 1 and units > 0 and work < WORK_PER_SLICE:
        kernel(*arguments, 0, units)
        return
    # Several slices a thread, taken in turn: a thread that starts late or shares its core takes fewer.
    pending = iter(slices(units, work, 4 * threads if threads > 1 else 1))
    errors: list[BaseException] = []

    def drain(busy: _thread.LockType) -> None:
        with busy:
            try:
                for start, stop in pending:
                    if errors:
                        break
                    kernel(*arguments, start, stop)
            except BaseException as error:
                errors.append(error)

    # `threading.Thread.start` would wait for each thread to wake, which takes as long as a mid-sized job.
    # A thread that wakes after the work is gone finds no slice, so only the busy ones are waited for.
    locks = [_thread.allocate_lock() for _ in range(min(threads, units) - 1)]
    try:
        for lock in locks:
            _thread.start_new_thread(drain, (lock,))
        drain(_thread.allocate_lock())
    except BaseException as error:
        errors.append(error)
    for lock in locks:
        with lock:
            pass
    if errors:
        raise errors[0]
