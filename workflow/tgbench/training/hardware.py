"""What a computation may use of this machine, determined without importing torch."""

import os
import sys

# NVIDIA's driver, WSL and ROCm.
GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")


def may_use_gpu(device_name: str) -> bool:
    """Return False if `choose_device(device_name)` is certain to be the CPU."""
    if device_name != "auto":
        return device_name != "cpu"
    return sys.platform == "win32" or any(map(os.path.exists, GPU_DEVICE_FILES))


def get_thread_count() -> int:
    """Return torch's thread count if it is imported, else OMP_NUM_THREADS, else the number of usable cores."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    if (value := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(value):
        return int(value)
    from joblib import cpu_count

    return cpu_count(only_physical_cores=True)
