"""Non-maximum suppression and its family.

Tensors from any device are copied to the CPU and back, and the results are detached.
"""
