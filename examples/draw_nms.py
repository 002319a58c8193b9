"""Overlapping detections before and after plain, DIoU and soft NMS.

Usage: python examples/draw_nms.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from drawing import draw_boxes

import fastiou

# Two people stand so close that their boxes have an IoU just above the threshold.
people = np.float32([[20, 20, 80, 150], [33, 36, 93, 166], [140, 40, 200, 160]])
rng = np.random.default_rng(0)
boxes = np.vstack([people, np.repeat(people, 6, axis=0) + rng.normal(0, 2.5, (18, 4))])
scores = np.concatenate([[0.95, 0.9, 0.85], rng.uniform(0.3, 0.7, 18)])

plain, diou = fastiou.nms(boxes, scores, 0.52), fastiou.nms(boxes, scores, 0.52, kind="diou")
results = {
    "before": (np.arange(len(boxes)), scores),
    "NMS": (plain, scores[plain]),
    "DIoU-NMS": (diou, scores[diou]),
    "Soft-NMS": fastiou.soft_nms(boxes, scores, score_threshold=0.2),
}
figure, panels = plt.subplots(1, 4, figsize=(11, 2.8), layout="constrained")
for axes, (title, (kept, kept_scores)) in zip(panels, results.items(), strict=True):
    draw_boxes(axes, boxes[kept], alpha=kept_scores, color="tab:blue", linewidth=1.5)
    for box, score in zip(boxes[kept], kept_scores, strict=True) if title != "before" else ():
        axes.text(box[0] + 2, box[1] + 11, f"{score:.2f}", fontsize=9)
    axes.set(title=f"{title}: {len(kept)} boxes", xlim=(0, 220), ylim=(185, 0), xticks=[], yticks=[])
    print(f"{title}: {len(kept)} boxes, the best three scoring {np.sort(kept_scores)[::-1][:3].round(2)}")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "nms.png", dpi=90)
