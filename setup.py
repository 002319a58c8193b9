"""Build the compiled modules. `docs/architecture.md` says how they fit together."""

import os
import sys
import sysconfig
import types
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

BACKEND = "fastiou._backends.cython"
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
VECTOR_BYTES = {"baseline": 16, "avx2": 32, "avx512": 64}
# See `codegen/balance.py`. Zen 5 and Tiger Lake, where it changes nothing, are the processors with this instruction.
HAS_IDLE_MULTIPLIERS = '__builtin_cpu_supports("avx512vp2intersect")'
SANITIZE = os.environ.get("FASTIOU_SANITIZE") == "1"
GENERATED = Path("build", "sanitized" if SANITIZE else "generated")
SANITIZER_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g1"]


def instruction_sets() -> list[str]:
    """arm64 needs one build, as NEON is its baseline. So does a macOS build for several architectures."""
    on_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    return list(INSTRUCTION_SETS) if on_x86 and "arm64" not in os.environ.get("ARCHFLAGS", "") else ["baseline"]


def written(path: Path, text: str) -> Path:
    if not path.exists() or path.read_text("utf-8") != text:  # an untouched file keeps rebuilds incremental
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return path


def extension(name: str, source: Path, depends: tuple[str, ...] = ()) -> Extension:
    macros: list[tuple[str, str | None]] = [("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")]
    return Extension(name, [source.as_posix()], [numpy.get_include()], macros, depends=list(depends))


def generated_modules(dtype: str) -> list[Extension]:
    """The kernels and the portable loops of one float width."""
    # The formulas are imported past fastiou/__init__.py, which needs the modules that are being built.
    package = sys.modules.setdefault("fastiou", types.ModuleType("fastiou"))
    package.__path__ = [str(Path("fastiou").resolve())]
    sys.path.insert(0, str(Path.cwd()))
    from codegen.catalogue import generated

    hot, portable = generated(is_double=dtype == "float64")
    folder = BACKEND.replace(".", "/")
    head = "".join(f'include "{folder}/core/{name}.pxi"\n' for name in (dtype, "arithmetic", "loop_types"))
    sources = {
        f"kernels_{dtype}": f'{head}{hot}\ninclude "{folder}/kernels.pxi"\n',
        f"portable_{dtype}": head + portable,
    }
    return [extension(f"{BACKEND}.{name}", written(GENERATED / f"{name}.pyx", text)) for name, text in sources.items()]


def for_each_instruction_set(module: Extension) -> list[Extension]:
    """Cython translates the kernels once. The C is compiled for each set, under a module name of its own."""
    name, source = module.name.rpartition(".")[2], Path(module.sources[0])
    if not name.startswith("kernels_"):
        return [module]
    builds = []
    for own in (name.replace("kernels", instruction_set) for instruction_set in instruction_sets()):
        text = f'#define PyInit_{name} PyInit_{own}\n#include "{source.name}"\n'
        builds.append(extension(f"{BACKEND}.{own}", written(source.with_name(f"{own}.c"), text), (source.as_posix(),)))
    return builds


class BuildWithFlags(build_ext):
    """Choose flags once the compiler is known. Clang takes GCC's."""

    def build_extensions(self) -> None:
        family = "msvc" if self.compiler.compiler_type == "msvc" else "gcc"
        for module in self.extensions:
            instruction_set = module.name.rpartition(".")[2].partition("_")[0]
            module.extra_compile_args = list(COMMON_FLAGS[family])
            if instruction_set in INSTRUCTION_SETS:
                module.extra_compile_args += INSTRUCTION_SETS[instruction_set][family]
            if module.name.endswith(("float32", "float64")):
                may_be_zen_5 = instruction_set == "avx512" and sys.platform == "linux"
                module.define_macros += [
                    ("CYTHON_INLINE", FORCED_INLINE[family]),
                    ("VECTOR_BYTES", str(VECTOR_BYTES.get(instruction_set, 16))),
                    ("HAS_IDLE_MULTIPLIERS", HAS_IDLE_MULTIPLIERS if may_be_zen_5 else "0"),
                ]
            if SANITIZE:
                module.extra_compile_args += SANITIZER_FLAGS
                module.extra_link_args = SANITIZER_FLAGS
        self.parallel = self.parallel or JOBS
        super().build_extensions()


if __name__ == "__main__":
    modules = generated_modules("float32") + generated_modules("float64")
    for source in sorted(Path("fastiou").rglob("*.pyx")):
        modules.append(extension(".".join(source.with_suffix("").parts), source))
    directives = {
        "language_level": 3,
        "boundscheck": SANITIZE,
        "wraparound": False,
        "cdivision": True,
        "infer_types": True,
        "auto_pickle": False,
    }
    modules = cythonize(
        modules, build_dir=str(GENERATED), include_path=["."], nthreads=JOBS, compiler_directives=directives
    )
    setup(
        cmdclass={"build_ext": BuildWithFlags},
        ext_modules=[build for module in modules for build in for_each_instruction_set(module)],
    )
