"""When Numba's threading layer is safe to enter.

GNU OpenMP kills a forked child at its first parallel region, and `workqueue` aborts if two threads enter it.
"""

import multiprocessing
import os
import sys
import threading

import numba

from fastiou._runtime import imports, threads

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags in /proc/self/stat

in_use = threading.Lock()


def _born_of_fork() -> bool:
    """Whether the fork came before fastiou's import, where no hook of ours could see it."""
    if sys.platform != "linux" or not os.path.exists("/proc/self/stat"):
        return False
    with open("/proc/self/stat", "rb") as status:
        return bool(int(status.read().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)


_home_process = None if _born_of_fork() else imports.IMPORTING_PROCESS
_layer: str | None = None


def _start() -> str:
    """Start the layer, and undo its side effects: on the start method, and on the OpenMP that torch shares."""
    torch = sys.modules.get("torch")
    torch_threads = torch.get_num_threads() if torch else None
    method = multiprocessing.get_start_method(allow_none=True)
    numba.get_num_threads()
    if method is None:
        multiprocessing.set_start_method(None, force=True)
    if torch and torch.get_num_threads() != torch_threads:
        torch.set_num_threads(torch_threads)
    return numba.threading_layer()


def is_safe() -> bool:
    global _layer
    if os.getpid() != _home_process or threads.in_worker_process():
        return False
    if _layer is None:
        with imports.fork_guard:
            _layer = _start()
    return _layer != "workqueue" or threading.active_count() == 1
