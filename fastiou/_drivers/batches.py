"""Run a function of one image on a batch: split the arguments, share the images among threads, join the results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastiou._arguments import images, transfers
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import checked_workers
from fastiou._drivers.ground_truth import GroundTruth
from fastiou._runtime import machine, threads
from fastiou._runtime.image_loop import for_each_image
from fastiou._runtime.types import Array


class Batch:
    """The images of one call. A call on one image has a `size` of None, and results without a leading axis."""

    def __init__(self, inputs: Inputs, size: int | None, workers: Any, sized_by: str) -> None:
        self.inputs, self.size, self.workers, self.sized_by = inputs, size, checked_workers(workers), sized_by
        self.count = 1 if size is None else size
        inputs.allow_threads(workers)  # within an image, unless the images are shared out

    def require_size(self, name: str, size: int | None) -> None:
        if size != self.size:
            own, other = ("one image" if count is None else f"a batch of {count}" for count in (size, self.size))
            raise ValueError(f"{name} holds {own}, but {self.sized_by} holds {other}. Give both the same batch axis.")

    def sets(self, value: Any, name: str, are_points: bool = False, may_share: bool = True) -> Any:
        """Each image's admitted boxes or points. One image's, or a batch of one, may serve them all."""
        if not images.holds_images(value, None if are_points else self.inputs.fmt):
            if not may_share:
                self.require_size(name, None)
            return [self.inputs.one_set(images.admitted(self.inputs, value, name, are_points), name)] * self.count
        found = images.admitted_images(self.inputs, value, name, are_points)
        if may_share and len(found) == 1 and self.size is not None:
            return [found[0]] * self.size
        self.require_size(name, len(found))
        return found

    def length_of(self, sets: Any, value: Any, name: str) -> int:
        """The rows that each image has in `sets`, which came from `value`."""
        if self.size is None:
            return len(sets[0])
        lengths = set(map(len, sets))
        if len(lengths) > 1:
            raise ValueError(f"{name} must have as many rows in each image, as the results are stacked. Loop instead.")
        if lengths:
            return lengths.pop()
        shape = images.first_shape(value)  # an empty batch still has a shape
        return shape[images.holds_images(value, self.inputs.fmt)]

    def columns(self, value: Any, name: str) -> list[Any]:
        """Each image's labels or masks."""
        if value is None or self.size is None:
            return [value] * self.count
        return images.columns_by_image(self.inputs, value, name, self.size)

    def shared_columns(self, value: Any, name: str, length: int, widest: int = 1) -> list[Any]:
        """Like `columns`, where one image's may serve them all."""
        shape = () if value is None or self.size is None else images.first_shape(value)
        if len(shape) < 2 or (len(shape) == 2 and shape[0] == length and shape[1] <= widest):
            return [value] * self.count
        return [next(iter(value))] * self.count if self.size and shape[0] == 1 else self.columns(value, name)

    def prepared(self, prepare: Callable[[Any], Any], values: Any) -> Callable[[int], Any]:
        """`prepare(values[image])` by image, computed once if they all share a value."""
        if self.size is None or (isinstance(values, list) and len(set(map(id, values))) == 1):
            shared = prepare(values[0])
            return lambda image: shared
        return lambda image: prepare(values[image])

    def run(
        self, function: Callable[[int], Sequence[Any]], work_each: float, stacked: Sequence[tuple[int, Any]] = ()
    ) -> tuple[list[Array], list[Sequence[Any]]]:
        """The first results of `function(image)`, whose lengths and dtypes are `stacked`, and each image's others."""
        if self.size is None:
            results = function(0)
            return list(results[: len(stacked)]), [results[len(stacked) :]]
        size = self.size * sum(length * np.dtype(dtype).itemsize for length, dtype in stacked)
        machine.require_memory(size, f"The results of {self.size:,} images", "Work in parts.")
        outputs = [np.empty((self.size, length), dtype) for length, dtype in stacked]

        def one_image(image: int) -> Sequence[Any]:
            results = function(image)
            for output, result in zip(outputs, results, strict=False):  # while it is still in the cache
                output[image] = result
            return results[len(outputs) :]

        across = threads.image_threads(self.workers, self.count, work_each)
        if across > 1:
            self.inputs.allow_threads(1)
        return outputs, for_each_image(one_image, self.size, across)

    def places(self, indices: Sequence[Array]) -> tuple[Array, ...]:
        """Each image's indices end to end, after the images that they belong to."""
        owners = np.repeat(np.arange(self.count, dtype=np.int64), [len(part) for part in indices])
        return owners, np.concatenate([np.empty(0, np.int64), *indices])

    def listed(self, indices: Sequence[Array]) -> Array:
        """One image's indices, or a batch's as (K, 2): the image and the index."""
        return indices[0] if self.size is None else np.column_stack(self.places(indices))

    def scattered(self, shape: tuple[int, int], parts: Sequence[Sequence[Array]], by_cell: bool = False) -> Any:
        """Each image's table of zeros, but for (rows, their values), or (rows, columns, values) if `by_cell`."""
        if self.size is None:
            return transfers.scattered(self.inputs, shape, tuple(parts[0][:-1]), parts[0][-1])
        places = self.places([part[0] for part in parts])
        if by_cell:
            places += self.places([part[1] for part in parts])[1:]
        values = np.concatenate([np.empty(0 if by_cell else (0, shape[1]), self.inputs.dtype), *[p[-1] for p in parts]])
        return transfers.scattered(self.inputs, (self.size, *shape), places, values)

    def records(self, record: Any, function: Callable[[int], Sequence[Array]], work_each: float) -> Any:
        """A named tuple of `function(image)`, or a list of them."""
        results = transfers.records(self.inputs, record, self.run(function, work_each)[1])
        return results[0] if self.size is None else results


class LabelledBatch(Batch):
    """A batch whose gts say how many images it has."""

    def __init__(self, inputs: Inputs, gt_boxes: Any, gt_valid: Any, workers: Any) -> None:
        is_batch = images.holds_images(gt_boxes, inputs.fmt)
        super().__init__(inputs, len(gt_boxes) if is_batch else None, workers, "gt_boxes")
        self._gts, self._valid = self.sets(gt_boxes, "gt_boxes", may_share=False), self.columns(gt_valid, "gt_valid")

    def gts(self, image: int) -> GroundTruth:
        """Call it only once every argument has been admitted."""
        return GroundTruth(self.inputs, self._gts[image], self._valid[image])

    def work(self, anchors: int, per_anchor: float, per_pair: float) -> float:
        """Of a typical image, in the units of `threads`."""
        if self.size is None:
            return 0
        counts = [
            np.count_nonzero(valid) if isinstance(valid, np.ndarray) else len(gts)
            for gts, valid in zip(self._gts, self._valid, strict=True)
        ]
        return anchors * (per_anchor + per_pair * sum(counts) / max(self.size, 1))

    def matches(self, function: Callable[[int], Sequence[Any]], length: int, work_each: float) -> Any:
        """The fields of a `Match`, and each image's further results, from (gt_index, overlap, unmatched, ...)."""
        dense, others = self.run(function, work_each, [(length, np.int64), (length, self.inputs.dtype)])
        fields = *dense, self.listed([results[0] for results in others])
        return list(map(self.inputs.output, fields)), [results[1:] for results in others]
