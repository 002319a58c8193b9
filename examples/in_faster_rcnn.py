"""fastiou inside torchvision's Faster R-CNN: call `use_fastiou(model)` before training.

`tests/test_recipes.py` runs it beside the original.
"""

import fastiou


def _match(anchors, gts, matcher):
    rule = "torchvision" if matcher.allow_low_quality_matches else None
    return fastiou.match_anchors(
        anchors, gts, positive=matcher.high_threshold, negative=matcher.low_threshold, low_quality=rule
    )


def use_fastiou(model) -> None:
    """torchvision marks an ignored anchor with -1, where fastiou has -2."""

    def for_the_rpn(anchors, targets):
        gts = [target["boxes"] for target in targets]
        match = _match(anchors[0], gts, model.rpn.proposal_matcher)  # a padded batch has one set of anchors
        found = fastiou.assign_targets(
            match, anchors[0], gts, [[1] * len(own) for own in gts], coder="boxes", background=0
        )
        return list(found.labels.clamp(min=-1).float()), list(found.boxes)

    def for_the_head(proposals, gt_boxes, gt_labels):
        indices, labels = [], []
        for own, gts, classes in zip(proposals, gt_boxes, gt_labels, strict=True):
            match = _match(own, gts, model.roi_heads.proposal_matcher)
            indices.append(match.gt_index.clamp(min=0))
            labels.append(fastiou.assign_targets(match, own, gts, classes, background=0).labels.clamp(min=-1))
        return indices, labels

    model.rpn.assign_targets_to_anchors, model.roi_heads.assign_targets_to_proposals = for_the_rpn, for_the_head
