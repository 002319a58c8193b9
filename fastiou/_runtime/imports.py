"""Imports on first use, which a fork cannot catch half done."""

import _thread
import importlib
import logging  # noqa: F401  (see `fork_guard`)
import os
from types import ModuleType

# A child forked while another thread imports or compiles would inherit locks that nobody releases.
# Fork hooks run newest first, and this one must come before that of `logging`, whose lock those imports need.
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
