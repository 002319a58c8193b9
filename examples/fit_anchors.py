"""How RetinaNet's anchors suit a data set, and how shapes that are fitted to it do.

Usage: python examples/fit_anchors.py boxes.npz [picture.png]

The file holds gt_boxes (xyxy, in the network's pixels) with the images end to end. gt_offsets says where each image
starts and where the last ends.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastiou

if len(sys.argv) < 2:
    sys.exit(__doc__)
data = np.load(sys.argv[1])
images = np.split(data["gt_boxes"], data["gt_offsets"][1:-1])
width, height = np.ceil(data["gt_boxes"][:, 2:].max(axis=0) / 128).astype(int) * 128

sizes = [[int(size * 2 ** (step / 3)) for step in range(3)] for size in (32, 64, 128, 256, 512)]
usual = fastiou.grid_anchors(image_size=(height, width), strides=[8, 16, 32, 64, 128], sizes=sizes)

# Each fitted shape gets a grid whose stride is at most half its width, but no finer than 4 pixels.
shapes, grids = fastiou.fit_shapes(images, 9), []
for shape in shapes:
    stride = max(4, 2 ** int(np.log2(shape[0] / 2)))
    centres = fastiou.grid_points(image_size=(height, width), strides=[stride]).xy
    grids.append(np.hstack([centres, np.broadcast_to(shape, centres.shape)]))
fitted = fastiou.Anchors(np.vstack(grids), fmt="cxcywh")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
left.scatter(*fastiou.convert(data["gt_boxes"], "xyxy", "xywh")[:, 2:].T, s=1, color="lightgrey", label="gts")
for name, anchors in [("RetinaNet's", usual), ("fitted", fitted)]:
    report = fastiou.anchor_report(anchors, images)
    print(f"{name}: {len(anchors):,} anchors leave {1 - report.recall:.1%} of the gts below an IoU of 0.5\n{report}\n")
    left.scatter(*np.unique(fastiou.convert(anchors, "xyxy", "xywh")[:, 2:].round(1), axis=0).T, s=14, label=name)
    right.hist(report.best_overlap, np.linspace(0, 1, 41), histtype="step", linewidth=2, label=name)
left.set(xscale="log", yscale="log", xlabel="width", ylabel="height")
right.set(xlabel="a gt's best IoU", ylabel="gts")
left.legend(), right.legend(loc="upper left")
figure.savefig(sys.argv[2] if len(sys.argv) > 2 else "fit_anchors.png", dpi=90)
