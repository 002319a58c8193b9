"""The compiled kernels: the build for this processor, in each float width."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from fastiou._runtime.machine import supported_instruction_sets

if TYPE_CHECKING:
    from fastiou._backends.cython.interface import Kernels

# Checked before any import, because a module's start-up code may already use the instructions.
AVAILABLE = [name for name in supported_instruction_sets() if importlib.util.find_spec(f"{__name__}.{name}_float32")]
if not AVAILABLE:
    raise ImportError(
        f"fastiou's kernels are not built in {__file__.rpartition('_backends')[0]}. In the checkout, run "
        "`pip install -e .` to build them in place. After a plain `pip install .`, import from another folder."
    )

INSTRUCTION_SET = (os.environ.get("FASTIOU_ISA") or AVAILABLE[0]).lower()
if INSTRUCTION_SET not in AVAILABLE:
    raise ValueError(
        f"On this machine, FASTIOU_ISA must be one of {', '.join(map(repr, AVAILABLE))}; got {INSTRUCTION_SET!r}"
    )
float32: "Kernels" = importlib.import_module(f"{__name__}.{INSTRUCTION_SET}_float32")
float64: "Kernels" = importlib.import_module(f"{__name__}.{INSTRUCTION_SET}_float64")
