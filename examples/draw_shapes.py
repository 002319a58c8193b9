"""A pair of each shape, and the IoU that one call gives for all of them.

Usage: python examples/draw_shapes.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastiou

PAIRS = {
    ("upright", "xyxy"): [[0, 0, 6, 4], [2, 1.5, 8, 6]],
    ("rotated", "cxcywh_deg"): [[3.5, 3, 7, 3, 25], [4.5, 3, 7, 3, -30]],
    ("quad", "xyxyxyxy"): [[0, 0, 6, 1, 5, 5, 1, 4], [2, 2, 8, 0, 7, 6, 4, 4]],
    ("cuboid", "xyzxyz"): [[0, 0, 0, 5, 3, 3], [1.5, 1, 1, 6.5, 4, 4]],
    ("yawed", "lidar"): [[3, 2, 1.5, 6, 2.5, 3, 0.1], [4, 2.5, 2, 6, 2.5, 3, -0.6]],
    ("segment", "segment"): [[0, 5], [2, 8]],
}


def outline(box, fmt):
    """Closed, as (5, 2)."""
    return fastiou.convert(box, fmt, "xyxyxyxy").reshape(4, 2)[[0, 1, 2, 3, 0]]


def strokes(box, fmt, level):
    """The lines to draw. 3D boxes are seen obliquely from above."""
    if fmt == "segment":
        return [outline([box[0], 2 + level, box[1], 2.6 + level], "xyxy")]
    if fmt not in ("xyzxyz", "lidar"):
        return [outline(box, fmt)]
    x, y, z, length, width, height, yaw = fastiou.convert(box, fmt, "lidar")[0]
    footprint = outline([x, y, length, width, yaw], "cxcywh_rad") @ [[1, 0], [0.4, 0.4]]
    floor, roof = (footprint + np.array([0, z + side * height / 2]) for side in (-1, 1))
    return [floor, roof, *np.stack([floor, roof], axis=1)]


figure, panels = plt.subplots(1, len(PAIRS), figsize=(11, 2.1), layout="constrained")
for axes, ((shape, fmt), boxes) in zip(panels, PAIRS.items(), strict=True):
    iou = fastiou.pairwise(*boxes, fmt=fmt).item()
    for level, (box, colour) in enumerate(zip(boxes, ["tab:blue", "tab:orange"], strict=True)):
        for line in strokes(box, fmt, level):
            axes.plot(*line.T, color=colour)
            axes.fill(*line.T, color=colour, alpha=0.15)
    axes.set(title=f'{shape}: IoU {iou:.2f}\nfmt="{fmt}"', aspect="equal", xlim=(-0.7, 9), ylim=(-0.7, 6.5))
    axes.axis("off")
    print(f"{shape} {iou:.2f}")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "shapes.png", dpi=90)
