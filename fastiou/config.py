"""Which build is running."""

import platform

from fastiou import _cython, _imports, _threads


def show_config() -> None:
    """Print the versions, the vector build in use and the thread allowance."""
    metadata = _imports.load("importlib.metadata")

    def version(package: str) -> str:
        return next((found.version for found in metadata.distributions(name=package)), "not installed")

    rows = {
        "fastiou": version("fastiou"),
        "instruction set": f"{_cython.INSTRUCTION_SET} (FASTIOU_ISA may be {', '.join(_cython.AVAILABLE)})",
        "threads": f"up to {_threads.allowance()} by default",
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{package: version(package) for package in ("numpy", "scipy", "numba", "torch")},
    }
    print("\n".join(f"{name + ':':17}{value}" for name, value in rows.items()))
