"""No memory error, whatever other threads do. Each case has its own interpreter, and `.ci/sanitize` sees the most."""

import sys

import pytest

import peers

SCENE = """
    import threading, numpy as np, fastiou, scenes
    points, boxes, scores, gts, labels = scenes.head_predictions(30, side=256, classes=8)
    points, strides, classes = points.xy, points.strides, np.arange(len(boxes)) % 5
    ranking, mask, others = scores[:, 0].copy(), classes > 0, scenes.jittered(boxes)
    long_side, match = scenes.boxes(2500), fastiou.match_anchors(boxes, gts)
    gt_index = match.gt_index
    head = points, boxes, scores, gts, labels
    CALLS = [
        lambda: fastiou.pairwise(boxes, others, "ciou", workers=4, backend=BACKEND),
        lambda: fastiou.pairwise(gts, gts),
        lambda: fastiou.paired(boxes, others, workers=2, backend=BACKEND),
        lambda: fastiou.best_match(boxes, others, workers=2, backend=BACKEND),
        lambda: fastiou.best_match(gts, boxes, "giou"),
        lambda: fastiou.overlapping_pairs(boxes, others),
        lambda: fastiou.nms(boxes, ranking, 0.9, classes=classes),
        lambda: fastiou.nms_groups(boxes, ranking, kind="diou", beta=0.6),
        lambda: fastiou.merge_boxes(boxes, ranking, classes=classes),
        lambda: fastiou.soft_nms(boxes, ranking, classes=classes, method="linear"),
        lambda: fastiou.fuse_boxes([boxes], [ranking], [classes]),
        lambda: fastiou.postprocess(boxes, scores, multi_label=True),
        lambda: fastiou.postprocess(boxes, scores),
        lambda: fastiou.match_anchors(boxes, gts, valid=mask, low_quality="ssd", ignore_boxes=gts),
        lambda: fastiou.match_anchors(boxes, gts, kind="giou", low_quality="mmdet"),
        lambda: fastiou.match_atss(boxes, gts, level_sizes=[len(boxes)], nearest_fallback=True),
        lambda: fastiou.match_simota(*head, strides=strides, nearest_fallback=True),
        lambda: fastiou.match_task_aligned(*head),
        lambda: fastiou.match_shapes([[(9, 9)]], gts, image_size=(256, 256), strides=[8]),
        lambda: fastiou.assign_targets(match, boxes, gts, labels),
        lambda: fastiou.sample_anchors(match),
        lambda: fastiou.match_boxes(boxes, others, classes_a=classes, classes_b=classes, scores_b=ranking),
        lambda: fastiou.match_queries(boxes[None], scores[None], [gts], [labels], image_size=(256, 256)),
        lambda: fastiou.match_detections(boxes, ranking, others, classes=classes, gt_classes=classes, gt_crowd=mask),
        lambda: fastiou.box_loss_and_grad(boxes, others, weights=ranking),
        lambda: fastiou.box_loss(boxes, others),
        lambda: fastiou.average_precision([boxes], [ranking], [others], classes=[classes], gt_classes=[classes]),
        lambda: fastiou.average_precision([boxes], [ranking], [others], gt_crowd=[mask], matching="voc"),
        lambda: fastiou.anchor_report(boxes, [gts, others]),
        lambda: fastiou.match_task_aligned(points, *[part[None] for part in head[1:]], final_topk=1, workers=2),
        lambda: fastiou.match_boxes(gts, gts, bonus=scores[:30, :1] * labels, solve_first=True),
        lambda: fastiou.smooth_l1_loss(boxes, others, positive=mask),
        lambda: fastiou.encode_deltas(boxes, others, workers=2),
        lambda: fastiou.pairwise(long_side, gts, workers=2),
        lambda: fastiou.best_match(gts, long_side[::-1], fmt="yxyx", workers=2),
        lambda: fastiou.best_match(gts, gts),
        lambda: fastiou.nms(gts, ranking[:30]),
        lambda: fastiou.nms_groups(long_side, long_side[:, 0], 0.9, classes=np.arange(len(long_side)) % 3, workers=3),
        lambda: fastiou.overlapping_pairs(long_side, threshold=0.5, workers=3),
        lambda: fastiou.match_anchors(long_side, gts, workers=3),
        lambda: fastiou.area(long_side[::-1], fmt="xyxy_inclusive"),
        lambda: fastiou.clip(boxes[::2], width=9, height=9, fmt="xywh"),
    ]
    FORMATS = ["cxcywh_rad", "xyxyxyxy", "kitti", "xyzxyz", "segment"]
    SHAPED = {fmt: scenes.SHAPE_SCENES[fmt](len(boxes)) for fmt in FORMATS}
    for fmt in SHAPED:
        CALLS += [
            lambda fmt=fmt: fastiou.pairwise(SHAPED[fmt], SHAPED[fmt][:70], "giou", fmt=fmt, workers=2),
            lambda fmt=fmt: fastiou.overlapping_pairs(SHAPED[fmt], fmt=fmt),
            lambda fmt=fmt: fastiou.nms(SHAPED[fmt], ranking, 0.9, fmt=fmt),
            lambda fmt=fmt: fastiou.match_anchors(SHAPED[fmt], SHAPED[fmt][:20], kind="giou", fmt=fmt),
            lambda fmt=fmt: fastiou.box_loss_and_grad(SHAPED[fmt], SHAPED[fmt][::-1], "giou", fmt=fmt),
            lambda fmt=fmt: fastiou.box_loss_and_grad(SHAPED[fmt], SHAPED[fmt][::-1], fmt=fmt, workers=2),
        ]
"""
REWRITE = """
    import sys, time, warnings
    warnings.simplefilter("ignore")
    sys.setswitchinterval(1e-5)
    arrays = [*head, strides, classes, ranking, mask, others, gt_index, long_side, *SHAPED.values()]
    done = threading.Event()

    def rewrite():
        rng = np.random.default_rng(0)
        while not done.is_set():
            array = arrays[rng.integers(len(arrays))]
            sound, shape = array.copy(), array.shape
            if rng.random() < 0.1:
                array.shape = (array.size,) + (1,) * (array.ndim - 1)
            else:
                junk = [np.nan, np.inf, -1e30, 0.9, 0] if array.dtype.kind == "f" else [2**40, -(2**40), 0]
                array[...] = rng.choice(junk) if rng.random() < 0.7 else rng.permuted(sound)
            time.sleep(rng.choice([0, 1e-4]))
            array.shape = shape
            array[...] = sound
            time.sleep(rng.choice([0, 2e-4]))

    for call in CALLS:
        call()
    threading.Thread(target=rewrite).start()
    try:
        for call in CALLS:
            finished, deadline = 0, time.monotonic() + SECONDS
            while finished == 0 or time.monotonic() < deadline:
                try:
                    call()
                    finished += 1
                except (ValueError, IndexError):
                    pass
    finally:
        done.set()
"""


