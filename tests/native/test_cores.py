"""CPU quotas, on copies of the files that Linux has for them."""

import math
import os

import pytest

import fastcrf
from fastcrf._native import cores, threads

GROUPS, OWN = "sys/fs/cgroup/", "proc/self/cgroup"
PERIOD = {GROUPS + "cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, math.inf),
        ({GROUPS + "cpu.max": "max 100000\n"}, math.inf),
        ({GROUPS + "cpu.max": "250000 100000\n", OWN: "0::/\n"}, 2.5),
        ({GROUPS + "cpu/cpu.cfs_quota_us": "-1\n", **PERIOD}, math.inf),
        ({GROUPS + "cpu/cpu.cfs_quota_us": "50000\n", **PERIOD, OWN: "4:cpu:/docker/1f\n"}, 0.5),
        (
            {
                OWN: "0::/batch.slice/job.scope\n",
                GROUPS + "batch.slice/cpu.max": "300000 100000\n",
                GROUPS + "batch.slice/job.scope/cpu.max": "800000 100000\n",
                GROUPS + "other.slice/cpu.max": "100000 100000\n",
            },
            3,
        ),
        (
            {
                OWN: "5:cpuset:/other\n4:cpu,cpuacct:/job\n",
                GROUPS + "cpu/job/cpu.cfs_quota_us": "40000\n",
                GROUPS + "cpu/job/cpu.cfs_period_us": "10000\n",
                GROUPS + "cpu/other/cpu.cfs_quota_us": "10000\n",
                GROUPS + "cpu/other/cpu.cfs_period_us": "10000\n",
            },
            4,
        ),
    ],
)
def test_the_tightest_quota_over_the_process_counts(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cpu_quota(str(tmp_path)) == expected


@pytest.mark.parametrize(("quota", "expected"), [(0.5, 1), (2, 2), (2.5, 3), (math.inf, 64)])
def test_the_default_threads_keep_within_the_quota(monkeypatch, quota, expected):
    for name in ["FASTCRF_NUM_THREADS", "OMP_NUM_THREADS"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    assert fastcrf.get_num_threads() == threads.count_for(-1) == expected
