"""Import, instruction sets, threads, forks and Numba's cache. Most cases need an interpreter of their own."""

import os
import shutil
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import fastiou
import peers
import scenes
from fastiou._backends import cython
from fastiou._runtime import machine, threads

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks as Linux does")


def test_import_and_small_calls_load_only_numpy(python):
    loaded = python("""
        import sys, numpy
        before = set(sys.modules)
        import fastiou
        boxes = numpy.tile([0.0, 0, 4, 4], (300, 1))
        fastiou.pairwise(boxes, boxes), fastiou.nms(boxes, boxes[:, 0]), fastiou.box_loss(boxes, boxes)
        print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """)
    assert {name for name in loaded.split() if "cython" not in name and name[0] != "_"} <= {"fastiou", "numpy"}


def test_a_missing_numba_says_how_to_install_it(python):
    program = "import sys; sys.modules['numba'] = None; import fastiou; fastiou.pairwise([], [], backend='numba')"
    assert "pip install numba" in python(program, check=False)


def test_an_unbuilt_checkout_says_how_to_build(python, tmp_path):
    shutil.copytree(Path(fastiou.__file__).parent, tmp_path / "fastiou", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    # An editable install would otherwise supply the missing modules from the real checkout.
    program = "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'editable' not in str(f)]; import fastiou"
    assert "pip install -e ." in python(program, check=False)


def test_every_instruction_set_gives_the_same_bits(python):
    program = """
        import hashlib, fastiou, scenes
        digest = hashlib.sha256()
        for dtype in "fd":
            a, b = scenes.boxes(301, 1, dtype), scenes.boxes(301, 2, dtype)
            for kind in scenes.KINDS:
                digest.update(fastiou.pairwise(a, b, kind).tobytes() + fastiou.best_match(a, b, kind).index.tobytes())
            for fmt, scene in scenes.SHAPE_SCENES.items():
                for kind in ["iou", "giou", "diou"] + ["probiou"] * (fmt == "cxcywh_rad"):
                    boxes = scene(99, 1, dtype, 200)
                    digest.update(fastiou.pairwise(boxes, boxes, kind, fmt=fmt).tobytes())
            digest.update(fastiou.pairwise(a, b, scenes.NWD).tobytes())
            digest.update(fastiou.box_loss_and_grad(a, b).grad.tobytes())
            digest.update(fastiou.nms(*scenes.detections(9000, dtype=dtype)).tobytes())
        fastiou.show_config()
        print(digest.hexdigest())
    """
    outputs = {name: python(program, FASTIOU_ISA=name.upper()) for name in cython.AVAILABLE}
    assert all(f"instruction set: {name}" in output for name, output in outputs.items())
    assert len({output.split()[-1] for output in outputs.values()}) == 1
    assert "'baseline'; got 'sse9'" in python("import fastiou", check=False, FASTIOU_ISA="sse9")


def test_the_version_is_that_of_the_changelog():
    assert f"## {fastiou.__version__}\n" in Path(__file__).parents[1].joinpath("CHANGELOG.md").read_text("utf-8")


def test_thread_policy(monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 8)
    for setting, expected in [("", 8), ("3,1", 3), ("99", 8), ("many", 8)]:
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert (threads.thread_count(None, 1e12), threads.thread_count(None, 1e3)) == (expected, 1)
    assert threads.thread_count(5, 1) == 5


def test_many_threads_at_once(backend):
    a, anchors, found = scenes.boxes(1500), scenes.retinanet_anchors(256, 256), scenes.detections(6000)

    def work(seed):
        gts = scenes.ground_truth(9, seed % 2, (256, 256)).astype("fd"[seed % 2])
        return (
            fastiou.pairwise(a, a, "ciou", backend=backend, workers=2)[::50],
            fastiou.match_anchors(anchors, gts).gt_index,
            fastiou.match_atss(anchors, gts).gt_index,
            fastiou.nms(*found),
        )

    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(work, range(48)))
    for seed, result in enumerate(results):
        for part, expected in zip(result, work(seed), strict=True):
            assert_array_equal(part, expected)


