"""The candidates in a head's raw scores. Those are a small share, so nothing else is computed on or fetched."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import row_shape
from fastiou._arguments.transfers import fetched, is_on_device
from fastiou._backends.cython.tables import kernels_for
from fastiou._drivers import rowwise, torch_drivers
from fastiou._runtime.types import Array


class Found(NamedTuple):
    """One image's candidates, by anchor and then by class."""

    rows: Array
    classes: Array
    scores: Array
    boxes: Array

    def only(self, wanted: Array) -> "Found":
        return Found(*[part[wanted] for part in self])


def _score_table(scores: Any, box_shape: tuple[int, ...], per_class_boxes: bool) -> Any:
    """(N, classes) or (batch, N, classes)."""
    rows = box_shape[:-1]
    if per_class_boxes:
        if scores.shape != rows or len(rows) not in (2, 3):
            raise ValueError(
                "with per_class_boxes, boxes and scores must have shapes (N, classes, 4) and (N, classes), or a batch "
                f"axis before both; got {box_shape} and {tuple(scores.shape)}"
            )
        return scores
    if scores.shape == rows and len(rows) > 1:
        raise ValueError(
            f"boxes {box_shape} with scores {tuple(scores.shape)} could be a box for each class, or a batch with "
            "one class. Pass per_class_boxes=True for the first, or scores[..., None] for the second."
        )
    if rows == (1,) and scores.ndim < 2:
        return scores.reshape(1, math.prod(scores.shape))
    table = scores[..., None] if scores.shape == rows else scores
    if len(rows) > 2 or table.shape[:-1] != rows:
        raise ValueError(
            "boxes and scores must have shapes (N, 4) and (N, classes), or a batch axis before both; got "
            f"{box_shape} and {tuple(scores.shape)}"
        )
    return table


def _objectness_column(objectness: Any, table: Any) -> Any:
    rows = tuple(table.shape[:-1])
    if objectness.shape not in (rows, (*rows, 1)):
        raise ValueError(f"objectness must have shape {rows}, one for each box; got {tuple(objectness.shape)}")
    return objectness.reshape(rows)


def are_no_probabilities(values: Any) -> Any:
    """Of an array or a tensor. What is not finite is only left out."""
    return ((values < 0) | (values > 1)) & (abs(values) < math.inf)


