"""Real programs, each as it is and with a recipe from `examples/` swapped in, for tests and benchmarks."""

import contextlib
import runpy
import types
from pathlib import Path
from unittest import mock

import numpy as np

import fastiou
import peers
import scenes


def recipes(name):
    peers.need("torch")
    return types.SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py")))


def yolo_step(name, gt_counts, swapped, side=160, whole=False):
    """A function that gives the losses and their gradient. With `whole`, it runs the network too."""
    torch, tasks, is_rotated = peers.need("torch"), peers.ultralytics("nn.tasks"), "obb" in name
    torch.manual_seed(0)
    model = (tasks.OBBModel if is_rotated else tasks.DetectionModel)(f"{name}.yaml", verbose=False).train()
    model.args = peers.ultralytics("cfg").get_cfg()
    loss, recipe = model.init_criterion(), recipes("in_ultralytics")
    for part in [loss.one2many, loss.one2one] if hasattr(loss, "one2one") else [loss]:
        if swapped:
            part.assigner = recipe.assigner(part.assigner, "cxcywh_rad" if is_rotated else "xyxy")
    gts = [scenes.ground_truth(count, seed, (side, side), (10, side / 2)) for seed, count in enumerate(gt_counts)]
    boxes, rng = fastiou.convert(np.vstack(gts), "xyxy", "cxcywh") / side, np.random.default_rng(0)
    batch = {
        "batch_idx": torch.tensor(np.repeat(range(len(gts)), gt_counts)).float(),
        "cls": torch.tensor(rng.integers(0, 80, (len(boxes), 1))).float(),
        "bboxes": torch.tensor(np.c_[boxes, rng.uniform(0, 1.5, len(boxes))] if is_rotated else boxes).float(),
    }
    pictures = torch.rand(len(gts), 3, side, side)

    def as_leaves(value):
        if isinstance(value, dict):
            return {key: part if key == "feats" else as_leaves(part) for key, part in value.items()}
        return (value + torch.randn_like(value)).requires_grad_()  # an untrained head predicts the same everywhere

    with torch.no_grad():
        heads = model(pictures)
    heads = as_leaves(heads)
    leaf = heads.get("one2one", heads)["boxes"]

    def step():
        leaf.grad, swap = None, mock.patch.object(peers.ultralytics("utils.loss"), "probiou", recipe.probiou)
        with swap if swapped and is_rotated else contextlib.nullcontext():
            losses = loss(model(pictures) if whole else heads, batch)[0]
        losses.sum().backward()
        return losses.detach(), leaf.grad

    return step


def faster_rcnn_step(gt_counts, swapped, side=128):
    torch, detection = peers.need("torch"), peers.need("torchvision.models.detection")
    torch.manual_seed(0)
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    model = detection.FasterRCNN(backbone, 5, min_size=side, max_size=side, box_batch_size_per_image=32)
    if swapped:
        recipes("in_faster_rcnn").use_fastiou(model)
    pictures = list(torch.rand(len(gt_counts), 3, side, side))
    targets = [
        {
            "boxes": torch.tensor(scenes.ground_truth(n, 0, (side, side), (10, side / 2))),
            "labels": 1 + torch.arange(n) % 4,
        }
        for n in gt_counts
    ]

    def step():
        torch.manual_seed(1)
        losses = torch.stack(list(model(pictures, targets).values()))
        losses.sum().backward()
        return losses.detach()

    return step


def bytetrack(frames, swapped):
    """A function that tracks a list of (boxes, scores), and gives all the frames' tracks."""
    original, boxes_type = (
        peers.ultralytics("trackers.byte_tracker").BYTETracker,
        peers.ultralytics("engine.results").Boxes,
    )
    tracker_type = type("Tracker", (recipes("in_ultralytics").FirstAssociation, original), {}) if swapped else original
    thresholds = {"track_high_thresh": 0.25, "track_low_thresh": 0.1, "new_track_thresh": 0.25, "match_thresh": 0.8}
    settings = types.SimpleNamespace(**thresholds, track_buffer=30, fuse_score=True)
    found = [boxes_type(np.column_stack([boxes, scores, 0 * scores]), (1080, 1920)) for boxes, scores in frames]

    def track():
        tracker = tracker_type(settings)
        return np.vstack([tracker.update(boxes).reshape(-1, 8) for boxes in found])

    return track


def walkers(count=25, frames=40):
    """(boxes, scores) for each frame. They cross, and some go unseen."""
    rng, start = np.random.default_rng(0), scenes.boxes(count, extent=80 * count**0.5, sides=(40, 90))
    steps, scores = np.tile(rng.normal(0, 4, (count, 2)), 2), rng.uniform(0.05, 1, (frames, count)).astype("f")
    moved = [scenes.jittered(start + frame * steps, frame, 0.04).astype("f") for frame in range(frames)]
    return [(boxes[own > 0.15], own[own > 0.15]) for boxes, own in zip(moved, scores, strict=True)]
