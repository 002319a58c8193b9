"""AP by IoU beside AP by GIoU, which the GIoU paper proposes as a metric.

Usage: python examples/giou_ap.py detections.npz [picture.png]

The file holds det_boxes (xyxy), det_score, det_class, gt_boxes, gt_class and gt_iscrowd, with the images end to end.
det_offsets and gt_offsets say where each image starts and where the last ends.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastiou

if len(sys.argv) < 2:
    sys.exit(__doc__)
data = np.load(sys.argv[1])
images, gt_images = (
    np.repeat(np.arange(len(data[name]) - 1), np.diff(data[name])) for name in ("det_offsets", "gt_offsets")
)
figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
for kind, style in [("iou", "-"), ("giou", "--")]:
    result = fastiou.average_precision(
        data["det_boxes"],
        data["det_score"],
        data["gt_boxes"],
        images=images,
        gt_images=gt_images,
        classes=data["det_class"],
        gt_classes=data["gt_class"],
        gt_crowd=data["gt_iscrowd"],
        kind=kind,
    )
    print(f"{kind:4}  AP {result.ap:.3f}  AP50 {result.stats[1]:.3f}  AP75 {result.stats[2]:.3f}")
    for level in (0, 5, 8):
        label = f"{kind} ≥ {result.thresholds[level]:.2f}"
        axes.plot(result.recall, result.precision[level].mean(axis=1), style, color=f"C{level}", label=label)
axes.set(xlabel="recall", ylabel="precision, mean over classes", xlim=(0, 1), ylim=(0, 1))
axes.legend(ncols=2)
figure.savefig(sys.argv[2] if len(sys.argv) > 2 else "giou_ap.png", dpi=90)