def _sigmoid(logits: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


class Head:
    """A head's output for one image or a batch. A first pass on the raw scores keeps all that could be candidates."""

    def __init__(self, inputs: Inputs, threshold: Any, logits: bool, multi_label: bool, per_class_boxes: bool) -> None:
        self.inputs, self.threshold, self.logits = inputs, threshold, logits
        self.multi_label, self.per_class_boxes = multi_label, per_class_boxes

    def read(self, boxes: Any, scores: Any, objectness: Any) -> tuple[tuple[int, ...], Callable[[int], Found]]:
        """The shape of the table of scores, and the candidates by image."""
        given = [boxes, scores] if objectness is None else [boxes, scores, objectness]
        if all(map(is_on_device, given)) and not hasattr(boxes, "format") and boxes.ndim > 1 and scores.numel() > 0:
            return self._read_on_device(boxes, scores, objectness)
        return self._read_here(*fetched(self.inputs, boxes, scores, objectness))

    def _floors(self, given: Any, scores: Array, is_product: bool) -> tuple[float, float]:
        """What a final score must exceed, and what each raw one then does."""
        if self.threshold is None:
            return -math.inf, -math.inf
        if self.logits or is_product:  # these are computed in float32 at least, whatever the head's precision
            given = scores = per_box.floats(scores[..., :0])
        floor = per_box.score_threshold("score_threshold", self.threshold, given, scores)
        if not self.logits:
            return floor, floor
        least = min(floor, 1) * (1 - 1e-5)  # the slack covers the sigmoid's rounding
        return floor, math.log(least / (1 - least)) - 1e-3 if least > 0 else -math.inf

    def _refuse_logits(self, name: str, found: Any) -> None:
        if found and not self.logits:
            raise ValueError(
                f"{name} holds values outside [0, 1], which are no probabilities. For logits, pass logits=True."
            )

    def _final(self, found: Found, objectness: Array | None, floor: float) -> Found:
        if not self.logits and objectness is None:
            return found
        factors = {"scores": found.scores} | ({} if objectness is None else {"objectness": objectness})
        is_sound, product = np.ones(len(found.rows), bool), np.ones(1, found.scores.dtype)
        for name, raw in factors.items():
            is_sound &= np.isfinite(raw)
            self._refuse_logits(name, are_no_probabilities(raw).any())
            product = product * np.where(is_sound, _sigmoid(raw) if self.logits else raw, 0).astype(product.dtype)
        return found._replace(scores=product).only(is_sound & (product > floor))

    def _read_here(self, boxes: Any, scores: Any, objectness: Any) -> tuple[tuple[int, ...], Callable[[int], Found]]:
        inputs = self.inputs
        admitted, given = inputs.admit(boxes, "boxes"), inputs.array(scores, "scores")
        table = _score_table(given, np.shape(admitted), self.per_class_boxes)
        floor, raw_floor = self._floors(scores, table, objectness is not None)
        if objectness is not None:
            objectness = per_box.floats(_objectness_column(inputs.array(objectness, "objectness"), table))
            self._refuse_logits("objectness", are_no_probabilities(objectness).any())
        if not isinstance(admitted, np.ndarray):
            admitted = rowwise.in_call_format(inputs, inputs.numbers(admitted))

        def candidates(image: int) -> Found:
            place = image if table.ndim == 3 else ...
            likely = None if objectness is None else np.flatnonzero(objectness[place] > raw_floor)
            own = per_box.floats(table[place] if likely is None else table[place][likely])
            own = own if own.itemsize in own.strides else np.ascontiguousarray(own)
            rows, classes, values = kernels_for(own).candidates(own, raw_floor, self.multi_label)
            rows = rows if likely is None else likely[rows]
            chosen = admitted[place][rows, classes] if self.per_class_boxes else admitted[place][rows]
            found = Found(rows, classes, values, chosen)
            return self._final(found, None if likely is None else objectness[place][rows], floor)

        return table.shape, candidates

    def _read_on_device(
        self, boxes: Any, scores: Any, objectness: Any
    ) -> tuple[tuple[int, ...], Callable[[int], Found]]:
        inputs = self.inputs
        if boxes.shape[-1] != inputs.fmt.width:
            boxes = boxes.reshape(row_shape(tuple(boxes.shape), inputs.fmt.width, "boxes", inputs.fmt))
        table = _score_table(scores, tuple(boxes.shape), self.per_class_boxes)
        example = inputs.array(scores.new_empty(0, device="cpu"), "scores")
        floor, raw_floor = self._floors(scores, example, objectness is not None)
        objectness = None if objectness is None else _objectness_column(objectness, table)
        shape = tuple(table.shape)
        if len(shape) == 2:
            boxes, table, objectness = boxes[None], table[None], None if objectness is None else objectness[None]
        places, values = torch_drivers().sifting.candidates(table, objectness, raw_floor, self.multi_label)
        parts = *places, values, boxes.detach()[places if self.per_class_boxes else places[:2]]
        has_logits = None
        if objectness is not None:
            objectness, has_logits = objectness[places[:2]], are_no_probabilities(objectness).any()
        (*columns, chosen), objectness, has_logits = fetched(inputs, parts, objectness, has_logits)
        self._refuse_logits("objectness", has_logits)
        owners, rows, classes, values = (inputs.array(column, "scores") for column in columns)
        found, starts = (
            Found(rows, classes, values, inputs.admit(chosen, "boxes")),
            np.searchsorted(owners, range(len(table) + 1)),
        )
        factors = None if objectness is None else per_box.floats(inputs.array(objectness, "objectness"))

        def candidates(image: int) -> Found:
            own: Any = slice(starts[image], starts[image + 1])
            return self._final(found.only(own), None if factors is None else factors[own], floor)

        return shape, candidates
