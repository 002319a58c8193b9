"""Merge the detections of overlapping aerial tiles, by their own outlines and by their upright hulls.

Usage: python examples/aerial_tiles.py [picture.png] [Task1_class.txt]

The file is in DOTA's result format, with one image's rows in its coordinates: name, score and four corners.
Without one, the scene is a simulated lorry park.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from drawing import draw_outlines

import fastiou


def simulated_detections(tile: int = 200, step: int = 120) -> tuple[np.ndarray, np.ndarray]:
    """Each tile reports, with some noise, the lorries whose centres it holds."""
    rng = np.random.default_rng(0)
    lorries = np.array([[x, y, 70, 13, 45] for x in range(40, 410, 22) for y in (60, 160, 260)])
    found = []
    for origin in np.ndindex(3, 2):
        shift = step * np.array([*origin, 0, 0, 0])
        local = lorries - shift
        seen = local[((local[:, :2] >= 0) & (local[:, :2] < tile)).all(axis=1)]
        seen = seen + rng.normal(0, [1, 1, 2, 0.5, 1.5], seen.shape)
        found.append(seen + shift)  # back to the whole image's coordinates
    print(f"{len(lorries)} lorries")
    quads = fastiou.convert(np.vstack(found), "cxcywh_deg", "xyxyxyxy")
    return quads, rng.uniform(0.5, 1, len(quads))


if len(sys.argv) > 2:
    table = np.loadtxt(sys.argv[2], usecols=range(1, 10), ndmin=2)
    quads, scores = table[:, 1:], table[:, 0]
else:
    quads, scores = simulated_detections()

results = {
    "from the tiles": np.arange(len(quads)),
    "NMS on the outlines": fastiou.nms(quads, scores, 0.3, fmt="xyxyxyxy"),
    "NMS on upright hulls": fastiou.nms(fastiou.convert(quads, "xyxyxyxy", "xyxy"), scores, 0.3),
}
figure, panels = plt.subplots(1, 3, figsize=(11, 2.9), sharex=True, sharey=True, layout="constrained")
for axes, (title, kept) in zip(panels, results.items(), strict=True):
    draw_outlines(axes, quads[kept], "xyxyxyxy", edgecolors="tab:blue", linewidths=0.8)
    axes.set(title=f"{title}: {len(kept)}", xticks=[], yticks=[])
    print(f"{title}: {len(kept)}")
panels[0].invert_yaxis()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "aerial_tiles.png", dpi=90)
