"""The formulas on torch operations, for gradients, other devices and `torch.compile`."""

from fastiou._backends.torch import primitives  # noqa: F401  (registers them)
from fastiou._drivers.on_torch import sifting
from fastiou._drivers.on_torch.losses import loss_by_formulas, loss_on_cpu, smooth_l1_loss
from fastiou._drivers.on_torch.overlaps import paired, pairwise
from fastiou._drivers.on_torch.rowwise import area, clip, code, convert

__all__ = [
    "area",
    "clip",
    "code",
    "convert",
    "loss_by_formulas",
    "loss_on_cpu",
    "paired",
    "pairwise",
    "sifting",
    "smooth_l1_loss",
]
