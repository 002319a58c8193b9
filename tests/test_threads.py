"""Helper threads: no result depends on their number, and they are gone when they must be."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import fastiou
import peers
import scenes

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks, and counts threads, as Linux does")


def threaded_calls(fmt, dtype):
    """Whole-pixel boxes, so that there are ties to break."""
    scene = scenes.boxes if fmt == "xyxy" else scenes.SHAPE_SCENES[fmt]
    many, others = (scene(2500, seed, dtype, 600) for seed in (1, 2))
    if fmt in ("xyxy", "xyzxyz"):
        many, others = (np.round(boxes / 16) * 16 for boxes in (many, others))
    few, rng = others[:37], np.random.default_rng(0)
    scores, classes, valid = rng.integers(0, 99, 2500) / 99, rng.integers(0, 7, 2500), rng.random(2500) < 0.9
    rule = {"rule": "mmrotate"} if fmt == "cxcywh_rad" else {}
    return [
        (fastiou.pairwise, (many, few, "giou"), {}),
        (fastiou.pairwise, (few, many), {}),
        (fastiou.paired, (many, others), {}),
        *[
            (fastiou.best_match, pair, {"kind": kind})
            for pair in [(many, few), (few, many)]
            for kind in ("iou", "diou")
        ],
        (fastiou.best_match, (many, others), {}),
        (fastiou.overlapping_pairs, (many,), {}),
        (fastiou.overlapping_pairs, (many, others, "ioa"), {"threshold": 0.3}),
        (fastiou.nms_groups, (many, scores, 0.6), {"classes": classes}),
        (fastiou.nms, (many, scores), {"classes": classes, "max_output": 1500}),
        *[
            (fastiou.match_anchors, (many, few), {"low_quality": name, "kind": kind, "valid": valid})
            for name, kind in [("torchvision", "iou"), ("mmdet", "giou"), ("ssd", "iou"), (None, "iou")]
        ],
        (fastiou.encode_deltas, (many, others), rule),
        (fastiou.decode_deltas, (many / 1e3, others), rule),
        (fastiou.encode_deltas, (many.reshape(5, 500, -1), others[:500]), rule),
        (fastiou.box_loss_and_grad, (many, others), {"reduction": "mean"}),
    ]


@pytest.mark.parametrize(("fmt", "dtype"), [("xyxy", "f"), ("xyxy", "d"), ("cxcywh_rad", "f"), ("xyzxyz", "f")])
def test_results_do_not_depend_on_the_count(fmt, dtype):
    for function, arguments, options in threaded_calls(fmt, dtype):
        expected = function(*arguments, fmt=fmt, workers=1, **options)
        for workers in (2, 5, None):
            assert_equal(function(*arguments, fmt=fmt, workers=workers, **options), expected, function.__name__)
        with pytest.raises(ValueError, match="workers"):
            function(*arguments, fmt=fmt, workers=0, **options)


def test_pairs_past_the_first_guess_are_all_found():
    pile = scenes.boxes(700, extent=20)
    rows, cols = np.nonzero(fastiou.pairwise(pile, pile))
    assert len(rows) > 100 * len(pile)
    assert_equal(fastiou.overlapping_pairs(pile, pile, workers=4)[:2], (rows, cols))


def test_helpers_round_as_the_caller_does():
    torch, tiny = peers.need("torch"), scenes.boxes(1500, extent=200) * np.float32(1e-21)
    usual = fastiou.pairwise(tiny, tiny, workers=3)
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormal numbers")
    try:
        alone, shared = (fastiou.pairwise(tiny, tiny, workers=workers) for workers in (1, 3))
    finally:
        torch.set_flush_denormal(False)
    assert np.count_nonzero(usual) > np.count_nonzero(alone)
    assert_array_equal(shared, alone)
    assert_array_equal(fastiou.pairwise(tiny, tiny, workers=3), usual)


COUNTING = """
        import os, signal, time, fastiou, scenes
        a = scenes.boxes(1000)
        expected = fastiou.pairwise(a, a, workers=1)
        def threads_become(count):
            deadline = time.monotonic() + 30
            while len(os.listdir("/proc/self/task")) != count:
                assert time.monotonic() < deadline
                time.sleep(0.01)
"""


@needs_linux
def test_helpers_are_reused_and_then_end(python):
    program = """
        for _ in range(300):
            fastiou.pairwise(a, a, workers=4)
        assert 1 < len(os.listdir("/proc/self/task")) <= 4
        threads_become(1)
        assert (fastiou.pairwise(a, a, workers=4) == expected).all()
    """
    python(COUNTING + program, OPENBLAS_NUM_THREADS="1")


@needs_linux
def test_a_fork_meets_no_helper_and_the_child_gets_its_own(python):
    program = """
        from fastiou._backends.cython.common import helper_count
        for _ in range(20):
            assert (fastiou.pairwise(a, a, workers=3) == expected).all()
            child = os.fork()
            assert helper_count() == 0
            if child == 0:
                signal.alarm(60)
                os._exit(int((fastiou.pairwise(a, a, workers=3) != expected).any() or helper_count() != 2))
            assert os.wait()[1] == 0
    """
    python(COUNTING + program, OPENBLAS_NUM_THREADS="1")


@pytest.mark.slow
@needs_linux
def test_a_child_forked_by_a_signal_handler_does_not_wait_for_helpers(python):
    program = """
        many = scenes.boxes(1_000_000)
        def fork(*_):
            if os.fork():
                os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
        signal.signal(signal.SIGALRM, fork)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            fastiou.best_match(many, many, "ciou", workers=2)
        except RuntimeError as error:
            print(error, flush=True)
    """
    assert "a signal handler forked" in python(COUNTING + program)


@needs_linux
def test_threads_that_fork_at_once(python):
    program = """
        import threading, warnings
        warnings.simplefilter("ignore")
        signal.alarm(100)
        def fork(barrier):
            barrier.wait()
            if (child := os.fork()) == 0:
                os._exit(0)
            fastiou.pairwise(a[:200], a[:200], workers=2)
            os.waitpid(child, 0)
        for _ in range(15):
            fastiou.pairwise(a, a, workers=2)
            barrier = threading.Barrier(3)
            threads = [threading.Thread(target=fork, args=[barrier]) for _ in range(3)]
            [thread.start() for thread in threads], [thread.join() for thread in threads]
    """
    python(COUNTING + program)


def test_exit_while_a_daemon_thread_is_in_a_call(python):
    python("""
        import sys, threading, time, fastiou, scenes
        a = scenes.boxes(200_000)
        def call(depth):  # deep in the C stack, which is given back when a thread ends
            return list(map(call, [depth - 1])) if depth else fastiou.best_match(a, a, "ciou", workers=2)
        class SlowToExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)
        sys.modules["slow"] = SlowToExit()
        threading.Thread(target=call, args=[40], daemon=True).start()
        time.sleep(0.2)
    """)
