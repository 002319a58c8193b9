"""Slow, obvious versions of the rules, which share no code with the library."""

import numpy as np


def _ratio(numerator, denominator):
    numerator, denominator = np.broadcast_arrays(numerator, denominator)
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)


def paired(a, b, kind, dtype=np.longdouble):
    ax1, ay1, ax2, ay2 = np.moveaxis(np.asarray(a, dtype), -1, 0)
    bx1, by1, bx2, by2 = np.moveaxis(np.asarray(b, dtype), -1, 0)
    area_a, area_b = (ax2 - ax1) * (ay2 - ay1), (bx2 - bx1) * (by2 - by1)
    shared_w = (np.minimum(ax2, bx2) - np.maximum(ax1, bx1)).clip(0)
    shared = shared_w * (np.minimum(ay2, by2) - np.maximum(ay1, by1)).clip(0)
    union = area_a + area_b - shared
    iou = _ratio(shared, union)
    if kind in ("iou", "ioa", "ios"):
        return _ratio(shared, {"iou": union, "ioa": area_a, "ios": np.minimum(area_a, area_b)}[kind])
    hull_w, hull_h = np.maximum(ax2, bx2) - np.minimum(ax1, bx1), np.maximum(ay2, by2) - np.minimum(ay1, by1)
    if kind == "giou":
        return iou - _ratio(hull_w * hull_h - union, hull_w * hull_h)
    distance = ((ax1 - bx1 + (ax2 - bx2)) / 2) ** 2 + ((ay1 - by1 + (ay2 - by2)) / 2) ** 2
    diou = iou - _ratio(distance, hull_w**2 + hull_h**2)
    if kind == "diou":
        return diou
    aw, ah, bw, bh = ax2 - ax1, ay2 - ay1, bx2 - bx1, by2 - by1
    if kind == "eiou":
        return diou - _ratio((aw - bw) ** 2, hull_w**2) - _ratio((ah - bh) ** 2, hull_h**2)
    if kind == "siou":
        dx, dy = (ax1 - bx1 + (ax2 - bx2)) / 2, (ay1 - by1 + (ay2 - by2)) / 2
        gamma = 2 - np.sin(2 * np.arctan2(abs(dy), abs(dx)))
        far = sum(1 - np.exp(-gamma * _ratio(d, side) ** 2) for d, side in [(dx, hull_w), (dy, hull_h)])
        unlike = sum((1 - np.exp(-_ratio(abs(p - q), np.maximum(p, q)))) ** 4 for p, q in [(aw, bw), (ah, bh)])
        return iou - (far + unlike) / 2
    if kind != "ciou":
        return np.exp(-np.sqrt(distance + ((aw - bw) ** 2 + (ah - bh) ** 2) / 4) / kind.scale)
    v = 4 / np.pi**2 * (np.arctan2(ax2 - ax1, ay2 - ay1) - np.arctan2(bx2 - bx1, by2 - by1)) ** 2
    return diou - _ratio(v, 1 - iou + v) * v


def pairwise(a, b, kind="iou", dtype=np.longdouble):
    return paired(np.asarray(a)[..., :, None, :], np.asarray(b)[..., None, :, :], kind, dtype)


def has_area(boxes):
    return (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])


def match_anchors(matrix, touching, gts, positive, negative, rule, floor, usable):
    """`matrix` and `touching` are (anchors, gts)."""
    labels, real = np.full(len(matrix), -1), np.flatnonzero(has_area(gts))
    if len(real):
        best, value = real[matrix[:, real].argmax(1)], matrix[:, real].max(1)
        labels = np.where(value >= positive, best, np.where(value >= negative, -2, -1))
    for gt in real if rule else []:
        column = np.where(usable, matrix[:, gt], -np.inf)
        if (touching[:, gt] & usable).any() and column.max() >= floor:
            tied = np.flatnonzero(column == column.max())[: 1 if rule == "ssd" else None]
            labels[tied] = best[tied] if rule == "torchvision" else gt
    return np.where(usable, labels, -2)


def nms_groups(matrix, scores, threshold, classes):
    """`matrix[i, j]` is the overlap of candidate i with kept box j."""
    keep, group = [], np.full(len(scores), -1)
    for i in sorted(range(len(scores)), key=lambda i: -scores[i]):
        takers = [j for j in keep if classes[i] == classes[j] and matrix[i, j] > threshold]
        group[i] = takers[0] if takers else i
        keep += [] if takers else [i]
    return keep, group


