"""Find the overlapping pairs of a tiled mosaic across Dask worker processes.

Each tile gets every box that touches it. A pair belongs to the one tile that holds the top left corner of
its intersection, so a pair that crosses tile borders is found exactly once.

Usage: python examples/dask_mosaic.py [scheduler address]   (by default, a local cluster)
"""

import itertools
import sys

import numpy as np
from dask.distributed import Client, LocalCluster

import fastiou


def pairs_of_tile(tile: np.ndarray, boxes: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, ...]:
    rows, cols, values = fastiou.overlapping_pairs(boxes)
    corner = np.maximum(boxes[rows, :2], boxes[cols, :2])
    owned = ((tile[:2] <= corner) & (corner < tile[2:])).all(axis=1)
    return ids[rows[owned]], ids[cols[owned]], values[owned]


def mosaic_pairs(client: Client, boxes: np.ndarray, tiles_per_side: int) -> list[np.ndarray]:
    xs, ys = np.linspace(boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0), tiles_per_side + 1).T
    tiles = np.array([[x1, y1, x2, y2] for x1, x2 in itertools.pairwise(xs) for y1, y2 in itertools.pairwise(ys)])
    tile_of, members, _ = fastiou.overlapping_pairs(tiles, boxes)
    groups = np.split(members, np.searchsorted(tile_of, np.arange(1, len(tiles))))
    jobs = [client.submit(pairs_of_tile, tile, boxes[ids], ids) for tile, ids in zip(tiles, groups, strict=True)]
    rows, cols, values = map(np.concatenate, zip(*client.gather(jobs), strict=True))
    order = np.lexsort((cols, rows))
    return [rows[order], cols[order], values[order]]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 2000, (200_000, 2)) + np.array([500_000, 4_978_000])  # tree crowns, in UTM metres
    crowns = np.hstack([corners, corners + rng.lognormal(1, 0.5, corners.shape)])
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(sys.argv[1] if len(sys.argv) > 1 else LocalCluster(**local)) as client:
        pairs = mosaic_pairs(client, crowns, tiles_per_side=4)
    for part, expected in zip(pairs, fastiou.overlapping_pairs(crowns), strict=True):
        np.testing.assert_array_equal(part, expected)
    print(f"{len(pairs[0]):,} pairs, equal to the single-process result")
