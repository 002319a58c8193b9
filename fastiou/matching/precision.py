"""Average precision over a data set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.classes import comparable
from fastiou._arguments.data_sets import END_TO_END, FlatBoxes, is_flat
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, choose, integer
from fastiou._arguments.transfers import fetched
from fastiou._backends.cython import common
from fastiou._drivers import evaluation
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import machine, torch_state
from fastiou._runtime.tables import as_table
from fastiou._runtime.types import Array, Data

# To the bit as pycocotools and the Python kits of VOC and DOTA have them. Under `all` they only sample the curves.
_RECALLS = {"coco": np.linspace(0, 1, 101), "voc07": np.arange(0, 1.1, 0.1), "all": np.linspace(0, 1, 101)}
_COCO_AREAS = [(0, math.inf), (0, 32**2), (32**2, 96**2), (96**2, math.inf)]
_COCO_CAPS = (1, 10, 100)
_STAT_NAMES = ["AP", "AP 0.50", "AP 0.75", "AP small", "AP medium", "AP large"]
_STAT_NAMES += ["AR of 1", "AR of 10", "AR", "AR small", "AR medium", "AR large"]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result of `average_precision`. It prints as a table. A class without gts that count is left out."""

    ap: float
    """The mean over classes and thresholds, or NaN if no gt counts."""
    stats: Array | None
    """COCO's twelve figures in pycocotools' order, with −1 where one is undefined. None under other protocols."""
    per_class: dict[Any, float]
    """By class, in ascending order."""
    thresholds: Array
    recall: Array
    """Where the curves are sampled."""
    precision: Array
    """The interpolated curves: (thresholds, recall, classes), with classes as in `per_class`."""

    def __repr__(self) -> str:
        figures = [("AP", self.ap)] if self.stats is None else zip(_STAT_NAMES, self.stats.tolist(), strict=True)
        by_class = [(f"AP of {label}", value) for label, value in self.per_class.items() if len(self.per_class) > 1]
        return as_table([*figures, *by_class])


def _numbered(inputs: Inputs, pieces: list[tuple[Any, str, int, str]]) -> tuple[Array, int, Array]:
    """Ids that ascend as the labels do, their range, and the labels."""
    labels, numbers = comparable(inputs, *pieces) if pieces else (np.empty(0, np.int64),) * 2
    if numbers is not labels:  # text, which is numbered as it first appears
        firsts = np.empty(numbers.max() + 1, np.int64)
        firsts[numbers] = np.arange(len(numbers))
        numbers = np.argsort(np.argsort(labels[firsts]))[numbers]
    return *common.dense_ids(numbers), labels


def _ranking(scores: Array, image_ids: Array) -> Array:
    """Best first, and among equals as pycocotools has them: by image, and then by row."""
    order = per_box.ranking(scores)  # which also checks them, and names the caller's row
    if (image_ids[1:] >= image_ids[:-1]).all():
        return order
    by_image = common.grouped(np.arange(len(scores)), image_ids, image_ids.max() + 1)
    return by_image[per_box.ranking(scores[by_image])]


def _mean(values: Array, otherwise: float = -1.0) -> float:
    return float(values.mean()) if values.size else otherwise


