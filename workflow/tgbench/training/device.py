"""The device, precision and random state of a network."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tgbench.errors import InputError


def choose_device(name: str) -> torch.device:
    """Return the device `name`, where "auto" prefers a GPU. Raises `InputError` if a requested GPU is missing."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise InputError(f"device is {name!r}, but torch finds no GPU. Set device to 'cpu' or 'auto'.")
    return torch.device(name)


def describe_device(device: torch.device, precision: torch.dtype) -> str:
    """Return a label such as "cpu, float32"."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return f"{name}, {str(precision).removeprefix('torch.')}"


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """Return the dtype `name`. "auto" is bfloat16 only with hardware support: emulated, it is slower than float32."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def enable_autocast(precision: torch.dtype, device: torch.device) -> torch.autocast:
    """Return a context that computes in `precision` on `device`. For float32 it disables autocast."""
    return torch.autocast(device.type, precision, enabled=precision != torch.float32)


@contextmanager
def seed_torch(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch within the block, and restore the caller's states of the CPU and of `device` afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield
