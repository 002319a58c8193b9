"""Loops around the formulas, for Cython and Numba, and the primitives for torch."""
