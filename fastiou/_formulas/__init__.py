"""Each measure, shape, format and coder, once.

A formula is plain Python on `primitives`. It runs on tensors as it stands, and on symbols to give the code and the
gradients of the compiled backends. So it may loop and branch on options, but never on a coordinate: use `where`.
"""
