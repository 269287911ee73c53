"""Limits are read from a made-up /proc and /sys, on a made-up machine of 64 cores and 256 GB."""

import os
from types import SimpleNamespace

import psutil
import pytest

from moby_rnn import MobyError
from moby_rnn.support import machine, threads

V1 = "4:memory:/docker/a1\n2:cpu,cpuacct:/docker/a1\n0::/\n"
CASES = {
    "no control groups": (None, {}, {}, 64, 256e9),
    "no limits, version 2": (
        "0::/\n",
        {"cpu.max": "max 100000", "memory.max": "max"},
        {},
        64,
        256e9,
    ),
    "no limits, version 1": (
        V1,
        {
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 2**63 - 4096,
        },
        {},
        64,
        256e9,
    ),
    "container, version 2": (
        "0::/\n",
        {"cpu.max": "250000 100000", "memory.max": 2 * 10**9},
        {},
        3,
        2e9,
    ),
    "container that sees its own group as the top, version 1": (
        V1,
        {
            "cpu/cpu.cfs_quota_us": 50000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 10**9,
        },
        {},
        1,
        1e9,
    ),
    "limit on a group above the process": (
        "0::/slurm/job_7/step_0\n",
        {
            "slurm/job_7/step_0/memory.max": "max",
            "slurm/job_7/memory.high": 4 * 10**9,
            "slurm/memory.max": 9 * 10**9,
            "slurm/job_8/memory.max": 10**9,
            "slurm/cpu.max": "800000 100000",
        },
        {},
        8,
        4e9,
    ),
    "Slurm, by node": (None, {}, {"CPUS_ON_NODE": 6, "MEM_PER_NODE": 1024}, 6, 2**30),
    "Slurm, by core": (
        None,
        {},
        {"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 4, "MEM_PER_CPU": 512},
        4,
        2**32,
    ),
    "Slurm, the whole node": (None, {}, {"MEM_PER_NODE": 0}, 64, 256e9),
}


@pytest.mark.parametrize(("groups", "files", "slurm", "cores", "memory"), CASES.values(), ids=CASES)
def test_limits(tmp_path, monkeypatch, groups, files, slurm, cores, memory):
    files = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(machine, "_core_limit", machine._core_limit.__wrapped__)
    monkeypatch.setattr(os, "environ", {f"SLURM_{key}": str(slurm[key]) for key in slurm})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256e9))

    assert threads.count() == cores
    machine.check_memory(0.79 * memory, "a cure")
    with pytest.raises(MobyError, match=f"may use {memory / 1e9:.1f} GB: a cure"):
        machine.check_memory(0.81 * memory, "a cure")
