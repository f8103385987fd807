"""The demo's downloads and one of its runs, from empty caches. It needs huggingface.co."""

import shutil

import pandas as pd

from tests.project import Project


def test_the_demo_downloads_its_encoder_and_then_works_offline(site, tmp_path):
    project = Project(tmp_path / "project", site)
    project.directory.mkdir()
    project.run_tgbench("init", ".")
    # The timeout is one that overflows in the hub's HTTP client.
    project.environment |= {
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_ETAG_TIMEOUT": "1500000000",
    }
    options = ["--cores=2", "--configfile=config/demo.yaml"]
    project.run_python("-m", "snakemake", "prepare", *options)

    shutil.rmtree(project.directory / "results/cache/encoder")
    project.environment["HF_HUB_OFFLINE"] = "1"
    one_run = ["run=[supervised]", "models=[linear-probe]", "seeds=1"]
    project.run_python("-m", "snakemake", *options, "--config", *one_run)
    (accuracy,) = pd.read_csv(project.directory / "results/demo/scores.csv")["accuracy"]
    assert accuracy > 80
