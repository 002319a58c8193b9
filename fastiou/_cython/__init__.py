"""The compiled kernels: one source (`kernels.pxi`), and a module per instruction set and float width."""

import importlib
import importlib.util
import os

from fastiou._machine import supported_instruction_sets

# Checked before any import, because a module's start-up code may already use the instructions.
AVAILABLE = [name for name in supported_instruction_sets() if importlib.util.find_spec(f"{__name__}.{name}_float32")]
if not AVAILABLE:
    raise ImportError(
        f"fastiou's kernels are not built in {os.path.dirname(os.path.dirname(__file__))}. In the checkout, run "
        "`pip install -e .` to build them in place. After a plain `pip install .`, import from another folder."
    )

INSTRUCTION_SET = (os.environ.get("FASTIOU_ISA") or AVAILABLE[0]).lower()
if INSTRUCTION_SET not in AVAILABLE:
    raise ValueError(
        f"On this machine, FASTIOU_ISA must be one of {', '.join(map(repr, AVAILABLE))}; got {INSTRUCTION_SET!r}"
    )
float32 = importlib.import_module(f"{__name__}.{INSTRUCTION_SET}_float32")
float64 = importlib.import_module(f"{__name__}.{INSTRUCTION_SET}_float64")
