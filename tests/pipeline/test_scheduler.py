from types import SimpleNamespace

import pytest

from snakemake_scheduler_plugin_tgbench import Scheduler

JOBS = {
    "first seed, eight cores": (-1, {"_cores": 8}),
    "first seed, GPU": (-1, {"_cores": 1, "gpu_slots": 1}),
    "first seed, one core": (-1, {"_cores": 1}),
    "tenth seed": (-10, {"_cores": 1}),
}


@pytest.mark.parametrize(
    ("cores", "gpu_slots", "expected"),
    [
        (4, 1, {"first seed, GPU", "first seed, one core"}),
        (10, 0, {"first seed, eight cores", "first seed, one core", "tenth seed"}),
        (11, 1, set(JOBS)),
    ],
)
def test_a_late_seed_starts_only_if_no_earlier_one_waits_for_cores(cores, gpu_slots, expected):
    jobs = [
        SimpleNamespace(name=name, priority=priority, scheduler_resources=needs)
        for name, (priority, needs) in JOBS.items()
    ]
    selected = Scheduler(None, None, None).select_jobs(jobs, jobs, {"_cores": cores, "gpu_slots": gpu_slots}, {})
    assert {job.name for job in selected} == expected
