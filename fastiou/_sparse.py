"""Sparse pairs for `overlapping_pairs` and `match_boxes`: when to sort, and how much memory to take."""

from typing import Any

from fastiou import _machine
from fastiou._records import Kind
from fastiou._types import Array

SORT_FROM = 200  # with fewer boxes on either side, measuring every pair is as fast as sorting
EXPECTED_PAIRS_PER_BOX = 16
BYTES_PER_PAIR = 48  # two copies while sorting, each of two indices and a value


def index_for(kernels: Any, kind: Kind, corners: Array, partners: int) -> Any:
    sort = len(corners) >= SORT_FROM <= partners
    return kernels.Index(corners, kind.angled, kernels.spatial_order(corners) if sort else None)


def find_pairs(kernels: Any, kind: Kind, boxes: Any, others: Any, threshold: float, join: int = 0) -> list[Array]:
    """(rows, cols, values) above the threshold between two indexes, in no particular order."""
    possible = boxes.count * others.count
    capacity = min(possible, EXPECTED_PAIRS_PER_BOX * max(boxes.count, others.count))
    most = possible if possible < 1 << 20 else _machine.usable_memory() // BYTES_PER_PAIR
    count, *pairs = kernels.find_pairs(kind, boxes, others, threshold, join, capacity, most)
    if count > capacity:  # that pass only counted, so nothing large was allocated
        _machine.require_memory(
            count * BYTES_PER_PAIR, f"Holding {count:,} or more pairs", "Raise the threshold, or use best_match."
        )
        count, *pairs = kernels.find_pairs(kind, boxes, others, threshold, join, count + 1, most)
    return pairs
