"""What a search reads of a head's scores, picked out on their device so that the rest never leaves it."""

import math

import torch
from torch import Tensor

from fastiou._runtime import torch_state
from fastiou._runtime.types import Array


def class_columns(scores: Tensor, images: Array, classes: Array) -> tuple[Tensor, Tensor, Tensor]:
    """Of (B, N, C) scores: some images' columns (K, N), which points are finite, and whether any is no probability."""
    low, high = scores.detach().aminmax(dim=-1)
    is_finite = low.isfinite() & high.isfinite()
    places = torch.from_numpy(images).to(scores.device), torch.from_numpy(classes).to(scores.device)
    return scores.detach().transpose(1, 2)[places], is_finite, (is_finite & ((low < 0) | (high > 1))).any()


def background_costs(scores: Tensor) -> Tensor:
    """SimOTA's cross-entropy of each point against no class at all."""
    wide = scores.detach().to(torch.float32 if torch_state.lacks_float64(scores.device) else torch.float64)
    return -wide.neg().log1p().clamp(min=-100).sum(dim=-1)


def candidates(
    scores: Tensor, objectness: Tensor | None, floor: float, multi_label: bool
) -> tuple[tuple[Tensor, ...], Tensor]:
    """The (images, anchors, classes) of the finite (B, N, C) scores above the floor, and those scores."""
    table = scores.detach().to(torch.promote_types(scores.dtype, torch.float32))
    table = table.nan_to_num(-math.inf, -math.inf, -math.inf)
    if objectness is not None:
        table = table.where((objectness.to(table.dtype) > floor)[..., None], -math.inf)
    if multi_label:
        places = (table > floor).nonzero(as_tuple=True)
        return places, table[places]
    best, classes = table.max(dim=-1)
    places = (best > floor).nonzero(as_tuple=True)
    return (*places, classes[places]), best[places]
