"""The shapes that a box can have, a file for each, and their formats."""

from fastiou._formulas.shapes import cuboid, quad, rotated, segment, upright, yawed

FORMATS = {fmt.name: fmt for module in (upright, rotated, quad, cuboid, yawed, segment) for fmt in module.FORMATS}
SHAPES = list({fmt.shape: None for fmt in FORMATS.values()})
PLAIN_FORMATS = {fmt.shape.name: fmt for fmt in reversed(FORMATS.values())}
"""Each shape's first format, by the shape's name, in which `Anchors` hold it and coders work."""
XYXY = FORMATS["xyxy"]
