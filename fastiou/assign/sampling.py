"""Choosing which matched anchors enter a loss."""

import math
from typing import Any, Generic, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import integer, number
from fastiou._arguments.randomness import generator_of
from fastiou._arguments.transfers import fetched
from fastiou._drivers.batches import Batch
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.assign.match import BACKGROUND, gt_index_of, read_gt_index


class Sample(NamedTuple, Generic[Out]):
    """The ascending int64 indices of the anchors drawn."""

    positive: Out
    negative: Out


def _draw(generator: "np.random.Generator", population: int, most: int) -> Array:
    return np.sort(generator.choice(population, min(population, most), replace=False, shuffle=False))


def _hardest(losses: Array, others: Array, most: int) -> Array:
    """The highest losses, but for the `others`. NaN is the highest, so that the loss still shows it."""
    ranked = np.nan_to_num(per_box.floats(losses), nan=np.finfo(per_box.floats(losses).dtype).max)
    background = np.delete(np.arange(len(losses)), others)
    return np.sort(background[per_box.best_of(ranked[background], min(most, len(background)))])


@torch_state.untraced
def sample_anchors(
    match: tuple[Data[Out], ...] | Data[Out],
    *,
    size: int | None = 256,
    positive_fraction: float = 0.5,
    losses: Data[Out] | None = None,
    rng: Any = None,
    workers: int | None = None,
) -> Any:
    """Draw up to ⌊size × positive_fraction⌋ positives, and background anchors to make up `size`.

    Returns a `Sample`, or a list of them for a batch. Tensors from any device are copied to the CPU and back.

    Args:
        match: An assigner's result, or only its `gt_index`.
        size: None takes every positive, and enough background to make them `positive_fraction` of the sample.
        losses: Each anchor's. The background anchors with the highest are taken, and not drawn. SSD's mining is
            this with `size=None, positive_fraction=0.25`.
        rng: A seed, or a `Generator` of NumPy or torch, from which a batch spawns one for each image. With None,
            tensors draw from torch's global generator, which `torch.manual_seed` fixes, and arrays take fresh
            entropy from the system. Either way, loader workers draw differently.
        workers: For a batch, as in `match_anchors`.

    >>> fastiou.sample_anchors([0, -1, -1, -2], size=2, losses=[5, 1, 3, 9])
    Sample(positive=array([0]), negative=array([2]))
    """
    inputs, fraction = Inputs(), number("positive_fraction", positive_fraction, 0, 1)
    total = None if size is None else integer("size", size)
    if total is None and fraction == 0:
        raise ValueError("with size=None every positive is taken, so positive_fraction must be above 0")
    gt_index, losses = fetched(inputs, gt_index_of(match), losses)
    indices = read_gt_index(inputs, gt_index)
    batch = Batch(inputs, None if indices.ndim == 1 else len(indices), workers, "match")
    count = indices.shape[-1]
    indices, losses_of = indices.reshape(batch.count, count), batch.columns(losses, "losses")
    generator = generator_of(rng, on_tensors=inputs.device is not None)
    generators = [generator] if batch.size is None else generator.spawn(batch.size)

    def one_image(image: int) -> tuple[Array, Array]:
        others = np.flatnonzero(indices[image] != BACKGROUND)
        positives = others[indices[image][others] >= 0]
        if total is None:
            # Rounded first, or a fraction of 1 / 3 would ask for a hair over two for each.
            wanted = math.ceil(round(min(len(positives) * (1 - fraction) / fraction, count), 6))
        else:
            positives = positives[_draw(generators[image], len(positives), int(total * fraction))]
            wanted = total - len(positives)
        if losses is not None:
            return positives, _hardest(
                per_box.column(inputs, losses_of[image], "losses", count, "match"), others, wanted
            )
        # Nearly every anchor is background, so the draw steps over the others.
        ranks = _draw(generators[image], count - len(others), wanted)
        return positives, ranks + np.searchsorted(others - np.arange(len(others)), ranks, side="right")

    return batch.records(Sample, one_image, count * (3 if losses is None else 60))
