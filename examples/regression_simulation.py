"""The box-regression simulation of the DIoU paper (Zheng et al., 2020), with true gradients.

Usage: python examples/regression_simulation.py [picture.png] [--points 5000]
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from tqdm import tqdm

import fastiou

RATIOS = np.array([1 / 4, 1 / 3, 1 / 2, 1, 2, 3, 4])
AREAS = np.array([0.5, 0.67, 0.75, 1, 1.33, 1.5, 2])
RATES = [0.1] * 160 + [0.01] * 20 + [0.001] * 20
LOSSES = {
    "IoU": {"kind": "iou"},
    "GIoU": {"kind": "giou"},
    "DIoU": {"kind": "diou"},
    "CIoU": {"kind": "ciou"},
    "CIoU, authors' gradient": {"kind": "ciou", "ciou_gradient": "authors"},
}


def cases(points: int) -> tuple[np.ndarray, np.ndarray]:
    """Starting boxes and targets in cxcywh: each point, area and ratio, against each target ratio."""
    rng = np.random.default_rng(0)
    radius, angle = 3 * np.sqrt(rng.random(points)), 2 * np.pi * rng.random(points)
    point, area, ratio, goal = (axis.ravel() for axis in np.meshgrid(np.arange(points), AREAS, RATIOS, RATIOS))
    x, y = 10 + (radius * np.cos(angle))[point], 10 + (radius * np.sin(angle))[point]
    starts = np.column_stack([x, y, np.sqrt(area * ratio), np.sqrt(area / ratio)])
    targets = np.column_stack([np.full((len(goal), 2), 10), np.sqrt(goal), np.sqrt(1 / goal)])
    return starts.astype(np.float32), targets.astype(np.float32)


def descend(boxes: np.ndarray, targets: np.ndarray, name: str) -> list[float]:
    """The mean L1 error before the first step and after each."""
    errors = [np.abs(boxes - targets).sum(dtype=float) / len(boxes)]
    for rate in tqdm(RATES, desc=name):
        one_minus_iou = fastiou.box_loss(boxes, targets, "iou", fmt="cxcywh")
        gradient = fastiou.box_loss_and_grad(boxes, targets, fmt="cxcywh", **LOSSES[name]).grad
        boxes = boxes - rate * (1 + one_minus_iou[:, None]) * gradient
        errors.append(np.abs(boxes - targets).sum(dtype=float) / len(boxes))
    return errors


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", nargs="?", default="regression.png")
parser.add_argument("--points", type=int, default=5000)
options = parser.parse_args()

starts, targets = cases(options.points)
figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
for name in LOSSES:
    errors = descend(starts, targets, name)
    axes.plot(errors, label=name, linestyle="--" if "authors" in name else "-")
    print(f"{name}: {errors[0]:.3f} -> {errors[-1]:.3f}")
axes.set(xlabel="step", ylabel="mean L1 error of (cx, cy, w, h)", ylim=0, title=f"{len(starts):,} cases")
axes.legend()
figure.savefig(options.picture, dpi=90)
