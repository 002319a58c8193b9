import os
import subprocess
import sys
import textwrap
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import peers

# Triton reads this as it is imported, which torch may do at any time. These are NVIDIA's and AMD's device files.
os.environ.setdefault("TRITON_INTERPRET", "0" if any(map(os.path.exists, ["/dev/nvidiactl", "/dev/kfd"])) else "1")

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.register_profile("long", deadline=None, max_examples=600, database=None)
hypothesis.settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each kind and dtype costs Numba seconds to compile, so a plain run takes only float32 IoU and CIoU there."""
    for item in items:
        options = item.callspec.params if hasattr(item, "callspec") else {}
        usual = options.get("kind", "iou") in ("iou", "ciou") and options.get("dtype", np.float32) is np.float32
        if options.get("backend") == "numba" and not usual:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(params=["cython", "numba"])
def backend(request):
    if request.param == "numba":
        peers.need("numba")
    return request.param


@pytest.fixture(params=[np.float32, np.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture
def torch():
    return peers.need("torch")


@pytest.fixture
def python(tmp_path):
    """Run a program in a new interpreter, away from the checkout, and return what it prints."""

    def run(source, *arguments, check=True, **environment):
        script = source if isinstance(source, Path) else tmp_path / "program.py"
        if script is not source:
            script.write_text(textwrap.dedent(source), "utf-8")
        path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
        result = subprocess.run(
            [sys.executable, str(script), *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": path, **environment},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (result.returncode == 0) == check, result.stdout + result.stderr
        return result.stdout if check else result.stderr

    return run
