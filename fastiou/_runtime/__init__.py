"""The process that fastiou runs in: its limits, its threads, its imports, and what torch is doing in it."""
