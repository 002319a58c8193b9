"""From gts to training targets: assigners give a `Match`, and `assign_targets` turns it into arrays.

Tensors from any device are copied to the CPU and back, and the results are detached.
"""
