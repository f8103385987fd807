import os
import sys

import torch

from tgbench.job import prepare_job
from tgbench.pipeline.job_process import NVML_CHECK_VARIABLE, preload_modules
from tgbench.pipeline.planner import Planner
from tgbench.studies.job_resources import JobSizer


def test_the_fork_server_accepts_a_gpu_job_but_not_a_multithreaded_one(create_planner):
    config = create_planner(models="widemlp").config
    planner = Planner(JobSizer(config, cores=2, gpu_slots=1))
    planner.select_targets([])
    planner.manifest.save()
    output = planner.jobs[0].step.path.as_posix()
    assert planner.manifest.get_job(output).resources.gpu_slots
    arguments = [str(planner.manifest.path.absolute()), "--build", output]
    assert prepare_job(arguments)
    assert not prepare_job([*arguments, "--threads", "2"])


def test_a_preloaded_module_that_checks_for_a_gpu_does_not_initialise_the_driver(tmp_path, monkeypatch):
    driver_calls = []
    monkeypatch.setattr(torch._C, "_cuda_getDeviceCount", lambda: driver_calls.append(1) or 1, raising=False)
    monkeypatch.setattr(torch.cuda, "_device_count_nvml", lambda: 1)
    monkeypatch.delenv(NVML_CHECK_VARIABLE, raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "gpu_library.py").write_text("import torch\nHAS_GPU = torch.cuda.is_available()")
    preload_modules(["missing_library", "gpu_library"])
    assert sys.modules.pop("gpu_library").HAS_GPU
    assert not driver_calls
    assert NVML_CHECK_VARIABLE not in os.environ
