import os

import pytest

from tgbench.training import hardware

MEBIBYTE, PHYSICAL_MEGABYTES = 2**20, 1000


@pytest.mark.parametrize(
    ("cgroups", "limits", "expected"),
    [
        pytest.param(None, {}, PHYSICAL_MEGABYTES, id="no cgroups"),
        pytest.param("0::/", {"memory.max": "max"}, PHYSICAL_MEGABYTES, id="unlimited"),
        pytest.param("0::/", {"memory.max": 1001 * MEBIBYTE}, PHYSICAL_MEGABYTES, id="above physical memory"),
        pytest.param("0::/", {"memory.max": 999 * MEBIBYTE}, 999, id="container"),
        pytest.param(
            "0::/job/step",
            {"job/step/memory.max": "max", "job/memory.max": 300 * MEBIBYTE, "other/memory.max": MEBIBYTE},
            300,
            id="ancestor",
        ),
        pytest.param(
            "4:memory:/docker/1f\n1:cpu,cpuacct:/\n0::/",
            {"memory/memory.limit_in_bytes": 200 * MEBIBYTE},
            200,
            id="version 1 container",
        ),
    ],
)
def test_usable_memory_is_the_lowest_limit_that_applies(cgroups, limits, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": MEBIBYTE, "SC_PHYS_PAGES": PHYSICAL_MEGABYTES}.get)
    monkeypatch.setattr(hardware, "PROCESS_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(hardware, "CGROUP_ROOT", tmp_path)
    for name, content in (limits | ({"cgroup": cgroups} if cgroups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert hardware.get_usable_megabytes() == expected
