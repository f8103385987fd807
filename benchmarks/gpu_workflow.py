"""The workflow on this machine's GPUs: `python -m benchmarks.gpu_workflow [KEY=VALUE ...]`. It needs one.

It runs the first seed of every model on SearchSnippets through Snakemake, and prints the GPUs' utilisation. From the
times of all runs that this machine has finished, `tgbench plan` then projects the rest of the default config.
The arguments change both configs, as in `vectors=en_core_web_lg`.
"""

import shutil
import subprocess
import sys
from statistics import mean
from time import perf_counter

SAMPLE_CONFIG = ["name=gpu_sample", "seeds=1", "datasets=[searchsnippets]", "run=[supervised,with_bert,few_label]"]
MONITOR_COMMAND = ["nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop=1"]


def main(*overrides: str) -> None:
    if not shutil.which("nvidia-smi"):
        return
    start = perf_counter()
    with subprocess.Popen(MONITOR_COMMAND, stdout=subprocess.PIPE, text=True) as monitor:
        try:
            command = [sys.executable, "-m", "snakemake", "--cores", "all", "--config", *SAMPLE_CONFIG, *overrides]
            subprocess.run(command, check=True)
        finally:
            monitor.terminate()
        utilisation = mean(map(int, monitor.communicate()[0].split()))
    print(f"The sample took {perf_counter() - start:.0f} s, at a mean GPU utilisation of {utilisation:.0f}%.")
    options = [option for override in overrides for option in ("--config", override)]
    subprocess.run([sys.executable, "-c", "from tgbench.cli import main; main()", "plan", *options], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
