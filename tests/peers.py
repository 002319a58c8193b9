"""Other libraries, as oracles and as rivals. Asking for one that is not installed skips the test,
or fails it where FASTIOU_REQUIRE_PEERS is set, as in CI.
"""

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
import tempfile
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

need = importlib.import_module if os.environ.get("FASTIOU_REQUIRE_PEERS") else pytest.importorskip


def tensor(array):
    return need("torch").from_numpy(np.array(array))


def detection_utils():
    need("torchvision")
    return importlib.import_module("torchvision.models.detection._utils")


def torchvision_matrix(kind):
    ops = need("torchvision.ops")
    prefix = {"iou": "", "giou": "generalized_", "diou": "distance_", "ciou": "complete_"}[kind]
    return getattr(ops, prefix + "box_iou")


def torchvision_loss(kind):
    return getattr(need("torchvision.ops"), torchvision_matrix(kind).__name__ + "_loss")


@functools.cache
def mmdet():
    """mmdet's assigners and generators, on mmcv-lite: it lacks the compiled operators, which these never call."""
    mmcv = need("mmcv")
    operators = types.ModuleType("mmcv._ext")
    operators.__spec__ = importlib.machinery.ModuleSpec(operators.__name__, None)
    operators.__getattr__ = lambda name: getattr(object, name) if name.startswith("__") else None
    sys.modules.setdefault(operators.__name__, operators)
    with mock.patch.object(mmcv, "__version__", "2.1.0"):  # mmdet 3.3 refuses later ones
        need("mmdet")
    return importlib.import_module("mmdet.models.task_modules")


@functools.cache
def mmrotate_coder():
    """The module of mmrotate's delta coder, past the packages around it, which need compiled operators."""
    folder = Path((importlib.util.find_spec("mmrotate") or need("mmrotate")).origin).parent / "core" / "bbox"
    stand_ins = {name: mock.MagicMock() for name in ["mmcv", "mmdet.core.bbox.coder.base_bbox_coder", "rotate.builder"]}
    stand_ins["mmcv"].jit = lambda **options: lambda function: function
    stand_ins["mmdet.core.bbox.coder.base_bbox_coder"].BaseBBoxCoder = object
    for name, path in [("rotate", folder), ("rotate.coder", folder / "coder")]:
        stand_ins[name] = types.ModuleType(name)
        stand_ins[name].__path__ = [str(path)]
    need("torch"), need("cv2")
    with mock.patch.dict(sys.modules, stand_ins):
        return importlib.import_module("rotate.coder.delta_xywha_rbbox_coder")


def instances(**fields):
    return need("mmengine.structures").InstanceData(**{name: tensor(value) for name, value in fields.items()})


def mmdet_gts(boxes, labels=None):
    return instances(bboxes=boxes, labels=np.zeros(len(boxes), np.int64) if labels is None else labels)


def from_mmdet(result):
    """mmdet counts gts from 1, with 0 for background and -1 for ignored."""
    return result.gt_inds.numpy() - 1


@functools.cache
def ultralytics(module):
    """Offline, and with its settings file out of the user's home."""
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    os.environ.setdefault("YOLO_CONFIG_DIR", tempfile.mkdtemp())
    need("torchvision")
    with mock.patch.dict(os.environ), np.printoptions():  # its import changes both
        return need(f"ultralytics.{module}")


def task_aligned(points, boxes, scores, gts, labels, name="TaskAlignedAssigner"):
    """A function of no arguments that runs ultralytics' assigner."""
    assigner = getattr(ultralytics("utils.tal"), name)(10, scores.shape[1], alpha=0.5, beta=6.0)
    arrays = scores[None], boxes[None], points, labels[None, :, None], gts[None], np.ones((1, len(gts), 1), "f")
    return functools.partial(assigner, *map(tensor, arrays))


def xywh(boxes):
    boxes = np.asarray(boxes, np.float64)
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def coco_evaluator(boxes, scores, classes, gts, gt_classes, crowd, area_range=(0, 1e10), most=100):
    """An evaluator for one image that has evaluated it. Ids count from 1."""
    coco, cocoeval = need("pycocotools.coco"), need("pycocotools.cocoeval")

    def dataset(boxes, labels, field, values):
        result = coco.COCO()
        result.dataset = {
            "images": [{"id": 1}],
            "categories": [{"id": int(label)} for label in np.union1d(classes, gt_classes)],
            "annotations": [
                {"id": i, "image_id": 1, "category_id": int(label), "bbox": box, "area": box[2] * box[3], field: value}
                for i, (box, label, value) in enumerate(zip(xywh(boxes).tolist(), labels, values, strict=True), 1)
            ],
        }
        result.createIndex()
        return result

    truth = dataset(gts, gt_classes, "iscrowd", crowd.astype(int).tolist())
    evaluator = cocoeval.COCOeval(truth, dataset(boxes, classes, "score", scores.tolist()), "bbox")
    evaluator.params.areaRng, evaluator.params.areaRngLbl = [list(area_range)], ["all"]
    evaluator.params.maxDets = [most]
    evaluator.evaluate()
    return evaluator


def coco_labels(data):
    """The JSON of COCO's labels, from the flat arguments of `average_precision` in `xywh`."""
    names = {"image_id": "gt_images", "category_id": "gt_classes", "bbox": "gt_boxes", "area": "gt_areas"}
    rows = zip(*[data[name].tolist() for name in names.values()], data["gt_crowd"].tolist(), strict=True)
    return {
        "info": {},
        "images": [{"id": int(i), "width": 640, "height": 480} for i in np.union1d(data["images"], data["gt_images"])],
        "categories": [{"id": int(i), "name": str(i)} for i in np.union1d(data["classes"], data["gt_classes"])],
        "annotations": [
            {"id": i, **dict(zip(names, row, strict=True)), "iscrowd": int(crowd)}
            for i, (*row, crowd) in enumerate(rows, 1)
        ],
    }


def coco_results(data):
    return np.column_stack([data["images"], data["boxes"], data["scores"], data["classes"]])
