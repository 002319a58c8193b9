"""Writes Cython loops from the traced formulas. setup.py runs this; it is not installed."""
