"""Track the cars of a KITTI sequence by 3D GIoU, and draw their paths from above.

Usage: python examples/kitti_tracker.py label_02/0006.txt [picture.png]

The file is a KITTI tracking label or result file. Its own track ids are not read.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from drawing import draw_outlines

import fastiou

POSITION, PATIENCE = slice(3, 6), 2


def tracks_of(frames: np.ndarray, boxes: np.ndarray) -> list[list[int]]:
    """The rows of each track. GIoU still ranks a fast car's prediction where it no longer touches the car."""
    tracks, live = [], []
    for frame in np.unique(frames):
        rows = np.flatnonzero(frames == frame)
        live = [track for track in live if frame - frames[track[-1]] <= PATIENCE]
        predictions = boxes[[track[-1] for track in live]]
        for prediction, track in zip(predictions, live, strict=True):
            earlier, last = track[-4:][0], track[-1]
            velocity = (boxes[last] - boxes[earlier])[POSITION] / max(frames[last] - frames[earlier], 1)
            prediction[POSITION] += velocity * (frame - frames[last])
        pairs, _, new = fastiou.match_boxes(predictions, boxes[rows], "giou", threshold=-0.2, fmt="kitti")
        for track, found in pairs:
            live[track].append(rows[found])
        started = [[row] for row in rows[new]]
        tracks, live = tracks + started, live + started
    return tracks


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    table = np.loadtxt(sys.argv[1], str, usecols=range(17), ndmin=2)
    cars = table[table[:, 2] == "Car"]
    boxes = cars[:, 10:].astype(float)
    tracks = tracks_of(cars[:, 0].astype(int), boxes)
    print(f"{len(tracks)} tracks from {len(boxes)} boxes")

    footprints = fastiou.convert(boxes, "kitti", "lidar")[:, [0, 1, 3, 4, 6]]
    figure, axes = plt.subplots(figsize=(9, 5), layout="constrained")
    for number, track in enumerate(tracks):
        axes.plot(*footprints[track, :2].T, color=f"C{number}", linewidth=1)
        draw_outlines(axes, footprints[track[::-15]], "cxcywh_rad", edgecolors=f"C{number}")
    axes.set(xlabel="metres ahead of the camera", ylabel="metres to its left", title=f"{len(tracks)} tracks")
    figure.savefig(sys.argv[2] if len(sys.argv) > 2 else "kitti_tracks.png", dpi=90)
