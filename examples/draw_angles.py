"""One rectangle in each rotated format.

Usage: python examples/draw_angles.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from drawing import draw_outlines
from matplotlib.patches import Arc

import fastiou

box = [100, 50, 60, 24, 30]
corners = fastiou.convert(box, "cxcywh_deg", "xyxyxyxy").reshape(4, 2)
along_width = (corners[1] - corners[0]) / 60
figure, panels = plt.subplots(1, 4, figsize=(11, 2.9), layout="constrained")
for axes, fmt in zip(panels, ["cxcywh_rad", "cxcywh_deg", "cxcywh_deg_ccw", "xywh_deg_ccw"], strict=True):
    row = fastiou.convert(box, "cxcywh_deg", fmt)[0]
    pivot = row[:2]
    draw_outlines(axes, row, fmt, edgecolors="tab:blue", linewidths=2)
    for direction, colour in [(np.array([1, 0]), "grey"), (along_width, "tab:red")]:
        axes.annotate("", pivot + 42 * direction, pivot, arrowprops={"arrowstyle": "->", "color": colour})
    axes.add_patch(Arc(pivot, 36, 36, theta1=0, theta2=30, color="tab:red"))
    axes.plot(*pivot, "o", color="tab:red")
    numbers = ", ".join(f"{number:.3g}" for number in row)
    axes.set(title=f"{fmt}\n{numbers}", xlim=(60, 150), ylim=(85, 15), xlabel="x", ylabel="y")
    print(fmt, numbers)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "angles.png", dpi=90)