class _Curves:
    """A matched data set, with its detections by class and then best first."""

    def __init__(
        self, contest: evaluation.Contest, taken: evaluation.Taken, order: Array, classes: Array, class_count: int
    ) -> None:
        self.contest, self.ranks, self.order, self.slots = contest, taken.ranks, order, taken.slots.take(order)
        # Each area range walks the rows of what was taken, so they are put in that order once.
        takers = np.flatnonzero(self.slots >= 0)
        self.gt_index, self.taker_ranks = taken.gt_index.take(self.slots[takers], axis=0), taken.ranks[order[takers]]
        self.slots[takers] = np.arange(len(takers))
        self.starts = np.append(0, np.bincount(classes[: len(order)], minlength=class_count).cumsum())
        self.gt_classes = classes[len(order) :]
        self.totals = [np.bincount(self.gt_classes[~ignored], minlength=class_count) for ignored in contest.gt_ignored]

    def of(self, area_range: int, most: int, points: Array) -> tuple[Array, ...]:
        """For the classes that have gts: their ids, and by threshold the sampled curve, its area and the recall."""
        (least, largest), totals = self.contest.area_ranges[area_range], self.totals[area_range]
        counts = (self.ranks < most) & (self.contest.areas >= least) & (self.contest.areas <= largest)
        samples, areas, hits = common.precision_curves(
            starts=self.starts,
            slots=self.slots,
            counts=counts if counts.all() else counts.take(self.order),
            gt_index=self.gt_index[:, area_range],
            gt_ignored=self.contest.gt_ignored[area_range],
            totals=totals,
            points=points,
        )
        present = np.flatnonzero(totals)
        return present, samples[present], areas[present], hits[present] / totals[present, None]

    def capped_recalls(self, caps: Sequence[int]) -> list[float]:
        """The mean recall of each image's best few detections of a class. They take what they took among all."""
        curve_count = np.count_nonzero(self.totals[0]) * self.gt_index.shape[2]
        shares = np.append(~self.contest.gt_ignored[0] / self.totals[0][self.gt_classes].clip(1), 0)
        gains = [shares.take(self.gt_index[self.taker_ranks < cap, 0]).sum() for cap in caps]
        return [gain / curve_count if curve_count else -1.0 for gain in gains]

    def coco_stats(self, whole: tuple[Array, ...], thresholds: Array, most: int) -> Array:
        ranges = [whole, *[self.of(number, most, _RECALLS["coco"]) for number in range(1, len(_COCO_AREAS))]]
        precisions = [whole[1], *[whole[1][:, np.isclose(thresholds, level)] for level in (0.5, 0.75)]]
        precisions += [curves[1] for curves in ranges[1:]]
        recalls = [*self.capped_recalls(_COCO_CAPS[:2]), *[_mean(curves[3]) for curves in ranges]]
        return np.array([*map(_mean, precisions), *recalls])