@pytest.mark.slow
@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_numba_leaves_global_settings_alone_and_survives_threads(python, layer):
    peers.need("numba"), peers.need("torch")
    program = """
        import multiprocessing, torch, numba, fastiou, scenes
        from concurrent.futures import ThreadPoolExecutor
        torch.set_num_threads(1)
        a = scenes.boxes(1500)
        def agrees(_):
            return (fastiou.pairwise(a, a, backend="numba", workers=99) == fastiou.pairwise(a, a)).all()
        assert agrees(0) and numba.threading_layer()
        assert torch.get_num_threads() == 1 and numba.get_num_threads() == 3
        multiprocessing.set_start_method("spawn")
        assert all(ThreadPoolExecutor(6).map(agrees, range(40)))
    """
    python(program, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="3")


@pytest.mark.slow
@needs_fork
def test_a_forked_data_loader_after_a_parallel_call(python, backend):
    peers.need("torch")
    python(f"""
        import numpy as np, torch, fastiou, scenes
        a = scenes.boxes(1500)
        expected = fastiou.pairwise(a, a, backend="{backend}", workers=2)
        match = fastiou.match_anchors(a, a[:3])
        def load(_):
            same = (fastiou.pairwise(a, a, backend="{backend}", workers=2) == expected).all()
            return bool(same), fastiou._runtime.threads.allowance(), fastiou.sample_anchors(match).negative.tobytes()
        loader = torch.utils.data.DataLoader(range(4), num_workers=2, collate_fn=load, multiprocessing_context="fork")
        same, threads, samples = map(set, zip(*loader))
        assert (same, threads, len(samples)) == ({{True}}, {{1}}, 4)
    """)


@pytest.mark.slow
@needs_fork
def test_first_import_in_a_child_whose_parent_started_numba(python):
    peers.need("numba")
    python("""
        import os, numba, numpy as np
        numba.njit(parallel=True)(lambda x: x.sum())(np.ones(99))
        if os.fork() == 0:
            import fastiou
            a = np.tile([0.0, 0, 4, 4], (1500, 1))
            os._exit(int(fastiou.pairwise(a, a, backend="numba", workers=2).min() != 1))
        assert os.wait()[1] == 0
    """)


@pytest.mark.slow
@needs_fork
def test_fork_while_another_thread_is_inside_a_call(python, backend, tmp_path):
    program = f"""
        import os, signal, threading, time, fastiou, scenes
        a, done = scenes.boxes(1500), threading.Event()
        def call():
            fastiou.match_boxes(a, a[::-1] + 3)
            return fastiou.pairwise(a, a, backend="{backend}", workers=2)[7, 7]
        def keep_busy():
            while not done.is_set():
                call()
        threading.Thread(target=keep_busy).start()
        try:
            for _ in range(12):  # the first forks meet it importing and compiling
                time.sleep(0.05)
                if os.fork() == 0:
                    signal.alarm(120)
                    os._exit(int(call() != 1))
                assert os.wait()[1] == 0
        finally:
            done.set()
    """
    python(program, NUMBA_CACHE_DIR=str(tmp_path))


@pytest.mark.slow
def test_numba_caches_where_it_can_and_compiles_where_it_cannot(python, tmp_path):
    peers.need("numba")
    program = """
        import sys, fastiou
        if sys.argv[1] == "other block size":
            fastiou._backends.cython.common.SIZES["BLOCK"] //= 2
        from numba.core import caching
        if sys.argv[1] == "unwritable":
            def refuse(self):
                raise PermissionError
            caching._CacheLocator.ensure_cache_path = refuse
        assert fastiou.pairwise([0, 0, 4, 4], [0, 0, 4, 2], backend="numba") == 0.5
        (variant,) = fastiou._backends.numba.backend._compiled.values()
        print(sum(variant.stats.cache_hits.values()))
    """
    modes = ["unwritable", "fills", "reads", "other block size"]
    assert [int(python(program, mode, NUMBA_CACHE_DIR=str(tmp_path))) for mode in modes] == [0, 0, 1, 0]