def soft_nms(matrix, scores, classes, method, sigma, threshold, floor):
    left, result = {i: float(score) for i, score in enumerate(scores) if score > floor}, []
    while left:
        best = max(left, key=left.get)
        result.append((best, left.pop(best)))
        for i in list(left):
            overlap = max(matrix[i, best], 0) * (classes[i] == classes[best])
            left[i] *= np.exp(-(overlap**2) / sigma) if method == "gaussian" else 1 - overlap * (overlap > threshold)
            if left[i] <= floor:
                del left[i]
    return [index for index, _ in result], [score for _, score in result]


def matrix_nms(matrix, scores, classes, sigma):
    """Each box's new score."""
    overlaps = matrix.clip(0) * (scores > scores[:, None]) * (classes == classes[:, None])
    factors = np.exp(-(overlaps**2) / sigma) / np.exp(-(overlaps.max(axis=1, initial=0) ** 2) / sigma)
    return scores * factors.min(axis=1, initial=1)


def fuse(boxes, scores, classes, threshold, models):
    """(score, box) of each cluster, best first, for models of equal weight."""
    clusters = []

    def fused(members):
        return np.average(boxes[members], axis=0, weights=scores[members])

    for i in np.argsort(-scores, kind="stable"):
        overlaps = [paired(boxes[i], fused(c), "iou") if classes[c[0]] == classes[i] else 0 for c in clusters]
        if overlaps and max(overlaps) > threshold:
            clusters[int(np.argmax(overlaps))].append(i)
        else:
            clusters.append([i])
    return sorted(((scores[c].mean() * min(len(c), models) / models, fused(c)) for c in clusters), key=lambda c: -c[0])


def _margin(points, boxes):
    """(points, boxes): how far inside each box each point lies."""
    return np.minimum(points[:, None] - boxes[..., :2], boxes[..., 2:] - points[:, None]).min(axis=2)


def _settle(claims, preference):
    return np.where(claims.sum(1) > 1, preference.argmax(1), np.where(claims.any(1), claims.argmax(1), -1))


def atss(anchors, level_sizes, gts, topk):
    centres, overlaps = (anchors[:, :2] + anchors[:, 2:]) / 2, pairwise(anchors, gts, dtype=float)
    claims, inside = np.zeros(overlaps.shape, bool), _margin(centres, gts) > 0.01
    for gt in np.flatnonzero(has_area(gts)):
        distance = ((centres - (gts[gt, :2] + gts[gt, 2:]) / 2) ** 2).sum(1)
        levels = np.split(np.arange(len(anchors)), np.cumsum(level_sizes)[:-1])
        near = np.concatenate([level[np.argsort(distance[level], kind="stable")[:topk]] for level in levels])
        values = overlaps[near, gt]
        claims[near, gt] = (values >= values.mean() + values.std(ddof=1)) & inside[near, gt]
    return _settle(claims, np.where(claims, overlaps, -1))


def simota(points, strides, boxes, scores, gts, labels, radius, iou_weight=3, topk=10):
    centres, reach = (gts[:, :2] + gts[:, 2:]) / 2, radius * strides.reshape(len(points), 1, -1)
    in_box = _margin(points, gts) > 0
    central = _margin(points, np.concatenate([centres - reach, centres + reach], axis=2)) > 0
    pool, overlaps = (in_box | central).any(1), pairwise(boxes, gts, dtype=float)
    one_hot = np.eye(scores.shape[1])[labels][None]
    with np.errstate(divide="ignore"):
        hit, miss = np.log(scores[:, None]).clip(-100), np.log(1 - scores[:, None]).clip(-100)
    cost = -(one_hot * hit + (1 - one_hot) * miss).sum(2).round(9)  # equal products of other factors must tie
    cost += 1e5 * ~(in_box & central) - iou_weight * np.log(overlaps + 1e-7)
    claims, members = np.zeros(cost.shape, bool), np.flatnonzero(pool)
    for gt in range(len(gts)):
        count = max(1, int(np.sort(overlaps[pool, gt])[-topk:].sum()))
        claims[members[np.argsort(cost[pool, gt], kind="stable")[:count]], gt] = True
    return _settle(claims, -cost)


def task_aligned(points, boxes, scores, gts, labels, topk, alpha=0.5, beta=6):
    centres, half = (gts[:, :2] + gts[:, 2:]) / 2, np.maximum(gts[:, 2:] - gts[:, :2], 16) / 2
    eligible = _margin(points, np.hstack([centres - half, centres + half])) > 1e-9
    overlaps = pairwise(boxes, gts, "ciou", float).clip(0) * eligible
    metric, claims = scores[:, labels] ** alpha * overlaps**beta * eligible, np.zeros(eligible.shape, bool)
    np.put_along_axis(claims, np.argsort(-metric, axis=0, kind="stable")[:topk], True, axis=0)
    return _settle(claims & eligible, np.where(eligible, overlaps, -1))