@pytest.mark.parametrize(
    ("backend", "seconds"),
    [("cython", 0.02), *[pytest.param(name, 0.2, marks=pytest.mark.slow) for name in ("cython", "numba")]],
)
def test_inputs_rewritten_during_calls(python, backend, seconds):
    if backend == "numba":
        peers.need("numba")
    python(f"    BACKEND, SECONDS = {backend!r}, {seconds}{SCENE}{REWRITE}")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse so small a stack")
@pytest.mark.parametrize("dtype", ["f", "d"])
def test_the_smallest_stacks_beside_a_busy_thread(python, dtype):
    program = f"""
    import os, sys
    boxes, others, gts, long_side = (rows.astype("{dtype}") for rows in (boxes, others, gts, long_side))
    SHAPED = {{fmt: rows.astype("{dtype}") for fmt, rows in SHAPED.items()}}
    expected, done, results = [call() for call in CALLS[:10]], threading.Event(), []
    for call in CALLS:
        call()

    def keep_busy():
        while not done.is_set():
            pass

    threading.stack_size(1 << 18 if "ASAN_OPTIONS" in os.environ else max(32768, os.sysconf("SC_THREAD_STACK_MIN")))
    sys.setswitchinterval(1e-4)
    threading.Thread(target=keep_busy).start()
    worker = threading.Thread(target=lambda: results.extend([call() for call in CALLS]))
    worker.start(), worker.join(), done.set()
    assert len(results) == len(CALLS)
    np.testing.assert_equal(results[:10], expected)
    """
    python(f"    BACKEND = 'cython'{SCENE}{program}")
