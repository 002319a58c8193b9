"""Start-up time, peak memory, growth with size, and the instruction sets."""

import os
import statistics
import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import pytest

import fastiou
import scenes
from fastiou._backends import cython
from test_assignment import ASSIGNERS
from test_matching import crowd, frames, queue
from test_overlap import scattered
from test_suppression import hard_scene

FIRST_CALL = """
import time, numpy
boxes = numpy.float32([[0, 0, 2, 2]])
start = time.perf_counter()
import fastiou
imported = time.perf_counter()
fastiou.pairwise(boxes, boxes, "ciou")
print(time.perf_counter() - start, time.perf_counter() - imported)
"""
ONE_THREAD = """
import timeit, fastiou, scenes
a, b = scenes.boxes(1000, 1), scenes.boxes(1000, 2)
for kind in ("iou", "ciou"):
    print(min(timeit.repeat(lambda: fastiou.pairwise(a, b, kind, workers=1), number=10)) / 10)
"""
IDLING = """
import statistics, time, fastiou, scenes
a, spent = scenes.boxes(64), []
for _ in range(20):
    time.sleep(0.005)
    others = time.process_time() - time.thread_time()
    fastiou.pairwise(a, a, workers=2)
    time.sleep(0.02)
    spent.append(time.process_time() - time.thread_time() - others)
print(statistics.median(spent))
"""


def numbers_from(program, **environment):
    folder, environment = Path(scenes.__file__).parent, {**os.environ, **environment}
    return [
        float(word)
        for word in subprocess.check_output([sys.executable, "-c", program], cwd=folder, env=environment).split()
    ]


def peak_megabytes(call):
    """Beyond the result. All the kernels' scratch memory is NumPy arrays, which tracemalloc sees."""
    tracemalloc.start()
    result = call()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return (peak - kept) / 1e6


def test_start_up(results, tmp_path):
    """With compiled bytecode, as an installed package has it. The first run writes it."""
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(tmp_path)}
    both, call = map(statistics.median, zip(*[numbers_from(FIRST_CALL, **cached) for _ in range(8)][1:], strict=True))
    results.note("import and first call, NumPy loaded", both * 1e3, " ms", 50)
    results.note("first call alone", call * 1e3, " ms", 1)


@pytest.mark.parametrize("build", cython.AVAILABLE)
def test_instruction_sets(results, build):
    for kind, seconds in zip(("iou", "ciou"), numbers_from(ONE_THREAD, FASTIOU_ISA=build), strict=True):
        results.note(f"`{build}` build, {kind} 1,000 × 1,000, one thread", seconds * 1e6, " µs")


def test_idle_threads(results):
    """In a process of its own, as other libraries' threads spin for far longer."""
    (seconds,) = numbers_from(IDLING, OPENBLAS_NUM_THREADS="1")
    results.note("a helper thread's processor time for a tiny call and a pause of 20 ms", seconds * 1e6, " µs", 200)


def test_memory(results):
    a, anchors = scenes.boxes(5000), scenes.retinanet_anchors()
    results.note("scratch: `pairwise` 5,000 × 5,000", peak_megabytes(partial(fastiou.pairwise, a, a, "ciou")), " MB", 1)
    many_gts = partial(fastiou.match_anchors, anchors, scenes.ground_truth(10_000))
    results.note("scratch: `match_anchors`, 201,600 anchors, 10,000 gts", peak_megabytes(many_gts), " MB", 64)
    for name, (scene, *_) in ASSIGNERS.items():
        results.note(f"scratch: `{name}`, 700 gts", peak_megabytes(partial(getattr(fastiou, name), *scene(700))), " MB")


@pytest.mark.parametrize(
    ("name", "scene", "count", "limit"),
    [
        ("nms", scenes.detections, 100_000, 20),
        *[
            (f"nms, {v}", partial(hard_scene, variant=v), 100_000, None)
            for v in ("one pile", "no overlaps", "one box over all")
        ],
        ("soft_nms", scenes.detections, 10_000, None),
        ("overlapping_pairs", partial(scattered, variant="mixed sizes"), 100_000, None),
        ("match_boxes", frames, 2000, None),
        ("match_boxes, a queue", queue, 16_000, 20),
        ("match_boxes, one connected crowd", crowd, 16_000, 20),
    ],
)
def test_growth(results, quick_time, name, scene, count, limit):
    small, large = (partial(getattr(fastiou, name.partition(",")[0]), *scene(size)) for size in (count, 10 * count))
    seconds, subject = quick_time(large), f"{name}, {count:,} to {10 * count:,} boxes"
    results.note(f"time growth: {subject} (to {seconds * 1e3:.0f} ms)", seconds / quick_time(small), "×", limit)
    results.note(f"scratch growth: {subject}", peak_megabytes(large) / peak_megabytes(small), "×")
