"""A command's execution resources, and the memory available to it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hgbench.core.errors import HGBenchError


@dataclass(frozen=True)
class Resources:
    """The device, parallelism and scheduler. Only `device` and `threads` can affect a result."""

    jobs: int | None = None
    threads: int = 1
    device: str = "cpu"
    scheduler: str | None = None
    debug: bool = False
    """Run the jobs sequentially in this process, and propagate their exceptions."""

    def __post_init__(self) -> None:
        if min(self.threads, 1 if self.jobs is None else self.jobs) < 1:
            raise HGBenchError("The numbers of jobs and threads must be at least 1.")
        if self.debug and self.scheduler:
            raise HGBenchError("--debug runs in this process, so it takes no --scheduler.")
        device_type, _, device_index = self.device.partition(":")
        if device_type not in ("cpu", "cuda"):
            raise HGBenchError(f"The device must be cpu, cuda or cuda:N, not {self.device!r}.")
        if self.device != "cpu" and not self.scheduler:
            import torch

            device_index = device_index or "0"
            if not device_index.isdigit() or int(device_index) >= torch.cuda.device_count():
                raise HGBenchError(
                    f"torch {torch.__version__} finds no {self.device}. Use --device cpu."
                )


def get_available_memory() -> int:
    """Return the available bytes, capped by any cgroup (container) or Slurm limit."""
    import psutil

    system_bytes = int(psutil.virtual_memory().available)
    return min([system_bytes, *read_cgroup_limits(), *_read_slurm_limits()])


def read_cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield the memory limits of this process's cgroup (v1 or v2) and of its ancestors."""
    membership_path = root / "proc/self/cgroup"
    mount_point = root / "sys/fs/cgroup"
    for line in membership_path.read_text().splitlines() if membership_path.exists() else ():
        _, controllers, cgroup = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        filename = "memory.limit_in_bytes" if controllers else "memory.max"
        cgroup_path = Path(cgroup.lstrip("/"))
        for directory in (cgroup_path, *cgroup_path.parents):
            with suppress(OSError, ValueError):  # The file is missing, or contains "max".
                yield int((mount_point / controllers / directory / filename).read_text())


def _read_slurm_limits() -> Iterator[int]:
    """Yield the limits in bytes. Slurm's values are in MiB, and 0 means unlimited."""
    mib_per_node = int(os.environ.get("SLURM_MEM_PER_NODE", 0))
    mib_per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    cpu_count = int(os.environ.get("SLURM_CPUS_ON_NODE", 0))
    return (limit * 2**20 for limit in (mib_per_node, mib_per_cpu * cpu_count) if limit)
