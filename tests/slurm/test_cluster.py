"""`make test-slurm`: the shipped profile on a real SLURM. It compares with the scores that `make demo` left."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from tests.slurm.cluster import get_skip_reason, run_command, run_one_node_cluster, wait_until
from tgbench.commands.init import create_working_directory
from tgbench.files import get_resource_path

CLUSTER_ARGUMENTS = ["--profile=profiles/slurm", "--max-threads=1", "--slurm-init-seconds-before-status-checks=2"]
CLUSTER_ARGUMENTS += ["--seconds-between-status-checks=2", "--printshellcmds"]


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    if reason := get_skip_reason():
        pytest.exit(reason, 1)
    with run_one_node_cluster(tmp_path_factory.mktemp("slurm")):
        yield


def run_snakemake(directory, *arguments):
    command = [sys.executable, "-m", "snakemake", *arguments, "--configfile=config/demo.yaml"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=3600)
    assert process.returncode == 0, process.stderr
    return process.stderr


def read_scores(directory):
    return pd.read_csv(directory / "results/demo/scores.csv")[["study", "model", "variant", "seed", "accuracy", "run"]]


def test_a_cancelled_job_and_one_killed_for_memory_recover(tmp_path):
    create_working_directory(tmp_path)
    source = get_resource_path("docs/examples/naive_bayes.py").read_text().replace("cost=0.01", "megabytes=800")
    for name, array_length in {"large": 2**26 + 2**25, "slow": 1}.items():
        setup_code = (
            f"import pathlib, time; array = np.ones({array_length}); pathlib.Path('{name}').touch(); time.sleep(6)"
        )
        (tmp_path / f"{name}.py").write_text(source.replace("counter = Count", f"{setup_code}; counter = Count"))

    for name, last_state in {"large": "FAILED", "slow": "CANCELLED"}.items():
        with ThreadPoolExecutor() as pool:
            config = ["--config", "run=supervised", f"models={name}.py", "seeds=1"]
            workflow = pool.submit(run_snakemake, tmp_path, *CLUSTER_ARGUMENTS, *config)
            if name == "slow":
                wait_until((tmp_path / name).exists, 300)
                run_command("scancel", run_command("squeue", "--noheader", "--states=running", "--format=%i"))
            assert last_state in workflow.result()
        assert read_scores(tmp_path)["model"].tolist() == [name]
    assert any("memory limit" in log.read_text() for log in tmp_path.glob(".snakemake/slurm_logs/**/*.log"))


def test_the_demo_needs_no_network_after_prepare_and_scores_as_it_does_locally(tmp_path, monkeypatch):
    create_working_directory(tmp_path)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    run_snakemake(tmp_path, "prepare", "--cores=1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no models here"))
    assert "has been submitted with SLURM jobid" in run_snakemake(tmp_path, *CLUSTER_ARGUMENTS)
    pd.testing.assert_frame_equal(read_scores(tmp_path), read_scores(get_resource_path()))
