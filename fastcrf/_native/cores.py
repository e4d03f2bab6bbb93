"""How many cores this process may keep busy."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath


def usable_cores() -> int:
    """Those that it may run on, or fewer if a container or a service has a CPU quota."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return within_quota(visible or 1)


def within_quota(threads: int) -> int:
    """As many of these threads as the quota can keep busy."""
    return math.ceil(min(threads, cpu_quota()))


@cache
def cpu_quota(root: str = "/") -> float:
    """In cores: the tightest of this process's Linux control group and those above it."""
    quotas = [math.inf]
    for folder in _control_groups(Path(root)):
        version_2 = _words(folder / "cpu.max")
        version_1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        match version_2 or version_1:
            # Microseconds of work in each period. With no limit, the first is "max" or -1.
            case [allowed, period] if allowed.isdecimal():
                quotas.append(int(allowed) / int(period))
    return min(quotas)


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders that may hold a quota. A container sees its own group at the top."""
    groups = {PurePosixPath()}
    for entry in _words(root / "proc/self/cgroup"):  # ID:CONTROLLERS:PATH
        controllers, _, path = entry.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            groups.update([own, *own.parents])
    for mount in ["sys/fs/cgroup", "sys/fs/cgroup/cpu"]:  # of version 2, and of version 1
        yield from (root / mount / group for group in groups)


def _words(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).split()
    except OSError:
        return []
