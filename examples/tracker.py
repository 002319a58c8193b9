"""A small IoU tracker with constant-velocity predictions.

Usage: python examples/tracker.py det.txt   (MOTChallenge rows: frame, id, x, y, width, height, ...)
"""

import sys

import numpy as np

import fastiou


class Tracker:
    def __init__(self, threshold: float = 0.3, patience: int = 5) -> None:
        self.threshold, self.patience, self.count = threshold, patience, 0
        self.boxes, self.velocities = np.zeros((0, 4)), np.zeros((0, 4))
        self.ids, self.missed = np.zeros(0, int), np.zeros(0, int)

    def update(self, detections: np.ndarray) -> np.ndarray:
        """The track id of each of this frame's xyxy detections."""
        self.boxes += self.velocities  # a shrinking box may turn inside out here, and then stays unmatched
        pairs, lost, new = fastiou.match_boxes(self.boxes, detections, threshold=self.threshold)
        tracks, found = pairs.T
        self.velocities[tracks] += 0.3 * (detections[found] - self.boxes[tracks])
        self.boxes[tracks], self.missed[tracks] = detections[found], 0
        self.missed[lost] += 1

        ids = np.empty(len(detections), int)
        ids[found], ids[new] = self.ids[tracks], self.count + np.arange(len(new))
        self.count += len(new)
        alive = self.missed <= self.patience
        self.boxes = np.vstack([self.boxes[alive], detections[new]])
        self.velocities = np.vstack([self.velocities[alive], np.zeros((len(new), 4))])
        self.ids = np.concatenate([self.ids[alive], ids[new]])
        self.missed = np.concatenate([self.missed[alive], np.zeros(len(new), int)])
        return ids


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    rows, tracker = np.loadtxt(sys.argv[1], delimiter=",", ndmin=2), Tracker()
    frames = range(int(rows[:, 0].min()), int(rows[:, 0].max()) + 1)
    for frame in frames:
        tracker.update(fastiou.convert(rows[rows[:, 0] == frame, 2:6], "xywh", "xyxy"))
    print(f"{tracker.count} tracks from {len(rows)} boxes in {len(frames)} frames")
