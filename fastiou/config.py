"""Which build is running."""

import platform

from fastiou._backends import cython
from fastiou._runtime import imports, threads


def show_config() -> None:
    """Print the versions, the vector build in use and the thread allowance."""
    metadata = imports.load("importlib.metadata")

    def version(package: str) -> str:
        return next((found.version for found in metadata.distributions(name=package)), "not installed")

    rows = {
        "fastiou": version("fastiou"),
        "instruction set": f"{cython.INSTRUCTION_SET} (FASTIOU_ISA may be {', '.join(cython.AVAILABLE)})",
        "threads": f"up to {threads.allowance()} by default",
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{package: version(package) for package in ("numpy", "scipy", "numba", "torch")},
    }
    print("\n".join(f"{name + ':':17}{value}" for name, value in rows.items()))
