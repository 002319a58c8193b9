"""The one thread policy. Threads last for one call, so nothing is left alive to break a fork."""

import os
import sys
from collections.abc import Callable
from typing import TypeVar

from fastiou._runtime import imports, machine

Job = TypeVar("Job")
Result = TypeVar("Result")

# Work is counted in pairs times `Kind.cost`. One unit takes about 0.1 ns.
WORK_PER_THREAD = 700_000  # `bench/test_tuning.py` times one and two workers on both sides of this
WORK_PER_SLICE = 500_000_000
# An image of a batch runs partly in Python. With less work than this, threads would only queue for the GIL.
WORK_PER_IMAGE = 2_500_000


def in_worker_process() -> bool:
    """True in loader and multiprocessing workers, whose siblings already occupy the other cores."""
    process = sys.modules.get("multiprocessing.process")
    return getattr(process, "parent_process", lambda: None)() is not None


def allowance() -> int:
    """The most threads that `workers=None` starts."""
    if in_worker_process():
        return 1
    cores = machine.usable_cores()
    wish = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(wish)) if wish.isdecimal() and int(wish) > 0 else cores


def thread_count(workers: int | None, work: float) -> int:
    """For a checked `workers`."""
    if workers is None:
        paying = int(work // WORK_PER_THREAD)
        return min(paying, allowance()) if paying > 1 else 1
    return machine.usable_cores() if workers == -1 else min(workers, 256)


def run(kernel: Callable[[Job, int, int, int], object], job: Job, units: int, work: float, threads: int) -> None:
    """Call `kernel(job, threads, start, stop)` on slices of `range(units)`, short enough for Ctrl-C."""
    count = min(-(-units // threads), 1 + int(work // (WORK_PER_SLICE * threads)))
    for part in range(count):
        kernel(job, threads, units * part // count, units * (part + 1) // count)


def image_threads(workers: int | None, images: int, work_each: float) -> int:
    """For a checked `workers`."""
    if images < 2:
        return 1
    return min(images, thread_count(workers, images * work_each / 4 if work_each >= WORK_PER_IMAGE else 0))


def for_each_image(function: Callable[[int], Result], images: int, threads: int) -> list[Result]:
    """`function(image)` for each image of a batch, in order. An error says which image it is about."""

    def named(image: int) -> Result:
        try:
            return function(image)
        except (ValueError, TypeError) as error:
            error.args = (f"in image {image}: {error}",)
            raise

    if threads == 1:
        return list(map(named, range(images)))
    with imports.load("concurrent.futures.thread").ThreadPoolExecutor(threads) as pool:
        return list(pool.map(named, range(images)))
