"""The hardware and library versions that are recorded with each run."""

import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hgbench.bench.caching.array_cache import NUMERICAL_LIBRARIES
from hgbench.version import __version__


@cache
def get_machine_info(device: str = "cpu") -> dict[str, Any]:
    hardware = platform.processor() or platform.machine()
    cpuinfo_path = Path("/proc/cpuinfo")
    if cpuinfo_path.exists():
        match = re.search(r"model name\s*: (.*)", cpuinfo_path.read_text())
        hardware = match[1] if match else hardware
    if device.startswith("cuda"):
        import torch

        hardware += f", {torch.cuda.get_device_name(device)}"
    return {
        "hardware": hardware,
        "python": platform.python_version(),
        "hgbench": __version__,
        **{name: version(name) for name in (*NUMERICAL_LIBRARIES, "lightgbm")},
    }
