"""What this process may use of the machine, within a container's or a Slurm job's limits.

The libraries that report these (loky, Dask) read one control group, mostly the top one. Slurm and
systemd set their limits on a group between that and the process's own, so all are read here.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from moby_rnn.support.errors import MobyError

ROOT = Path("/")


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    present = len(affinity(0)) if affinity else os.cpu_count() or 1
    return math.ceil(min(present, _core_limit()))


def memory() -> float:
    """In bytes."""
    import psutil

    limits = [
        *_group_numbers("", "memory.max"),
        *_group_numbers("", "memory.high"),  # past this, the process is all but stopped
        *_group_numbers("memory", "memory.limit_in_bytes"),
        2**20 * _slurm("MEM_PER_NODE"),
        2**20 * _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE"),
    ]
    return min(psutil.virtual_memory().total, *limits)


def check_memory(needed: float, cure: str) -> None:
    allowed = memory()
    if needed > 0.8 * allowed:
        raise MobyError(
            f"training would need about {needed / 1e9:,.1f} GB of memory and this process may use "
            f"{allowed / 1e9:,.1f} GB: {cure}"
        )


@cache
def _core_limit() -> float:
    quotas = [
        *_group_numbers("", "cpu.max"),
        *_group_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min(_slurm("CPUS_PER_TASK"), _slurm("CPUS_ON_NODE"), *quotas)


def _slurm(name: str) -> float:
    """A limit of the job. To Slurm, 0 means all that there is."""
    value = os.environ.get(f"SLURM_{name}", "")
    return (value.isdecimal() and int(value)) or math.inf


def _group_numbers(controller: str, *files: str) -> Iterator[float]:
    """The limit that these files set in each group: a number, or a quota over a period."""
    for folder in _groups(controller):
        with suppress(OSError, ValueError):  # no such file, or "max"
            words = " ".join((folder / file).read_text() for file in files).split()
            limit, *period = map(int, words)
            if limit > 0:
                yield limit / math.prod(period)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and all above it. Version 2 has controller ""."""
    with suppress(OSError):  # not Linux
        for line in os.fsdecode((ROOT / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if controller in controllers.split(","):
                group = PurePosixPath(name.lstrip("/"))
                for up in (group, *group.parents):
                    yield ROOT / "sys/fs/cgroup" / controller / up
