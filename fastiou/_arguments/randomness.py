"""The `rng` argument."""

import sys
from typing import Any

import numpy as np

from fastiou._arguments.options import integer


def generator_of(rng: Any, on_tensors: bool) -> "np.random.Generator":
    torch: Any = sys.modules.get("torch")
    if on_tensors if rng is None else isinstance(rng, getattr(torch, "Generator", ())):
        rng = torch.randint(2**62, (2,), generator=rng, device="cpu" if rng is None else rng.device).tolist()
    elif rng is not None and not isinstance(rng, np.random.Generator):
        rng = integer("rng, unless it is a Generator,", rng)
    return np.random.default_rng(rng)
