"""`average_precision` against pycocotools, the kits of DOTA and VOC, and ActivityNet's protocol."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import scenes


def assert_equals_pycocotools(data):
    truth = peers.need("pycocotools.coco").COCO()
    truth.dataset = peers.coco_labels(data)
    truth.createIndex()
    evaluator = peers.need("pycocotools.cocoeval").COCOeval(truth, truth.loadRes(peers.coco_results(data)), "bbox")
    evaluator.evaluate(), evaluator.accumulate(), evaluator.summarize()
    result, curves = fastiou.average_precision(**data, fmt="xywh"), evaluator.eval["precision"][..., 0, -1]
    assert_allclose(result.stats, evaluator.stats, rtol=0, atol=1e-12)
    assert_allclose(result.precision, curves[..., curves[0, 0] >= 0], rtol=0, atol=1e-12)
    assert list(result.per_class) == np.array(evaluator.params.catIds)[curves[0, 0] >= 0].tolist()
    assert_allclose([result.ap, np.mean(list(result.per_class.values()))], evaluator.stats[0])


@pytest.mark.parametrize(("seed", "per_image", "class_count"), [(0, 30, 5), (1, 130, 1), (2, 1, 80)])
@pytest.mark.parametrize("ties", [False, True])
def test_ties_crowds_caps_and_empty_images_in_any_order(seed, per_image, class_count, ties):
    data = scenes.data_set(14, seed, per_image, class_count, ties)
    order = np.random.default_rng(0).permutation(np.flatnonzero(data["images"] != 3))
    data |= {name: data[name][order] for name in ("boxes", "scores", "images", "classes")}
    assert_equals_pycocotools(data | {name: 10**6 - 1000 * data[name] for name in ("images", "gt_images")})


@pytest.mark.parametrize(("name", "side"), [("coco_val2014", "fake_det_"), ("coco_val2017_detr", "det_")])
def test_real_detections(name, side):
    real = scenes.real(name)
    data = {"boxes": peers.xywh(real[f"{side}boxes"]), "scores": real[f"{side}score"], "classes": real[f"{side}class"]}
    data |= {"gt_boxes": peers.xywh(real["gt_boxes"]), "gt_classes": real["gt_class"], "gt_crowd": real["gt_iscrowd"]}
    data |= {
        key: np.repeat(real["image_id"], np.diff(real[f"{p}offsets"]))
        for key, p in [("images", side), ("gt_images", "gt_")]
    }
    assert_equals_pycocotools(data | {"gt_areas": fastiou.area(data["gt_boxes"], fmt="xywh")})


def by_image(data):
    owners = {name: data["gt_images" if name.startswith("gt_") else "images"] for name in data if "images" not in name}
    return {
        name: [data[name][ids == image] for image in range(data["images"].max() + 1)] for name, ids in owners.items()
    }


def test_every_way_to_give_a_data_set():
    data = scenes.data_set(12, 0, 20, 3, ties=True)
    expected, names = fastiou.average_precision(**data, fmt="xywh"), np.array(["ant", "bee\n", "cat"])
    as_text = {name: names[data[name]].tolist() for name in ("classes", "gt_classes")}
    as_text |= {name: [f"{image:02}.jpg" for image in data[name]] for name in ("images", "gt_images")}
    as_lists = {name: [own.tolist() for own in parts] for name, parts in by_image(data).items()}
    for given in (by_image(data), as_lists, data | as_text):
        result = pickle.loads(pickle.dumps(fastiou.average_precision(**given, fmt="xywh")))
        assert_array_equal(result.stats, expected.stats)
    assert result.per_class == dict(zip(names, expected.per_class.values(), strict=True))
    lines = str(result).splitlines()
    assert (len(lines), lines[0].split(), lines[12].split()[:3]) == (
        15,
        ["AP", f"{result.ap:.3f}"],
        ["AP", "of", "ant"],
    )


def test_tensors(torch):
    data = by_image(scenes.data_set(5, 0, 20, 3))
    tensors = {name: list(map(torch.tensor, parts)) for name, parts in data.items()}
    assert fastiou.average_precision(**tensors, fmt="xywh").ap == fastiou.average_precision(**data, fmt="xywh").ap > 0


def test_nothing_and_errors():
    box = [[0, 0, 9, 9]]
    assert fastiou.average_precision([box], [[1]], [box], thresholds=np.arange(0.05, 1, 0.05)).stats[1:3].tolist() == [
        1,
        1,
    ]
    assert fastiou.average_precision([[]], [[]], [box]).stats.tolist() == [0, 0, 0, 0, -1, -1, 0, 0, 0, 0, -1, -1]
    for given in ([[box], [[1]], [[]]], [[], [], []]):
        result = fastiou.average_precision(*given)
        assert (np.isnan(result.ap), result.per_class, set(result.stats)) == (True, {}, {-1})
    for options in ({}, {"images": [0]}):
        with pytest.raises(ValueError, match="both images and gt_images"):
            fastiou.average_precision(box, [1], box, **options)
    with pytest.raises(TypeError, match="images holds text, gt_images holds numbers"):
        fastiou.average_precision(box, [1], box, images=["1"], gt_images=[1])
    with pytest.raises(ValueError, match="2 images, but gt_boxes has 1"):
        fastiou.average_precision([box, box], [[1], [1]], [box])
    with pytest.raises(ValueError, match=r"scores\[1\] must hold one value"):
        fastiou.average_precision([box, box], [[1], [1, 2]], [box, box])


@pytest.mark.parametrize("interpolation", ["voc07", "all"])
@pytest.mark.parametrize("task", ["task1", "task2"])
def test_the_dota_kit_on_quads_and_its_voc_code_on_upright_boxes(tmp_path, monkeypatch, task, interpolation):
    kit, data = peers.need(f"dotadevkit.evaluate.{task}"), scenes.data_set(10, 0, 40, 2)
    fmt, names = "xyxyxyxy" if task == "task1" else "xyxy_inclusive", np.array(["plane", "ship"])
    found, gts = (fastiou.convert(data[name], "xywh", "xyxyxyxy").round() for name in ("boxes", "gt_boxes"))
    if task == "task1":
        found[:, 0], gts[:, 0] = found[:, 0] - 3, gts[:, 0] - 3
    difficult, rows = np.arange(len(gts)) % 5 == 0, [0, 1, 4, 5] if task == "task2" else slice(None)
    (tmp_path / "images.txt").write_text("\n".join(map(str, range(10))))
    for image in range(10):
        table = np.column_stack([gts, names[data["gt_classes"]], difficult.astype(int)])
        np.savetxt(tmp_path / f"{image}.txt", table[data["gt_images"] == image], "%s")
    if task == "task2":  # its own reader drops short files and the difficult flag
        read = peers.need("dotadevkit.evaluate.task1").parse_gt
        monkeypatch.setattr(
            kit, "parse_gt", lambda *file: [gt | {"bbox": np.take(gt["bbox"], rows)} for gt in read(*file)]
        )
    expected = []
    for label, name in enumerate(names):
        table = np.column_stack([data["images"].astype(str), data["scores"], found[:, rows]])
        np.savetxt(tmp_path / f"{name}.txt", table[data["classes"] == label], "%s")
        paths = str(tmp_path / "{}.txt"), str(tmp_path / "{}.txt"), str(tmp_path / "images.txt")
        expected.append(kit.voc_eval(*paths, name, use_07_metric=interpolation == "voc07")[2])
    data |= {"boxes": found[:, rows], "gt_boxes": gts[:, rows], "gt_crowd": None, "gt_ignore": difficult}
    options = {"matching": "voc", "interpolation": interpolation, "thresholds": np.nextafter(0.5, 1), "fmt": fmt}
    result = fastiou.average_precision(**data, **options)
    assert (result.stats, 0.2 < result.ap < 0.9) == (None, True)
    assert_allclose(list(result.per_class.values()), expected)


def test_the_two_rules_where_the_best_gt_is_taken():
    scene = [[[0, 10], [1, 10]]], [[0.9, 0.8]], [[[0, 10], [3, 12]]]
    options = {"thresholds": 0.5, "interpolation": "all", "fmt": "segment"}
    assert [fastiou.average_precision(*scene, matching=rule, **options).ap for rule in ("coco", "voc")] == [1, 0.5]


@pytest.mark.parametrize("fmt", ["segment", "cxcywh_rad", "kitti", "xyzxyz"])
@pytest.mark.parametrize("kind", ["iou", "giou"])
def test_activitynet_s_protocol_on_any_shape(fmt, kind):
    found, gts = (scenes.SHAPE_SCENES[fmt](count, count, float, 90) for count in (450, 60))
    scores, images, gt_images = np.random.default_rng(0).random(450), np.arange(450) % 3, np.arange(60) % 3
    values, hits = np.where(images[:, None] == gt_images, fastiou.pairwise(found, gts, kind, fmt=fmt), -1), []
    for row in np.argsort(-scores):
        hits.append(values[row].max() >= 0.2)
        if hits[-1]:
            values[:, values[row].argmax()] = -1
    envelope = np.maximum.accumulate((np.cumsum(hits) / np.arange(1, 451))[::-1])[::-1]
    options = {"kind": kind, "thresholds": 0.2, "interpolation": "all", "fmt": fmt}
    result = fastiou.average_precision(found, scores, gts, images=images, gt_images=gt_images, **options)
    assert 0 < result.ap == pytest.approx(envelope[hits].sum() / 60)


def test_match_detections_says_which_gts_count():
    gts, options = (
        [[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9], [0, 0, 99, 99]],
        {"area_range": (0, 100), "thresholds": 0.5},
    )
    match = fastiou.match_detections(
        [gts[0]] * 2, [2, 1], gts, gt_ignore=[1, 0, 0, 0], gt_crowd=[0, 1, 0, 0], **options
    )
    gt_index, ignored = match
    assert (gt_index.tolist(), ignored.tolist()) == ([[0, -1]], [[True, False]])
    assert match.gt_counted.tolist() == [False, False, True, False]
