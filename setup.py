"""Build the compiled modules. The kernels are one source, built per instruction set and float width."""

import ast
import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

GENERATED = Path("build", "generated")
SHARED_SOURCES = ["_records", "_primitives", "_formulas", "_codings"]
JOBS = min(os.cpu_count() or 1, 8)

COMMON_FLAGS = {
    "gcc": [
        "-O3",
        "-g0",
        "-Wno-unused-function",
        "-fno-trapping-math",  # lets guarded divisions vectorise; changes no value
        "-fno-math-errno",
        "-ffp-contract=off",  # a fused multiply-add would make the builds differ in the last bit
        "-fno-wrapv",  # CPython passes -fwrapv, which hides loop bounds from the vectoriser
    ],
    "msvc": ["/O2", "/fp:precise"],
}
# A loop vectorises only once the whole formula is inlined into it, so that is not left to a size heuristic.
FORCED_INLINE = {"gcc": "inline __attribute__((always_inline))", "msvc": "__forceinline"}
INSTRUCTION_SETS = {
    "baseline": {"gcc": [], "msvc": []},
    "avx2": {"gcc": ["-mavx2"], "msvc": ["/arch:AVX2"]},
    "avx512": {
        "gcc": ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw", "-mprefer-vector-width=512"],
        "msvc": ["/arch:AVX512"],
    },
}
SANITIZE = os.environ.get("FASTIOU_SANITIZE") == "1"
SANITIZER_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g1"]


def instruction_sets() -> list[str]:
    """arm64 needs one build, as NEON is its baseline. So does a macOS build for several architectures."""
    on_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    return list(INSTRUCTION_SETS) if on_x86 and "arm64" not in os.environ.get("ARCHFLAGS", "") else ["baseline"]


def generate(name: str, text: str) -> Path:
    path = GENERATED / name
    if not path.exists() or path.read_text("utf-8") != text:  # an untouched file keeps rebuilds incremental
        GENERATED.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return path


def declared_for_cython(node: ast.stmt) -> str:
    """The shared sources are plain Python, for Numba and torch. Cython needs their parts declared as C."""
    match node:
        case ast.FunctionDef():
            decorators = ("cfunc", "inline", "nogil", "exceptval(check=False)")
            return "".join(f"@cython.{name}\n" for name in decorators) + ast.unparse(node).replace(
                ": int", ": cython.int"
            )
        case ast.ClassDef():
            fields = [field for field in node.body if isinstance(field, ast.AnnAssign)]
            lines = [f"    {ast.unparse(field.annotation)} {ast.unparse(field.target)}" for field in fields]
            return "\n".join([f"ctypedef struct {node.name}:", *lines])
        case ast.Assign(targets=[ast.Tuple(elts=names)]):  # A, B, C = range(3)
            return "cdef enum:\n    " + ", ".join(map(ast.unparse, names))
    return ""


def shared_declarations() -> str:
    trees = [ast.parse(Path("fastiou", f"{name}.py").read_text("utf-8")) for name in SHARED_SOURCES]
    return "\n\n".join(filter(None, (declared_for_cython(node) for tree in trees for node in tree.body))) + "\n"


def extension(name: str, source: Path) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    )


def kernel_extension(instruction_set: str, dtype: str) -> Extension:
    parts = [f"fastiou/_cython/{dtype}.pxi", "shared.pxi", "fastiou/_cython/kernels.pxi"]
    stub = generate(f"{instruction_set}_{dtype}.pyx", "".join(f'include "{part}"\n' for part in parts))
    return extension(f"fastiou._cython.{stub.stem}", stub)


class BuildWithFlags(build_ext):
    """Choose flags once the compiler is known. Clang takes GCC's."""

    def build_extensions(self) -> None:
        family = "msvc" if self.compiler.compiler_type == "msvc" else "gcc"
        for module in self.extensions:
            instruction_set = module.name.rpartition(".")[2].partition("_")[0]
            module.extra_compile_args = list(COMMON_FLAGS[family])
            if instruction_set in INSTRUCTION_SETS:
                module.extra_compile_args += INSTRUCTION_SETS[instruction_set][family]
                module.define_macros.append(("CYTHON_INLINE", FORCED_INLINE[family]))
            if SANITIZE:
                module.extra_compile_args += SANITIZER_FLAGS
                module.extra_link_args = SANITIZER_FLAGS
        self.parallel = self.parallel or JOBS
        super().build_extensions()


if __name__ == "__main__":
    generate("shared.pxi", shared_declarations())
    modules = [kernel_extension(name, dtype) for name in instruction_sets() for dtype in ("float32", "float64")]
    modules += [extension(f"fastiou.{source.stem}", source) for source in sorted(Path("fastiou").glob("*.pyx"))]
    setup(
        cmdclass={"build_ext": BuildWithFlags},
        ext_modules=cythonize(
            modules,
            build_dir=str(GENERATED / ("checked" if SANITIZE else "unchecked")),
            include_path=["."],
            nthreads=JOBS,
            compiler_directives={
                "language_level": 3,
                "boundscheck": SANITIZE,
                "wraparound": False,
                "cdivision": True,
                "infer_types": True,
                "auto_pickle": False,
            },
        ),
    )
