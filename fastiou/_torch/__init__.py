"""The shared formulas on torch operations, for gradients, other devices and `torch.compile`.

Loaded only once the caller has passed a tensor, so torch is already imported.
"""

from fastiou._torch.boxes import area, clip, code, convert, paired, pairwise
from fastiou._torch.losses import loss_by_formulas, loss_on_cpu, smooth_l1_loss

__all__ = ["area", "clip", "code", "convert", "loss_by_formulas", "loss_on_cpu", "paired", "pairwise", "smooth_l1_loss"]
