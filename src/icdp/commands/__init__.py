"""The public functions, one module each."""

import os

# Read when PyTorch loads. By default its idle threads spin for milliseconds, on the cores that our kernels need next.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
