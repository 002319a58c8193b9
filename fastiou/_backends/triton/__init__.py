"""Fused GPU kernels, printed from the formulas' traces on first use."""

try:
    import triton  # noqa: F401
except ImportError as error:
    raise ImportError(
        "backend='triton' needs Triton, which comes with torch's GPU builds for Linux. Install one of those, "
        "or leave backend out."
    ) from error
