"""The process that trains: its device, its allocator, and measuring it."""

import ctypes
import platform
import re
import resource
import subprocess
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import distribution, version
from json import loads
from pathlib import Path

import torch

from sfgda.tasks.errors import SfgdaError

_GLIBC = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one. A GPU that was asked for and is absent is an error."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise SfgdaError(f"Unknown device '{name}'. Use auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        found = torch.cuda.device_count() or "none"
        raise SfgdaError(f"No GPU: the device is {name}, and torch {torch.__version__} finds {found} on this machine.")
    return device


def tune_process() -> None:
    """One thread, so that scores do not depend on the number of cores, and no slow paths in memory or arithmetic."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if _GLIBC:  # it would hand each large tensor back to the kernel, and fault its pages in again at the next step
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


class Meter:
    """Seconds and peak memory since it was made: the GPU's, or else the process's."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        if _GLIBC:
            _GLIBC.malloc_trim(0)
        if device.type == "cuda":
            torch.cuda.empty_cache()  # other workers share the card
            torch.cuda.reset_peak_memory_stats(device)
        with suppress(OSError):  # Linux alone can reset the peak
            Path("/proc/self/clear_refs").write_text("5")
        self.start = time.perf_counter()

    def read(self) -> dict[str, float]:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
            peak = torch.cuda.max_memory_allocated(self.device)
        else:
            peak = _peak_resident_bytes()
        return {"seconds": round(time.perf_counter() - self.start, 3), "peak_memory_mb": round(peak / 2**20)}


def _peak_resident_bytes() -> int:
    if platform.system() == "Linux":  # whose ru_maxrss starts at the parent's, and cannot be reset below it
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@cache
def provenance(device: torch.device) -> dict[str, str]:
    versions = {name: version(name) for name in ("sfgda", "torch", "numpy")} | {"python": platform.python_version()}
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{platform.machine()} CPU"
    return versions | {"commit": _commit(), "device": hardware}


def _commit() -> str:
    """Of the checkout, or of the git URL that pip installed from; a wheel has none."""
    checkout = Path(__file__).parents[1]
    if (checkout / ".git").exists():
        with suppress(OSError):
            command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip()
    return (
        loads(distribution("sfgda").read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id", "")[:12]
    )
