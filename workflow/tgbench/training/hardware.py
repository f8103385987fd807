"""What a computation may use of this machine, determined without importing torch."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# NVIDIA's driver, WSL and ROCm.
GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")
PROCESS_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller. Version 2 has a single hierarchy, whose controller list is empty.
MEMORY_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def may_use_gpu(device_name: str) -> bool:
    """Return False if `choose_device(device_name)` is certain to be the CPU."""
    if device_name != "auto":
        return device_name != "cpu"
    return sys.platform == "win32" or any(map(os.path.exists, GPU_DEVICE_FILES))


def get_usable_megabytes() -> int:
    """Return the physical memory in MiB, or the limit of this process's container or allocation if that is lower."""
    physical_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical_bytes, *_read_cgroup_memory_limits()]) // 2**20


def _read_cgroup_memory_limits() -> Iterator[int]:
    """Yield the limits in bytes of this process's cgroup and its ancestors. A container mounts its own as the root."""
    for line in PROCESS_CGROUPS.read_text().splitlines() if PROCESS_CGROUPS.exists() else []:
        _, controller, cgroup_name = line.split(":", 2)
        if controller in MEMORY_LIMIT_FILES:
            cgroup = PurePosixPath(cgroup_name.lstrip("/"))
            for directory in (cgroup, *cgroup.parents):
                path = CGROUP_ROOT / controller / directory / MEMORY_LIMIT_FILES[controller]
                if os.access(path, os.R_OK) and (limit := path.read_text().strip()) != "max":
                    yield int(limit)
