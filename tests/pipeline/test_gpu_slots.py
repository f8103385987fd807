"""The assignment of jobs to GPUs and the retry of a job or run alone, on mocked devices."""

from functools import partial
from types import SimpleNamespace

import pytest
import torch

from tgbench.files import get_cache_directory
from tgbench.locks import is_locked
from tgbench.pipeline.execution import build_step
from tgbench.pipeline.planner import Planner
from tgbench.steps.base import Workspace
from tgbench.studies.config import load_config
from tgbench.studies.job_resources import JobSizer
from tgbench.training import cuda_streams
from tgbench.training.gpu_lock import run_on_gpu


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    """The state of two mocked GPUs of 80 GiB."""
    state = SimpleNamespace(index=None, fraction=1.0, free_gigabytes=80, release_count=0)
    functions = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "set_device": partial(setattr, state, "index"),
        "get_device_properties": lambda index: SimpleNamespace(uuid=f"GPU{index}"),
        "set_per_process_memory_fraction": partial(setattr, state, "fraction"),
        "get_per_process_memory_fraction": lambda: state.fraction,
        "mem_get_info": lambda: (state.free_gigabytes * 2**30, 80 * 2**30),
        "empty_cache": lambda: setattr(state, "release_count", state.release_count + 1),
    }
    for name, function in functions.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", lambda: None, raising=False)
    monkeypatch.setattr("tgbench.training.gpu_lock.gc", SimpleNamespace(collect=lambda: None))
    return state


def list_locked_slots():
    return sorted(path.name for path in get_cache_directory().glob("gpus/*") if is_locked(path))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"device": "cuda"}, 2),
        ({"device": "cuda:1"}, 1),
        ({"device": "cpu"}, 0),
        ({"device": "cuda", "jobs_per_gpu": 3}, 6),
    ],
)
def test_a_gpu_has_one_slot_unless_the_config_sets_more(overrides, expected):
    assert JobSizer.from_local_machine(load_config(overrides=overrides)).gpu_slots == expected


def test_every_gpu_gets_a_job_before_any_gets_a_second(gpu):
    device_indices = []

    def start_next_job():
        device_indices.append(gpu.index)
        if len(device_indices) < 4:
            run_on_gpu(start_next_job, "auto", slot_count=2)

    run_on_gpu(start_next_job, "auto", slot_count=2)
    assert device_indices == [0, 1, 0, 1]
    assert not list_locked_slots()


@pytest.mark.parametrize(
    ("slot_count", "free_gigabytes", "expected"), [(1, 80, 10), (2, 80, 5), (1, 17, 2), (2, 17, 2), (1, 1, 1)]
)
def test_concurrent_runs_fit_in_the_slot_and_in_free_memory(gpu, slot_count, free_gigabytes, expected):
    gpu.free_gigabytes, run_counts = free_gigabytes, []
    run_on_gpu(lambda: run_counts.append(cuda_streams.count_concurrent_runs(8000)), "cuda", slot_count)
    assert run_counts == [expected]


@pytest.mark.parametrize(
    ("slot_count", "expected"),
    [(1, [(1, ["GPU1-0"], 0)]), (2, [(0.5, ["GPU1-0"], 0), (1, ["GPU1-0", "GPU1-1"], 1)])],
)
def test_a_failed_job_is_retried_once_alone_only_if_it_shared_the_gpu(gpu, slot_count, expected, caplog):
    attempts = []

    def run_out_of_memory():
        attempts.append((gpu.fraction, list_locked_slots(), gpu.release_count))
        raise torch.OutOfMemoryError("CUDA out of memory.")

    with pytest.raises(torch.OutOfMemoryError):
        run_on_gpu(run_out_of_memory, "cuda:1", slot_count)
    assert attempts == expected
    assert ("retried alone: Out of memory" in caplog.text) == (slot_count > 1)


@pytest.mark.parametrize("message", [None, "seed 1: Out of memory."])
def test_only_a_failed_concurrent_run_is_returned_for_a_retry(gpu, message, monkeypatch, caplog):
    monkeypatch.setattr(cuda_streams, "run_concurrently", lambda runs, _: [run() for run in runs])
    attempts = [lambda: None, lambda: message]
    assert cuda_streams.attempt_concurrently(attempts, 2) == (attempts[1:] if message else [])
    assert (f"retried alone: {message}" in caplog.text) == gpu.release_count == bool(message)


@pytest.mark.parametrize(
    ("device", "cores", "model", "expected"),
    [
        ("auto", 2, "widemlp", ("auto", 0.25, ["GPU0-0"])),
        ("cuda", None, "widemlp", ("cuda", 1, ["GPU0-0"])),
        ("auto", None, "widemlp", ("cpu", 1, [])),
        ("cuda", None, "tfidf-svm", ("cpu", 1, [])),
    ],
)
def test_a_job_uses_what_it_requested_of_a_gpu(gpu, device, cores, model, expected, create_planner, monkeypatch):
    config = create_planner(models=model).config.model_copy(update={"device": device, "jobs_per_gpu": 4})
    planner, builds = Planner(JobSizer(config, cores, gpu_slots=8 if cores else 0)), []
    planner.select_targets([])
    monkeypatch.setattr(Workspace, "ensure_output", lambda *_: None)
    monkeypatch.setattr(
        Workspace, "build", lambda workspace, _: builds.append((workspace.device, gpu.fraction, list_locked_slots()))
    )
    build_step(planner.manifest, planner.jobs[0].step)
    assert builds == [expected]
