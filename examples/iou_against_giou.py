"""IoU against GIoU for 10,000 random pairs: where IoU is flat at 0, GIoU still ranks them.

Usage: python examples/iou_against_giou.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastiou

a, b = np.sort(np.random.default_rng(0).random((2, 10_000, 2, 2)), axis=2).reshape(2, -1, 4)
iou, giou = fastiou.paired(a, b), fastiou.paired(a, b, "giou")

figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
axes.scatter(giou[iou > 0], iou[iou > 0], s=3, alpha=0.4, label="overlapping")
axes.scatter(giou[iou == 0], iou[iou == 0], s=3, alpha=0.4, label="disjoint")
axes.plot([0, 1], [0, 1], color="black", linewidth=0.8, label="GIoU = IoU")
axes.set(xlabel="GIoU", ylabel="IoU", xlim=(-1, 1))
axes.legend(markerscale=4)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "iou_giou.png", dpi=90)
print(f"{(iou == 0).mean():.0%} of the pairs are disjoint")