LONG_CALLS = [
    "best_match(a, a, 'ciou')",
    "best_match(a, a, 'giou', workers=1)",
    "match_anchors(a, a, kind='ciou')",
    "nms(a, a[:, 0], 0, kind=fastiou.NWD(0.01))",
    "nms(a, a[:, 0], 0.999, classes=a[:, 1] > 1, kind=fastiou.NWD(99), workers=2)",
    "soft_nms(a, a[:, 0] + 1, score_threshold=0, sigma=1e9)",
    "overlapping_pairs(a, threshold=0.9999)",
    "fuse_boxes([a], [a[:, 0]], iou_threshold=0.999)",
    "match_boxes(a[:5000], a[5000:10_000] * [1, 1, 2, 2], threshold=0)",
    "match_atss(a, a, topk=10**9, level_sizes=[len(a)])",
    "match_task_aligned(a[:, :2], a, a[:, :1] / 100, a, 0 * a[:, 0], topk=10**9)",
    "match_simota(a[:99_999, :2], a[:99_999], a[:99_999, :1] / 100, a, 0 * a[:, 0], strides=a[:99_999, 0], topk=10**9)",
]


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="uses an interval timer")
def test_ctrl_c_stops_a_long_call(python):
    """Each call would run for minutes. Python raises the interrupt afterwards anyway, so the CPU limit is the check."""
    python(f"""
        import resource, signal, fastiou, scenes
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        a = scenes.boxes(1_000_000, extent=100, sides=(100, 900))
        for call in {LONG_CALLS}:
            function = eval("lambda: fastiou." + call)
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            try:
                function()
            except KeyboardInterrupt:
                continue
            raise AssertionError(call)
    """)


@needs_fork
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the address sanitizer reserves terabytes")
def test_oversized_jobs_are_refused_under_a_memory_cap(python):
    python(
        """
        import resource, numpy as np, pytest, fastiou
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        pile = np.tile(np.float32([0, 0, 4, 4]), (200_000, 1))
        with pytest.raises(fastiou.TooLargeError, match="3.6 GB.*may use 2.1 GB.*best_match"):
            fastiou.pairwise(pile[:30_000], pile[:30_000])
        with pytest.raises(fastiou.TooLargeError, match="pairs.*threshold"):
            fastiou.overlapping_pairs(pile)
        with pytest.raises(fastiou.TooLargeError, match="pairs.*threshold"):
            fastiou.match_boxes(pile[:20_000], pile[:20_000])
        with pytest.raises(fastiou.TooLargeError, match="broadcast view"):
            fastiou.area(np.broadcast_to(pile[0], (10**9, 4)))
        held = np.empty(10**9, np.uint8)
        with pytest.raises(fastiou.TooLargeError, match="1.3 GB.*holds 1"):
            fastiou.pairwise(pile[:18_000], pile[:18_000])
        classes = np.arange(len(pile))
        assert (fastiou.match_boxes(pile, pile, classes_a=classes, classes_b=classes).pairs.T == classes).all()
    """,
        OPENBLAS_NUM_THREADS="1",
    )


def test_limits_come_from_the_control_group(monkeypatch):
    import proclimits

    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: 0.5)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: types.SimpleNamespace(limit=10**8))
    for name in ("_core_quota", "_installed_memory"):
        monkeypatch.setattr(machine, name, getattr(machine, name).__wrapped__)
    assert machine.usable_cores() == 1
    with pytest.raises(fastiou.TooLargeError, match=r"may use 0\.1 GB"):
        fastiou.pairwise(scenes.boxes(6000), scenes.boxes(6000))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="reads Linux's peak memory")
@pytest.mark.parametrize(("kind", "side"), [("iou", "a[None]"), ("ciou", "a[None]"), ("ciou", "a")])
def test_the_guard_counts_what_gradients_really_take(python, kind, side):
    """A batch goes through torch's operations. One matrix needs nothing but itself, and a little for threads."""
    peers.need("torch")
    counted, used = python(f"""
        import torch, fastiou, scenes
        def run(count):
            a, b = (torch.tensor(scenes.boxes(count, seed), requires_grad=True) for seed in (1, 2))
            fastiou.pairwise({side}, b, "{kind}").sum().backward()
            return 1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
        before = run(9)
        fastiou._runtime.machine.require_memory = lambda size, *_: print(size)
        print(run(3000) - before)
    """).split()
    assert int(used) - 2**21 * (side == "a") <= int(counted) <= 1.5 * int(used)
