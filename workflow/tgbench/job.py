"""The commands of the workflow's rules. Each builds one output that a manifest lists."""

import argparse
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

from tgbench.errors import InputError, TrainingError, format_error
from tgbench.training.allocator import retain_freed_memory
from tgbench.training.garbage_collection import reduce_full_collections

# Each command that builds a step, with the `rule` of that step.
STEP_COMMANDS = {
    "download": "download",
    "download-encoder": "encoder",
    "extract-parser": "parser",
    "convert-vectors": "vectors",
    "select-vectors": "corpus_vectors",
    "read-corpus": "corpus",
    "tokenise": "clean",
    "parse": "dependencies",
    "embed": "embeddings",
    "build-graph": "text_graph",
    "train": "train",
    "choose-setting": "choose_setting",
}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
# The exit status after an error message. It is not 1, which a model's own `os._exit` is likely to use.
ERROR_STATUS = os.EX_SOFTWARE


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    """Return the options parsed from a job's command-line `arguments`."""
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--manifest", type=Path, required=True)
    common.add_argument("--threads", default="1")
    common.add_argument("--log", type=Path, help="The file that replaces standard output and standard error.")
    parser = argparse.ArgumentParser("python -m tgbench.job", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("write-report", "write-graph-table"):
        commands.add_parser(name, parents=[common])
    for name in STEP_COMMANDS:
        commands.add_parser(name, parents=[common]).add_argument("output")
    train_parser = commands.choices["train"]
    train_parser.add_argument("--in-process", action="store_true", help="Start no subprocess, as a debugger needs.")
    train_parser.add_argument("--skip-failed", action="store_true", help="With --in-process: retry no failed run.")
    return parser.parse_args(arguments)


def run_job(options: argparse.Namespace) -> None:
    """Run the command in `options`, a result of `parse_arguments`, in this process."""
    from tgbench.pipeline import execution
    from tgbench.pipeline.manifest import Manifest

    manifest = Manifest.load(options.manifest)
    if options.command == "write-report":
        execution.write_report(manifest)
    elif options.command == "write-graph-table":
        from tgbench.pipeline.graph_table import write_graph_table

        write_graph_table(manifest)
    else:
        step = manifest.load_job_step(options.output)
        if step.rule != STEP_COMMANDS[options.command]:
            raise InputError(f"{options.output} is not an output of the command {options.command!r}.")
        execution.build_step(manifest, step, getattr(options, "skip_failed", False))


def supervise_training(options: argparse.Namespace) -> int:
    """Train in a subprocess, and return its exit status. If a run ends it, start another for the remaining runs."""
    command = [sys.executable, "-P", "-X", "faulthandler", "-m", "tgbench.job", "train", options.output, "--in-process"]
    command += ["--manifest", options.manifest, "--threads", options.threads]
    skips_failed = False
    while True:
        # A model that reads standard input gets an EOFError. Its prompt would be visible only in the log.
        status = subprocess.call([*command, *["--skip-failed"] * skips_failed], stdin=subprocess.DEVNULL)
        if status == ERROR_STATUS or (status == 0 and Path(options.output).exists()):
            return status
        from tgbench.pipeline.execution import record_crash
        from tgbench.pipeline.manifest import Manifest

        record_crash(Manifest.load(options.manifest), options.output, describe_exit_status(status))
        skips_failed = True


def describe_exit_status(status: int) -> str:
    """Return the cause of failure for a process that ended early with the `subprocess` return code `status`."""
    if status >= 0:
        return f"The process exited with status {status}."
    hint = ", perhaps for exceeding its memory limit" if status == -signal.SIGKILL else ""
    return f"The process was terminated by signal {-status} ({signal.strsignal(-status)}){hint}."


def redirect_output(log_path: Path) -> None:
    """Redirect standard output and standard error to `log_path`, creating its directory if needed."""
    log_path.parent.mkdir(parents=True, exist_ok=True)
    with log_path.open("w") as log_file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log_file.fileno(), stream.fileno())


def main() -> int:
    """Run the job in `sys.argv`, and return its exit status."""
    options = parse_arguments(sys.argv[1:])
    # NumPy and torch read these when they are imported, which is why this module imports the package late.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, options.threads))
    # By default CUDA has eight queues, and streams that share one wait for each other.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    retain_freed_memory()
    reduce_full_collections()
    if options.log:
        redirect_output(options.log)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("tgbench").setLevel(logging.INFO)
    try:
        if options.command == "train" and not options.in_process:
            return supervise_training(options)
        run_job(options)
    except (InputError, TrainingError, OSError) as error:
        print(f"Error: {format_error(error)}", file=sys.stderr)
        return ERROR_STATUS
    return 0


if __name__ == "__main__":
    sys.exit(main())
