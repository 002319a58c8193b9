"""What the pictures share."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.patches import Rectangle

import fastiou


def draw_boxes(axes, boxes, label=None, alpha=1.0, **style) -> None:
    """Outline xyxy boxes. `alpha` may be one value for each."""
    opacities = np.broadcast_to(alpha, len(boxes))
    for i, (x, y, width, height) in enumerate(fastiou.convert(boxes, "xyxy", "xywh")):
        name = label if i == 0 else None
        axes.add_patch(Rectangle((x, y), width, height, fill=False, label=name, alpha=opacities[i], **style))
    axes.set_aspect("equal")


def draw_outlines(axes, boxes, fmt, **style) -> None:
    """Outline rotated boxes or quads."""
    corners = fastiou.convert(boxes, fmt, "xyxyxyxy").reshape(-1, 4, 2)
    axes.add_collection(PolyCollection(corners, facecolors="none", **style))
    axes.set_aspect("equal")
    axes.autoscale_view()
