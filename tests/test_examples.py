"""The examples, the docs' code samples and the docstrings all run."""

import doctest
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import fastiou
import peers
import scenes

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_samples(page):
    """A page's samples form one program. A `print` line that ends in a comment must print that comment."""
    program = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    for module in re.findall(r"^(?:import|from) (\w+)", program, re.MULTILINE):
        peers.need(module)
    printed = []
    exec(compile(program, page.name, "exec"), {"print": lambda *values: printed.append(" ".join(map(str, values)))})
    assert printed == re.findall(r"^print\(.*\)  # (.*)", program, re.MULTILINE)


@pytest.mark.parametrize(
    "name", [name for name in fastiou.__all__ if ">>>" in (getattr(fastiou, name).__doc__ or "")] + ["jit"]
)
def test_docstrings(name):
    if name == "jit":
        peers.need("numba")
    test = doctest.DocTestParser().get_doctest(
        getattr(fastiou, name).__doc__, {"fastiou": fastiou, "np": np}, name, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted > 0 == failed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "options", "expected"),
    [
        ("draw_anchors", [], r"unmatched gts: \[2\]"),
        ("draw_nms", [], r"NMS: 3 .*0.85 0.68]\nDIoU-NMS: 3 .*0.9  0.85]\nSoft-NMS: 3 .*0.85 0.52]"),
        ("draw_shapes", [], r"(?s)upright 0.24.*cuboid 0.18.*segment 0.38"),
        ("draw_angles", [], r"cxcywh_deg_ccw 100, 50, 60, 24, -30"),
        ("aerial_tiles", [], r"51 lorries\n.*\nNMS on the outlines: 51\nNMS on upright hulls: [12]\d"),
        ("iou_against_giou", [], r"5\d% of the pairs"),
        ("regression_simulation", ["--points", 20], r"DIoU: 3\.\d+ -> 0\.\d+"),
    ],
)
def test_pictures(python, tmp_path, script, options, expected):
    peers.need("matplotlib"), peers.need("tqdm")
    assert re.search(expected, python(EXAMPLES / f"{script}.py", "out.png", *options, MPLBACKEND="agg"))
    assert (tmp_path / "out.png").stat().st_size > 5000


@pytest.mark.slow
def test_data_loader(python):
    peers.need("torchvision")
    assert "spawn: fastiou" in python(EXAMPLES / "data_loader.py", "--images", 8)


@pytest.mark.slow
def test_dask_mosaic(python):
    peers.need("distributed")
    assert "equal to the single-process result" in python(EXAMPLES / "dask_mosaic.py")


def test_tracker_on_a_file(python, tmp_path):
    rows = [[frame, -1, x + 4 * frame, 10, 20, 40, 1] for frame in (1, 2, 3, 5, 6) for x in (0, 100)]
    np.savetxt(tmp_path / "det.txt", rows, delimiter=",")
    assert python(EXAMPLES / "tracker.py", "det.txt") == "2 tracks from 10 boxes in 6 frames\n"


def test_tracker_follows_the_people_of_mot20():
    tracker, last_id, switches = runpy.run_path(str(EXAMPLES / "tracker.py"))["Tracker"](), {}, 0
    for boxes, people in scenes.images("mot20_01", "gt_", "track_id"):
        for person, track in zip(people, tracker.update(boxes), strict=True):
            switches += last_id.setdefault(person, track) != track
            last_id[person] = track
    assert switches <= 5
    assert tracker.count <= len(last_id) + 5


@pytest.mark.slow
def test_kitti_tracker_follows_the_labelled_cars(python, tmp_path):
    peers.need("matplotlib")
    data = scenes.real("kitti_3d")
    sequence, frame = (np.repeat(data[name], np.diff(data["gt_offsets"])) for name in ("sequence", "frame"))
    rows = np.flatnonzero((sequence == 6) & (data["gt_class"] == 2))
    lines = [f"{frame[i]} -1 Car 0 0 0 0 0 0 0 {' '.join(map(str, data['gt_boxes3d'][i]))}\n" for i in rows]
    (tmp_path / "labels.txt").write_text("".join(lines))
    printed = python(EXAMPLES / "kitti_tracker.py", "labels.txt", "out.png", MPLBACKEND="agg")
    assert printed == f"{len(set(data['gt_track_id'][rows]))} tracks from {len(rows)} boxes\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "name", "expected"),
    [
        ("giou_ap", "coco_val2017_detr", r"iou   AP 0\.\d+ .*\ngiou  AP 0\.\d+"),
        ("fit_anchors", "widerface_val", r"(?s)RetinaNet's: .* leave 60.5% .*fitted: .* leave \d.\d% "),
    ],
)
def test_examples_on_real_boxes(python, tmp_path, script, name, expected):
    peers.need("matplotlib")
    np.savez(tmp_path / "data.npz", **scenes.real(name))
    assert re.search(expected, python(EXAMPLES / f"{script}.py", "data.npz", "out.png", MPLBACKEND="agg"))


def test_retinanet_trains_the_same_on_our_matcher(torch):
    detection = peers.need("torchvision.models.detection")
    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 8, 8, stride=8)
    backbone.out_channels = 8
    generator = detection.anchor_utils.AnchorGenerator(((32, 64, 128),), ((0.5, 1.0, 2.0),))

    class OnFastiou(detection.RetinaNet):
        def compute_loss(self, targets, head_outputs, anchors):
            matches = [fastiou.match_anchors(a, t["boxes"]).gt_index for a, t in zip(anchors, targets, strict=True)]
            return self.head.compute_loss(targets, head_outputs, anchors, matches)

    ours, theirs = (
        kind(backbone, 3, 256, 256, anchor_generator=generator) for kind in (OnFastiou, detection.RetinaNet)
    )
    ours.load_state_dict(theirs.state_dict())
    images = list(torch.rand(3, 3, 256, 256))
    targets = [
        {"boxes": torch.tensor(scenes.ground_truth(n, size=(256, 256))), "labels": torch.arange(n) % 3}
        for n in (0, 4, 30)
    ]
    torch.testing.assert_close(ours(images, targets), theirs(images, targets), atol=0, rtol=0)
