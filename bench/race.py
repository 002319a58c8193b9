"""A case pits fastiou against rivals on one input. `race` turns cases into pytest-benchmark tests."""

import dataclasses
import functools
import time
from collections.abc import Callable

import numpy as np
import pytest

OURS = "fastiou"
FLOOR = "allocate and fill"


@dataclasses.dataclass(eq=False)
class Case:
    """`scene()` builds the arguments. Each contender takes them, and returns the call to time.

    A contender may return `(call, translate)`, where `translate` turns the call's result into fastiou's form.
    The contenders named in `aside` are shown, but are neither checked nor counted as peers.
    """

    table: str
    name: str
    scene: Callable
    contenders: dict[str, Callable]
    target: float | None = None  # the least ratio of the fastest rival's time to ours
    allowance: float | None = None  # for a rival that is our own plain call: the most ratio of ours to its
    pause: float = 0  # seconds of sleep before each call, in which threads go idle
    aside: tuple[str, ...] = (FLOOR,)
    warm_up: float = 0  # seconds of untimed calls
    rounds: int | None = None  # for long calls, of which the usual time allows too few
    tolerance: float | None = 1e-4  # None where the results are not meant to be equal


def prepare(case, contender):
    made = case.contenders[contender](*_scene(case))
    return made if isinstance(made, tuple) else (made, np.asarray)


@functools.lru_cache(maxsize=1)
def _scene(case):
    return case.scene()


def agrees(case, result):
    call, translate = prepare(case, OURS)
    expected = np.asarray(translate(call()))
    return result.shape == expected.shape and np.allclose(result, expected, rtol=0, atol=case.tolerance)


def race(cases):
    entries = [pytest.param(case, name, id=f"{case.name}-{name}") for case in cases for name in case.contenders]

    @pytest.mark.parametrize(("case", "contender"), entries)
    def test(benchmark, results, case, contender):
        try:
            call, translate = prepare(case, contender)
        except pytest.skip.Exception as reason:
            results.missing.add(reason.msg.partition(":")[0])
            raise
        first = call()  # which also compiles
        checked = contender != OURS and contender not in case.aside and case.tolerance is not None
        wrong = checked and not agrees(case, np.asarray(translate(first)))
        del first
        deadline = time.perf_counter() + case.warm_up
        while time.perf_counter() < deadline:
            call()
        benchmark.group = f"{case.table}: {case.name}"
        if case.pause:
            benchmark.pedantic(call, setup=functools.partial(time.sleep, case.pause), rounds=100)
        elif case.rounds:
            benchmark.pedantic(call, rounds=case.rounds)
        else:
            benchmark(call)
        if benchmark.stats:
            results.add(case, contender, benchmark.stats.stats.median, wrong)

    return test
