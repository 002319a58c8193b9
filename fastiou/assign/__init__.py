"""From gts to training targets: assigners give a `Match`, and `assign_targets` turns it into arrays.

Each takes one image or a batch. Of tensors on a device, what is read is copied to the CPU, and results are detached.
"""
