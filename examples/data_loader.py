"""Assign anchors inside PyTorch `DataLoader` workers, beside the same loader on torchvision.

Usage: python examples/data_loader.py [--images 200] [--start fork spawn]
"""

import argparse
import multiprocessing
import time

import numpy as np
import torch
from torchvision.models.detection._utils import BoxCoder, Matcher
from torchvision.ops import box_iou

import fastiou

HEIGHT, WIDTH, BATCH = 800, 1344, 4


class Scenes(torch.utils.data.Dataset):
    """Stands in for a data set: each item is one image's targets. Decoding the pixels is left out."""

    def __init__(self, count: int, anchors: fastiou.Anchors, assign) -> None:
        self.count, self.anchors, self.assign = count, anchors, assign

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, ...]:
        rng = np.random.default_rng(index)
        count = rng.integers(1, 15)
        corners = rng.random((count, 2)) * (WIDTH - 300, HEIGHT - 300)
        boxes = np.hstack([corners, corners + rng.uniform(16, 300, (count, 2))])
        labels, deltas = self.assign(
            self.anchors, torch.tensor(boxes).float(), torch.tensor(rng.integers(0, 80, count))
        )
        # Whatever a worker returns is copied between processes, so keep it small.
        return labels.to(torch.int8), deltas


def with_fastiou(anchors, boxes, labels):
    targets = fastiou.assign_targets(fastiou.match_anchors(anchors, boxes), anchors, boxes, labels)
    return targets.labels, targets.boxes[targets.positive]


def with_torchvision(anchors, boxes, labels):
    anchors = torch.from_numpy(anchors.to_numpy())
    index = Matcher(0.5, 0.4, allow_low_quality_matches=True)(box_iou(boxes, anchors))
    positive = index >= 0
    deltas = BoxCoder((1.0, 1.0, 1.0, 1.0)).encode_single(boxes[index[positive]], anchors[positive])
    return torch.where(positive, labels[index.clamp(min=0)], index), deltas


def collate(items):
    labels, deltas = zip(*items, strict=True)
    return torch.stack(labels), torch.cat(deltas)


def run(dataset: Scenes, start: str) -> tuple[float, list]:
    """Images a second in the second epoch, when the workers are up, and the first batch."""
    loader = torch.utils.data.DataLoader(
        dataset, BATCH, num_workers=2, collate_fn=collate, multiprocessing_context=start, persistent_workers=True
    )
    first = next(iter(loader))
    for _ in loader:
        pass
    began = time.perf_counter()
    for _ in loader:
        pass
    return len(dataset) / (time.perf_counter() - began), first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=200)
    methods = [method for method in ("fork", "spawn") if method in multiprocessing.get_all_start_methods()]
    parser.add_argument("--start", nargs="+", default=methods, choices=methods)
    options = parser.parse_args()

    sizes = [[int(size * 2 ** (step / 3)) for step in range(3)] for size in (32, 64, 128, 256, 512)]
    anchors = fastiou.grid_anchors(image_size=(HEIGHT, WIDTH), strides=[8, 16, 32, 64, 128], sizes=sizes)
    for start in options.start:
        ours, batch = run(Scenes(options.images, anchors, with_fastiou), start)
        theirs, expected = run(Scenes(options.images, anchors, with_torchvision), start)
        torch.testing.assert_close(batch, expected, atol=1e-4, rtol=0)
        print(f"{start}: fastiou {ours:,.0f} images/s, torchvision {theirs:,.0f} images/s, equal targets")


if __name__ == "__main__":
    main()
