"""One image's gts, as kernels see them."""

from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._drivers import rowwise
from fastiou._runtime.types import Array


class GroundTruth:
    """The gts that have area and are not masked. Kernels see only those, so no rule can match any other."""

    def __init__(self, inputs: Inputs, admitted: Any, valid: Any = None) -> None:
        self.count = len(admitted)
        self.valid = None if valid is None else per_box.mask(inputs, valid, "gt_valid", self.count, "gt_boxes")
        if self.valid is not None and isinstance(admitted, np.ndarray):
            admitted = np.where(self.valid[:, None], admitted, 0)
        self.admitted = admitted
        rows = inputs.checked(admitted, "gt_boxes").copy()  # kernels read a gt more than once, and must find the same
        areas = rowwise.areas_of_kernel_rows(rows)
        wanted = areas if self.valid is None else areas * self.valid
        self.indices: Array | None = None if np.count_nonzero(wanted) == self.count else np.flatnonzero(wanted)
        self.rows: Array = rows if self.indices is None else rows[self.indices]

    def unmasked(self, inputs: Inputs, labels: Any) -> Any:
        """The caller's labels, with 0 in place of whatever masked rows hold."""
        if self.valid is None:
            return labels
        return np.where(self.valid, per_box.column(inputs, labels, "gt_labels", self.count, "gt_boxes"), 0)

    def label_indices(self, inputs: Inputs, labels: Any, classes: int) -> Array:
        """Of `rows`, for a table with scores for this many classes."""
        labels = self.unmasked(inputs, labels)
        return per_box.label_indices(inputs, labels, "gt_labels", self.count, "gt_boxes", self.indices, classes)

    def left_over(self, is_matched: Array) -> Array:
        return (~is_matched if self.valid is None else ~is_matched & self.valid).nonzero()[0]

    def unmatched(self, matched: Array) -> Array:
        """Given the caller's indices of matched gts, with repeats."""
        return self.left_over(np.bincount(matched, minlength=self.count) > 0)

    def renumber(self, gt_index: Array, positives: Array) -> Array:
        """Turn a kernel's gt indices into the caller's, in place. Returns the gts that are left unmatched."""
        if self.indices is not None:
            gt_index[positives] = self.indices[gt_index[positives]]
        return self.unmatched(gt_index[positives])
