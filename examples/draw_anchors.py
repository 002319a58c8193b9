"""Draw one scene's positive anchors, ignored anchors and unmatched gts.

Usage: python examples/draw_anchors.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from drawing import draw_boxes

import fastiou

anchors = fastiou.grid_anchors(image_size=(256, 384), strides=[16, 32], sizes=[40, 96], offset=0.5)
gts = np.float32([[30, 40, 130, 130], [200, 30, 232, 92], [160, 200, 172, 212], [60, 180, 120, 212]])
crowd = np.float32([[280, 150, 370, 240]])
# The floor keeps the tiny gt from promoting anchors that it barely overlaps.
match = fastiou.match_anchors(anchors, gts, low_quality_floor=0.2, ignore_boxes=crowd, ignore_threshold=0.9)

figure, axes = plt.subplots(figsize=(8, 5.4), layout="constrained")
draw_boxes(axes, anchors.boxes[match.gt_index == fastiou.IGNORED], "ignored anchor", color="goldenrod", alpha=0.5)
draw_boxes(axes, anchors.boxes[match.gt_index >= 0], "positive anchor", color="tab:blue")
draw_boxes(axes, crowd, "crowd region", color="grey", linewidth=2, linestyle="--")
draw_boxes(axes, np.delete(gts, match.unmatched_gt, axis=0), "matched gt", color="black", linewidth=2.5)
draw_boxes(axes, gts[match.unmatched_gt], "unmatched gt", color="tab:red", linewidth=2.5)
axes.set(xlim=(0, 384), ylim=(256, 0))
axes.legend(loc="upper right")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "anchors.png", dpi=90)
print(f"{(match.gt_index >= 0).sum()} positives; unmatched gts: {match.unmatched_gt.tolist()}")
