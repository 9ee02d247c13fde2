"""Keeping the numerical libraries to one thread. It must be said before they are imported."""

import os

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def use_one_thread() -> None:
    for name in _THREAD_COUNTS:
        os.environ.setdefault(name, "1")
