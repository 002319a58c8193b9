"""One-to-one matching, for trackers, DETR and evaluation.

Tensors from any device are copied to the CPU and back, and the results are detached.
"""
