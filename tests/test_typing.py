"""A user's program type-checks under `mypy --strict`."""

from pathlib import Path

import pytest

import fastiou
import peers

PROGRAM = """
from typing import Any, assert_type

import numpy as np
import numpy.typing as npt
import torch

import fastiou

array: npt.NDArray[np.float32] = np.zeros((3, 4), np.float32)
tensor, anchors = torch.zeros(3, 4), fastiou.Anchors(array)
Array = np.ndarray[Any, np.dtype[Any]]

assert_type(fastiou.pairwise(array, [[0, 0, 1, 1]], kind="ciou"), Array)
assert_type(fastiou.pairwise(anchors, array), Array)
assert_type(fastiou.pairwise(boxes_a=array, boxes_b=tensor), torch.Tensor)
assert_type(fastiou.nms(array, array[:, 0], classes=[0, 1, 1]), Array)
assert_type(fastiou.nms(tensor, tensor[:, 0]), torch.Tensor)
assert_type(fastiou.box_loss(tensor, array, weights=0.5), torch.Tensor)
assert_type(fastiou.best_match(array, array).value, Array)
assert_type(fastiou.match_boxes(array, array).pairs, Array)
assert_type(fastiou.decode_deltas(tensor, anchors), torch.Tensor)
match = fastiou.match_anchors(anchors, tensor)
assert_type(match.gt_index, torch.Tensor)
assert_type(fastiou.assign_targets(match, anchors, tensor, [1, 2, 3]).boxes, torch.Tensor)
assert_type(fastiou.match_atss(anchors, array).gt_index, Array)
print(fastiou.sample_anchors(match).positive, fastiou.sample_anchors(array)[0].positive)  # one image, or a batch
fastiou.pairwise(array, array, workers="all")  # type: ignore[arg-type]
"""


@pytest.mark.slow
def test_arrays_give_arrays_and_tensors_give_tensors(monkeypatch, tmp_path):
    mypy, _ = peers.need("mypy.api"), peers.need("torch")
    root = Path(fastiou.__file__).parents[1]
    if root.name != "site-packages":  # mypy cannot follow an editable install's import hook
        monkeypatch.setenv("MYPYPATH", str(root))
    monkeypatch.chdir(tmp_path)
    report, errors, status = mypy.run(["--strict", "--follow-imports=silent", "-c", PROGRAM])
    assert status == 0, report + errors
