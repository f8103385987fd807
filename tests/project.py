"""A working directory as a user has it: made by `tgbench init` from a built wheel, with a tiny config."""

import compileall
import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

import pandas as pd
import yaml

from tests import toy
from tgbench.files import get_resource_path

# Its models do not import torch, which would double the time of every call.
CONFIG = {
    "name": "tiny",
    "run": ["corpora", "capabilities", "supervised", "train_share"],
    "datasets": [
        {
            "name": "toy",
            "title": "<i>Toy</i> $5",
            "path": "my data.csv",
            "cleaning": {"drop_stop_words": True, "min_count": 2},
            "settings": {"epochs": 2},
        }
    ],
    "models": ["tfidf-svm", "naive_bayes.py"],
    "seeds": 1,
    "vectors": "vectors.txt",
    "stop_words": "stop words.txt",
    "studies": {"supervised": {"ensemble": True}, "train_share": {"vary": {"values": [0.5, 1]}}},
}


def install_wheel(root):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", root], cwd=get_resource_path(), check=True
    )
    with ZipFile(next(root.glob("*.whl"))) as wheel:
        wheel.extractall(root / "site")
    shutil.copyfile(get_resource_path("tests/faults.py"), root / "site/sitecustomize.py")
    compileall.compile_dir(root / "site", quiet=1)
    return root / "site"


class Project:
    def __init__(self, directory, site):
        self.directory, self.site = directory, site
        self.environment = os.environ | {"PYTHONPATH": str(site), "TGBENCH_CACHE": str(directory.parent / "cache")}

    def create(self):
        self.directory.mkdir()
        self.run_tgbench("init", ".")
        texts, labels = toy.generate_examples(90, seed=0)
        pd.DataFrame({"text": texts, "label": labels}).to_csv(self.directory / "my data.csv", index=False)
        shutil.copy(get_resource_path("docs/examples/naive_bayes.py"), self.directory)
        toy.write_vectors(self.directory / "vectors.txt")
        (self.directory / "stop words.txt").write_text("the\na\n")
        return self

    def run_python(self, *arguments, succeeds=True, fault=""):
        """Run Python in a new process group, which `fault` may kill, and return its output."""
        options = {"env": self.environment | {"FAULT": fault}, "start_new_session": True, "timeout": 600}
        process = subprocess.run(
            [sys.executable, *arguments], cwd=self.directory, capture_output=True, text=True, **options
        )
        assert (process.returncode == 0) == succeeds, process.stdout + process.stderr
        return process.stdout + process.stderr

    def run_tgbench(self, *arguments, succeeds=True):
        return self.run_python("-c", "from tgbench.cli import main; main()", *arguments, succeeds=succeeds)

    def run_snakemake(self, *arguments, succeeds=True, fault="", **overrides):
        (self.directory / "tiny.yaml").write_text(yaml.safe_dump(CONFIG | overrides))
        command = ["-m", "snakemake", *arguments, "--cores=2", "--configfile=tiny.yaml"]
        return self.run_python(*command, succeeds=succeeds, fault=fault)

    def list_runs(self):
        files = self.directory.glob("results/runs/*/*/seed*/run.json")
        return {path.relative_to(self.directory): path.stat().st_mtime_ns for path in files}

    def list_files(self):
        paths = (path for path in self.directory.rglob("*") if not {".snakemake", "tiny.yaml"} & set(path.parts))
        return {path: path.stat().st_mtime_ns for path in paths}

    def read_scores(self):
        return pd.read_csv(self.directory / "results/tiny/scores.csv", keep_default_na=False)

    def read_page(self):
        return (self.directory / "results/tiny/report.html").read_text()
