"""The arguments of the assigners that read a head's predictions, and what those fetch from a device."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from fastiou._arguments import images, per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import switch
from fastiou._arguments.transfers import fetched, is_on_device
from fastiou._drivers import rowwise, torch_drivers
from fastiou._drivers.batches import LabelledBatch
from fastiou._drivers.heads import are_no_probabilities
from fastiou._runtime.types import Array
from fastiou.anchors import centre_index
from fastiou.assign.adaptive import give_nearest
from fastiou.assign.match import BACKGROUND
from fastiou.grids import coordinates

if TYPE_CHECKING:
    from fastiou._backends.cython.interface import Scene

Assigner = TypeVar("Assigner", bound="Scene")


class _Scores(NamedTuple):
    """One image's class probabilities. From a device there are only some columns, and what they lack is summed up."""

    table: Array
    classes: Array | None = None
    """Of the columns, ascending."""
    is_finite: Array | None = None
    background_costs: Array | None = None

    def finite_points(self) -> Array | None:
        """None if all are. Logits are refused."""
        # As unsigned integers, the floats in [0, 1] are the smallest, so one pass clears the usual case.
        table, bits = self.table, f"u{self.table.itemsize}"
        if self.classes is not None or table.view(bits).max(initial=0) <= np.ones(1, table.dtype).view(bits)[0]:
            return self.is_finite
        per_box.refuse("pred_scores", table, are_no_probabilities(table), "be probabilities in [0, 1], not logits")
        return np.asarray(np.isfinite(table).all(axis=1))


def _fetch_columns(
    inputs: Inputs, scores: Any, gt_labels: Any, with_background: bool, others: Sequence[Any]
) -> tuple[list[_Scores] | None, Sequence[Any]]:
    """Each image's columns for its own labels, or None if the scores are no probabilities. The others come along."""
    if scores.ndim == 2:
        scores, gt_labels = scores[None], [gt_labels]
    labels = [
        inputs.array(own, "gt_labels") for own in images.columns_by_image(inputs, gt_labels, "gt_labels", len(scores))
    ]
    classes = [np.unique(own[(own >= 0) & (own < scores.shape[2])].astype(np.int64)) for own in labels]
    counts, sifting = list(map(len, classes)), torch_drivers().sifting
    summary = sifting.class_columns(scores, np.repeat(np.arange(len(scores)), counts), np.concatenate(classes))
    costs = sifting.background_costs(scores) if with_background else None
    (columns, is_finite, has_logits), costs, *others = fetched(inputs, summary, costs, *others)
    if has_logits:
        return None, others
    tables = np.split(per_box.floats(inputs.array(columns, "pred_scores")), np.cumsum(counts)[:-1])
    costs = [None] * len(scores) if costs is None else costs.double().numpy()
    return list(map(_Scores, [table.T for table in tables], classes, is_finite.numpy(), costs)), others


class Predictions:
    """The points, predictions and gts of a call. `strides` is only fetched with them."""

    def __init__(
        self,
        inputs: Inputs,
        points: Any,
        boxes: Any,
        scores: Any,
        gt_boxes: Any,
        gt_labels: Any,
        gt_valid: Any,
        workers: Any,
        strides: Any = None,
    ) -> None:
        others: Sequence[Any] = coordinates(points), boxes, gt_boxes, gt_valid, strides
        columns = None
        if is_on_device(scores) and scores.ndim in (2, 3) and scores.numel() > 0:
            (gt_labels,) = fetched(inputs, gt_labels)  # these say which columns are read
            columns, others = _fetch_columns(inputs, scores, gt_labels, strides is not None, others)
        if columns is None:
            scores, gt_labels, *others = fetched(inputs, scores, gt_labels, *others)
            scores = per_box.floats(inputs.array(scores, "pred_scores"))
            scores = scores.reshape(0, 0) if scores.shape == (0,) else scores
        xy, boxes, gt_boxes, gt_valid, self.strides = others
        self.inputs = inputs
        self.batch = batch = LabelledBatch(inputs, gt_boxes, gt_valid, workers)
        sets, self.boxes = batch.sets(xy, "points", are_points=True), batch.sets(boxes, "pred_boxes", may_share=False)
        self.count, leading = batch.length_of(sets, xy, "points"), () if batch.size is None else (batch.size,)
        if (
            scores.shape[:-1] != (*leading, self.count)
            or batch.length_of(self.boxes, boxes, "pred_boxes") != self.count
        ):
            raise ValueError(
                f"points, pred_boxes and pred_scores must have shapes (N, 2), (N, {inputs.fmt.width}) and "
                f"(N, classes), the last two after any batch axis; got {images.first_shape(xy)}, "
                f"{images.first_shape(boxes)} and {tuple(scores.shape)}"
            )
        self.classes: int = scores.shape[-1]
        self.scores = columns or list(map(_Scores, scores if leading else [scores]))
        self.labels = batch.columns(gt_labels, "gt_labels")
        self.centres_of = batch.prepared(lambda own: centre_index(per_box.points(inputs, own, "points")), sets)


class Image:
    """One image of `Predictions`, checked."""

    def __init__(self, predictions: Predictions, number: int) -> None:
        self.inputs = inputs = predictions.inputs
        self.gts, self.centres = predictions.batch.gts(number), predictions.centres_of(number)
        given, self.scores = predictions.boxes[number], predictions.scores[number]
        classes = predictions.classes if predictions.count else 2**63
        self.labels = self.gts.label_indices(inputs, predictions.labels[number], classes)
        self.columns = self.labels if self.scores.classes is None else np.searchsorted(self.scores.classes, self.labels)
        self.boxes = inputs.predictions(given)
        usable = rowwise.usable_predictions(inputs, given, self.boxes, were_clamped=True)
        self.usable = np.ones(predictions.count, bool) if usable is None else usable
        if usable is not None:
            self.boxes = np.where(usable[:, None], self.boxes, inputs.dtype(0))
        if (is_finite := self.scores.finite_points()) is not None:
            self.usable &= is_finite

    def assign(
        self, assigner: type[Assigner], kind: str, nearest_fallback: bool, run: Callable[[Assigner], Array]
    ) -> Array:
        nearest_fallback = switch("nearest_fallback", nearest_fallback)
        if len(self.boxes) == 0 or len(self.labels) == 0:
            return np.full(len(self.boxes), BACKGROUND, np.int64)
        scene = assigner(
            kind=self.inputs.kind(kind),
            points=self.centres,
            predicted=self.boxes,
            scores=self.scores.table,
            usable=self.usable,
            gts=self.gts.rows,
            labels=self.columns,
        )
        gt_index = run(scene)
        if nearest_fallback:
            give_nearest(self.inputs, self.centres, self.gts, gt_index, self.usable)
        return gt_index