@torch_state.untraced
def average_precision(
    boxes: Data[Any],
    scores: Data[Any],
    gt_boxes: Data[Any],
    *,
    images: Data[Any] | None = None,
    gt_images: Data[Any] | None = None,
    classes: Data[Any] | None = None,
    gt_classes: Data[Any] | None = None,
    gt_crowd: Data[Any] | None = None,
    gt_ignore: Data[Any] | None = None,
    gt_areas: Data[Any] | None = None,
    kind: KindLike = "iou",
    thresholds: Sequence[float] | Array | float | None = None,
    matching: str = "coco",
    interpolation: str = "coco",
    max_detections: int | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Evaluation:
    """Average precision by COCO's, VOC's, DOTA's or ActivityNet's protocol, in float64.

    Give each argument as one array an image, or as a flat array with `images` and `gt_images`. Among equal scores,
    the image with the lower id comes first, and then the earlier row. COCO's area ranges, its cap and `stats` apply
    only to upright boxes with `coco` matching and interpolation.

    Args:
        images, gt_images: Each row's image. Both numbers or both text.
        classes, gt_classes, gt_crowd, gt_ignore, gt_areas, kind: As for `match_detections`.
        thresholds: By default 0.50, 0.55, …, 0.95, or 0.5 alone with `voc` matching.
        matching: `coco` takes the best free gt. `voc` takes the best gt, and is a false positive if that one is
            taken; an ignored gt then absorbs any number of detections.
        interpolation: `coco` averages the precision at 101 recalls and `voc07` at 11. `all` is the area under it.
        max_detections: For each image and class. By default 100 where COCO's cap applies, and otherwise all.

    >>> boxes, gts = [[[0, 0, 9, 9], [20, 0, 29, 9]], [[0, 0, 9, 9]]], [[[0, 0, 9, 9]], [[0, 0, 9, 9]]]
    >>> fastiou.average_precision(boxes, [[0.9, 0.8], [0.7]], gts, interpolation="all")
    AP  0.833
    """
    inputs = evaluation.in_float64(fmt, inverted)
    chosen, as_voc = inputs.kind(kind), choose("matching", matching, {"coco": False, "voc": True})
    points = choose("interpolation", interpolation, _RECALLS)
    is_coco = inputs.fmt.shape is UPRIGHT and not as_voc and points is _RECALLS["coco"]
    usual = 0.5 if as_voc else evaluation.COCO_THRESHOLDS
    levels = evaluation.read_thresholds(usual if thresholds is None else thresholds, chosen)
    if (classes is None) != (gt_classes is None):
        raise ValueError("give both classes and gt_classes, or neither")
    given = boxes, scores, gt_boxes, images, gt_images, classes, gt_classes, gt_crowd, gt_ignore, gt_areas
    boxes, scores, gt_boxes, images, gt_images, classes, gt_classes, gt_crowd, gt_ignore, gt_areas = fetched(
        inputs, *given
    )
    by_image = images is None and gt_images is None
    if (images is None) != (gt_images is None) or (by_image and (is_flat(boxes, inputs) or is_flat(gt_boxes, inputs))):
        raise ValueError(
            "flat arrays could be one image or many, so they need both images and gt_images. "
            "Otherwise pass a list with one array an image, such as [boxes] for one."
        )
    found, truth = FlatBoxes(inputs, boxes, "boxes", by_image), FlatBoxes(inputs, gt_boxes, "gt_boxes", by_image)
    count = len(found.rows)
    if found.counts is None or truth.counts is None:
        image_ids, image_count, _ = _numbered(
            inputs, found.pieces(images, "images") + truth.pieces(gt_images, "gt_images")
        )
    elif len(found.counts) == len(truth.counts):
        image_ids, image_count = np.append(found.image_numbers(), truth.image_numbers()), max(len(found.counts), 1)
    else:
        raise ValueError(f"boxes has {len(found.counts)} images, but gt_boxes has {len(truth.counts)}")
    class_ids = labels = np.zeros(len(image_ids), np.int64)
    class_count = 1
    if classes is not None:
        pieces = found.pieces(classes, "classes") + truth.pieces(gt_classes, "gt_classes")
        class_ids, class_count, labels = _numbered(inputs, pieces)
    machine.require_memory(class_count * len(levels) * len(points) * 48, "The curves", "Pass fewer thresholds.")
    most = _COCO_CAPS[-1] if is_coco else count
    most = most if max_detections is None else integer("max_detections", max_detections)

    columns = (
        truth.column(gt_crowd, "gt_crowd"),
        truth.column(gt_ignore, "gt_ignore"),
        truth.column(gt_areas, "gt_areas"),
    )
    ranges = _COCO_AREAS[: None if is_coco else 1]
    contest = evaluation.Contest(inputs, found.rows, truth.rows, *columns, ranges, END_TO_END * by_image)
    order = _ranking(
        per_box.column(inputs, found.column(scores, "scores"), "scores", count, "boxes"), image_ids[:count]
    )
    groups, group_count = common.dense_ids(image_ids * class_count + class_ids)
    taken = contest.match(
        chosen, levels, common.grouped(order, image_ids, image_count), groups, group_count, most, as_voc
    )

    curves = _Curves(contest, taken, common.grouped(order, class_ids, class_count), class_ids, class_count)
    present, samples, areas, _ = whole = curves.of(0, most, points)
    table = areas if points is _RECALLS["all"] else samples.mean(axis=2)
    examples = np.zeros(class_count, np.int64)
    examples[class_ids[count:]] = np.arange(count, len(labels))
    return Evaluation(
        ap=_mean(table, math.nan),
        stats=curves.coco_stats(whole, levels, most) if is_coco else None,
        per_class=dict(zip(labels[examples[present]].tolist(), map(_mean, table), strict=True)),
        thresholds=levels,
        recall=points.copy(),
        precision=samples.transpose(1, 2, 0),
    )
