"""fastiou inside ultralytics 8.4: its losses, its validation NMS and its ByteTrack.

Import these. `tests/test_recipes.py` runs each beside the original.
"""

import torch

import fastiou


def assigner(original, fmt: str = "xyxy"):
    """For a loss, `loss.assigner = assigner(loss.assigner)`. An OBB loss needs `fmt="cxcywh_rad"`.

    An end-to-end loss holds two, `loss.one2many` and `loss.one2one`.
    """
    options = {"topk": original.topk, "final_topk": original.topk2, "min_size": original.stride_val, "fmt": fmt}

    def assign(scores, boxes, points, labels, gts, valid):
        match = fastiou.match_task_aligned(points, boxes, scores, gts, labels, gt_valid=valid, **options)
        targets = fastiou.assign_targets(match, points, gts, labels, gt_valid=valid, coder="boxes", fmt=fmt)
        return targets.labels, targets.boxes, match.class_targets, targets.positive, match.gt_index.clamp(min=0)

    return assign


def probiou(pred, target, floor: float):
    """For `ultralytics.utils.loss.probiou`. Its floor adds to the variances, each of which is a side² / 12."""
    pred, target = (
        torch.cat([boxes[:, :2], (boxes[:, 2:4] ** 2 + 12 * floor).sqrt(), boxes[:, 4:]], 1) for boxes in (pred, target)
    )
    return 1 - fastiou.box_loss(pred, target, "probiou", fmt="cxcywh_rad")[:, None]


def non_max_suppression(head, conf_thres: float = 0.001, iou_thres: float = 0.7, classes=None, multi_label=True):
    """For the function of that name, on a detection head (batch, 4 + classes, anchors)."""
    options = {"score_threshold": conf_thres, "iou_threshold": iou_thres, "multi_label": multi_label}
    images = fastiou.postprocess(
        head[:, :4].mT, head[:, 4:].mT, only_classes=classes, fmt="cxcywh", out_fmt="xyxy", **options
    )
    return [torch.column_stack([found.boxes, found.scores, found.classes]) for found in images]


class FirstAssociation:
    """For ByteTrack's main matching: `class Tracker(FirstAssociation, BYTETracker)`."""

    def _first_association(self, tracks, detections, activated, refind):
        boxes = [track.xyxy for track in tracks], [found.xyxy for found in detections]
        scores = [found.score for found in detections] if self.args.fuse_score else None
        pairs, lost, new = fastiou.match_boxes(*boxes, threshold=1 - self.args.match_thresh, scores_b=scores)
        self._apply_matches(pairs, tracks, detections, activated, refind)
        return lost, new
