"""The process-wide settings of glibc's allocator. Only entry points change them."""

import ctypes
import platform

# Parameters of mallopt, from malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
INT_MAX = 2**31 - 1


def retain_freed_memory() -> None:
    """Stop glibc from returning freed blocks to the operating system. With another C library, do nothing.

    Every training step frees and allocates the same blocks. Their page faults take a quarter of BERT's time.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, INT_MAX)
        libc.mallopt(M_TRIM_THRESHOLD, INT_MAX)
