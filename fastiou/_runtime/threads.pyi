def in_worker_process() -> bool:
    """True in loader and multiprocessing workers, whose siblings already occupy the other cores."""

def allowance() -> int:
    """The most threads that `workers=None` uses."""

def thread_count(workers: int | None, work: float) -> int:
    """For a checked `workers`."""

def image_threads(workers: int | None, images: int, work_each: float) -> int:
    """The Python threads that share a batch."""
