"""The one table of rivals for overlap matrices. Each gets the input that suits it best, converted beforehand."""

import functools
import math

import numpy as np

import peers
from race import FLOOR

FOUR_KINDS = ["iou", "giou", "diou", "ciou"]


def powerboxes(prefix, kind, a, b):
    function = getattr(peers.need("powerboxes"), f"{prefix}{kind}_distance")
    return functools.partial(function, a, b), lambda distances: 1 - distances


def fastbbox(kind, a, b):
    name = {"iou": "bbox_overlaps", "giou": "generalized_iou", "diou": "distance_iou", "ciou": "complete_iou"}[kind]
    return functools.partial(getattr(peers.need("fastbbox"), name), a, b)


def cython_bbox(kind, a, b):
    inclusive = [boxes.astype(np.float64) - [0, 0, 1, 1] for boxes in (a, b)]
    return functools.partial(peers.need("cython_bbox").bbox_overlaps, *inclusive)


def torchvision(kind, a, b):
    return functools.partial(peers.torchvision_matrix(kind), peers.tensor(a), peers.tensor(b))


def broadcast_formula(xp, kind, a, b):
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = a.T[:, :, None], b.T.copy()
    shared = xp.maximum(xp.minimum(ax2, bx2) - xp.maximum(ax1, bx1), 0)
    shared *= xp.maximum(xp.minimum(ay2, by2) - xp.maximum(ay1, by1), 0)
    union = (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared
    iou = shared / union
    if kind == "iou":
        return iou
    width, height = xp.maximum(ax2, bx2) - xp.minimum(ax1, bx1), xp.maximum(ay2, by2) - xp.minimum(ay1, by1)
    if kind == "giou":
        return iou - 1 + union / (width * height)
    diou = iou - ((ax1 + ax2 - (bx1 + bx2)) ** 2 + (ay1 + ay2 - (by1 + by2)) ** 2) / (4 * (width**2 + height**2))
    if kind == "diou":
        return diou
    v = 4 / math.pi**2 * (xp.arctan2(ax2 - ax1, ay2 - ay1) - xp.arctan2(bx2 - bx1, by2 - by1)) ** 2
    return diou - v * v / (1 - iou + v + 1e-7)


def numpy_broadcasting(kind, a, b):
    return functools.partial(broadcast_formula, np, kind, a, b)


def jax_jit(kind, a, b):
    jax = peers.need("jax")
    compiled, a, b = (
        jax.jit(functools.partial(broadcast_formula, jax.numpy, kind)),
        jax.device_put(a),
        jax.device_put(b),
    )
    return lambda: compiled(a, b).block_until_ready()


def torch_compile(kind, a, b):
    torch = peers.need("torch")
    torch.compiler.reset()  # so that it specialises on these shapes
    compiled = torch.compile(peers.torchvision_matrix(kind), dynamic=False)
    return functools.partial(compiled, peers.tensor(a), peers.tensor(b))


@functools.cache
def _compiled_loop(kind):
    code = FOUR_KINDS.index(kind)

    @peers.need("numba").njit
    def loop(a, b):
        out = np.empty((len(a), len(b)), a.dtype)
        if code == 3:
            angles = np.arctan2(b[:, 2] - b[:, 0], b[:, 3] - b[:, 1])
        for i in range(len(a)):
            ax1, ay1, ax2, ay2 = a[i, 0], a[i, 1], a[i, 2], a[i, 3]
            angle = math.atan2(ax2 - ax1, ay2 - ay1) if code == 3 else 0.0
            for j in range(len(b)):
                bx1, by1, bx2, by2 = b[j, 0], b[j, 1], b[j, 2], b[j, 3]
                shared = max(min(ax2, bx2) - max(ax1, bx1), 0.0) * max(min(ay2, by2) - max(ay1, by1), 0.0)
                union = (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared
                value = iou = shared / union
                width, height = max(ax2, bx2) - min(ax1, bx1), max(ay2, by2) - min(ay1, by1)
                if code == 1:
                    value -= 1 - union / (width * height)
                if code >= 2:
                    value -= ((ax1 + ax2 - bx1 - bx2) ** 2 + (ay1 + ay2 - by1 - by2) ** 2) / (
                        4 * (width**2 + height**2)
                    )
                if code == 3:
                    v = 4 / math.pi**2 * (angle - angles[j]) ** 2
                    value -= v * v / (1 - iou + v + 1e-7)
                out[i, j] = value
        return out

    return loop


def numba_loop(kind, a, b):
    return functools.partial(_compiled_loop(kind), a, b)


def allocate_and_fill(kind, a, b):
    return functools.partial(np.full, (len(a), len(b)), 0.5, a.dtype)


def read_and_fill(a, b):
    """NumPy's quickest pass over the memory that holds the boxes, and then a result's worth of stores."""
    stored = (a if a.base is None else a.base).ravel(order="K")
    return lambda: (stored.max(), np.full((len(a), len(b)), 0.5, a.dtype))


RIVALS = {
    "powerboxes": (functools.partial(powerboxes, ""), FOUR_KINDS),
    "powerboxes parallel": (functools.partial(powerboxes, "parallel_"), ["iou", "giou"]),
    "fastbbox": (fastbbox, FOUR_KINDS),
    "cython_bbox": (cython_bbox, ["iou"]),
    "torchvision": (torchvision, FOUR_KINDS),
    "NumPy": (numpy_broadcasting, FOUR_KINDS),
    "Numba loop": (numba_loop, FOUR_KINDS),
    FLOOR: (allocate_and_fill, ["iou"]),
}


def rivals_for(kind):
    return {name: functools.partial(rival, kind) for name, (rival, kinds) in RIVALS.items() if kind in kinds}


def in_degrees(rotated):
    """As powerboxes takes rotated boxes."""
    return np.ascontiguousarray(np.column_stack([rotated[:, :4], np.degrees(rotated[:, 4].astype(float))]))


def convex_hull_giou(a, b, heights=None):
    """Between Shapely polygons. `heights` are those of `a`, of `b`, and their shared and joint ones."""
    shapely, (own, other, shared_height, joint_height) = peers.need("shapely"), heights or (1, 1, 1, 1)
    shared = shapely.area(shapely.intersection(a[:, None], b)) * shared_height
    union = shapely.area(a)[:, None] * own + shapely.area(b) * other - shared
    pairs = shapely.multipolygons(np.stack(np.broadcast_arrays(a[:, None], b), axis=-1))
    return shared / union - 1 + union / (shapely.area(shapely.convex_hull(pairs)) * joint_height)
