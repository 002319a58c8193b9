"""The layers import only downwards, include files name what they need, and the kernels match their interface.

These read Cython's files too, which import-linter cannot.
"""

import inspect
import re
from pathlib import Path

import pytest

from fastiou._backends import cython
from fastiou._backends.cython import interface
from fastiou._formulas.shapes import SHAPES

PACKAGE = Path(__file__).parents[1] / "fastiou"
LAYERS = ["_runtime", "_formulas", "_backends", "_arguments", "_drivers"]  # and above them all, the public modules
SOURCES = [path for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".pyi", ".pyx", ".pxd", ".pxi")]
in_checkout = pytest.mark.skipif(not SOURCES, reason="needs the sources")


def height(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


@in_checkout
def test_no_layer_imports_from_above():
    pattern = r"""(?:(?:from|import) |load\(["'])fastiou\b\.?(\w*)"""
    upwards = [
        (path.name, imported)
        for path in SOURCES
        for imported in re.findall(pattern, path.read_text("utf-8"))
        if height(imported) > height(path.relative_to(PACKAGE).parts[0])
    ]
    assert upwards == []


def code_of(path):
    return re.sub(r'""".*?"""|#[^\n]*', "", path.read_text("utf-8"), flags=re.DOTALL)


def names_defined_in(path):
    code = code_of(path)
    names = re.findall(r"^(?:cp?def|ctypedef) (?:struct|class|enum) (\w+)", code, re.MULTILINE)
    names += re.findall(r"^cp?def [\w *]+? (\w+)(?:\(|\[| =)", code, re.MULTILINE)
    for members in re.findall(r"^cdef enum.*:\n((?: .*\n|\n(?= ))+)", code, re.MULTILINE):
        names += re.findall(r"(?:^ +|, )([A-Z_0-9]+)\b", members, re.MULTILINE)
    return set(names)


@in_checkout
@pytest.mark.parametrize("module", ["kernels.pxi", "common.pyx"])
def test_include_files_name_what_they_need(module):
    folder = PACKAGE / "_backends" / "cython"
    files = [
        folder / name for name in re.findall(r'^include "(.*)"', (folder / module).read_text("utf-8"), re.MULTILINE)
    ]
    stated, used = {}, {}
    for path in files:
        words = set(re.findall(r"(?<![\w.])\w+", code_of(path)))
        used[path.stem] = [other.stem for other in files if other != path and words & names_defined_in(other)]
        stated[path.stem] = re.findall(
            r"\w+", "".join(re.findall(r"^# Needs: (.*)", path.read_text("utf-8"), re.MULTILINE))
        )
    assert stated == used


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, each.default is each.empty) for each in found if each.name != "self"]


def test_the_kernels_have_the_signatures_of_their_interface():
    def functions(owner):
        return {
            name: parameters(value)
            for name, value in vars(owner).items()
            if inspect.isroutine(value) and name[0] != "_"
        }

    assert functions(cython.float32) == functions(interface.Kernels)
    for name in ("Index", "SimOTA", "TaskAligned"):
        assert functions(getattr(cython.float32, name)) == functions(getattr(interface, name))


def test_a_kernel_row_tells_its_shape():
    assert len({shape.kernel_width for shape in SHAPES}) == len(SHAPES)
    assert all(shape.fields[5:7] == ["z1", "z2"] for shape in SHAPES if shape.dimensions == 3)
