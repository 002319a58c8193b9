"""A whole data set's boxes, given as one array an image or as flat arrays with image ids."""

from typing import Any

import numpy as np

from fastiou._arguments import images, per_box
from fastiou._arguments.inputs import CheckedBoxes, Inputs
from fastiou._arguments.options import items_of
from fastiou._runtime.types import Array

END_TO_END = ", with the images end to end,"


class FlatBoxes:
    """Admitted boxes, and the columns that come with them, each as one array."""

    def __init__(self, inputs: Inputs, value: Any, name: str, by_image: bool) -> None:
        self.inputs, self.name = inputs, name
        self.counts: list[int] | None = None
        if not by_image:
            self.rows = inputs.one_set(inputs.admit(value, name), name)
            return
        parts = list(images.admitted_images(inputs, value, name))
        if any(isinstance(part, CheckedBoxes) for part in parts):
            raise TypeError(f"{name} must hold arrays, not Anchors")
        self.counts, self.rows = list(map(len, parts)), np.concatenate(parts or [np.empty((0, inputs.fmt.width))])

    def image_numbers(self) -> Array:
        assert self.counts is not None
        return np.repeat(np.arange(len(self.counts), dtype=np.int64), self.counts)

    def pieces(self, value: Any, name: str) -> list[tuple[Any, str, int, str]]:
        """(value, name, count, owner) for each image, or once for flat arrays."""
        if self.counts is None:
            return [(value, name, len(self.rows), self.name)]
        parts = items_of(name, value, len(self.counts))
        return [(parts[i], f"{name}[{i}]", count, f"{self.name}[{i}]") for i, count in enumerate(self.counts)]

    def column(self, value: Any, name: str) -> Any:
        """Of numbers or booleans, or None for None."""
        if value is None:
            return None
        parts = [per_box.column(self.inputs, *piece) for piece in self.pieces(value, name)]
        return parts[0] if len(parts) == 1 else np.concatenate([part for part in parts if len(part)] or [np.empty(0)])


def is_flat(value: Any, inputs: Inputs) -> bool:
    """False for `[]` too, which may be no images."""
    return not images.holds_images(value, inputs.fmt) and not (isinstance(value, (list, tuple)) and not value)
