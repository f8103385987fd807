"""The terminal during a workflow: a line of progress and each failure's cause, in place of Snakemake's job lists."""

import logging
import threading
from pathlib import Path
from time import monotonic

from tgbench.pipeline.progress import Progress

# Progress is checked at this fraction of the elapsed time, within these bounds, so that a long run prints few lines.
POLL_INTERVAL_RATIO, MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.05, 3, 300
MAX_REPORTED_FAILURE_COUNT = 10
ERROR_PREFIX = "Error: "


class Monitor(logging.Filter):
    """Reports progress to Snakemake's `logger` from a thread, and filters that logger's terminal output.

    Snakemake's own log file stays complete.

    Args:
        progress: The runs to watch, or None if the targets include no training.
        logger: Snakemake's logger.
        shows_jobs: Whether Snakemake's own messages reach the terminal too.
    """

    def __init__(self, progress: Progress | None, logger: logging.Logger, shows_jobs: bool) -> None:
        super().__init__()
        self.progress, self.logger, self.shows_jobs = progress, logger, shows_jobs
        self.failures: dict[str, str] = {}
        self._last_counts: object = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._poll_progress, daemon=True)
        self._terminal_handlers = [handler for handler in logger.handlers if handler.name == "DefaultStreamHandler"]

    def start(self) -> None:
        """Install the log filters and start the polling thread."""
        self.logger.addFilter(self._handle_job_error)
        for handler in [] if self.shows_jobs else self._terminal_handlers:
            handler.addFilter(self)
        self._report_progress()
        self._thread.start()

    def stop(self) -> None:
        """Stop the polling thread, report the final progress and remove the log filters."""
        self._stopped.set()
        self._thread.join()
        self._report_progress()
        self.logger.removeFilter(self._handle_job_error)
        for handler in self._terminal_handlers:
            handler.removeFilter(self)

    def report_failures(self) -> None:
        """Log the last MAX_REPORTED_FAILURE_COUNT job failures again."""
        messages = list(self.failures.values())
        if len(messages) > MAX_REPORTED_FAILURE_COUNT:
            self._log_message(logging.ERROR, f"{len(messages)} jobs failed. The last {MAX_REPORTED_FAILURE_COUNT}:")
        for message in messages[-MAX_REPORTED_FAILURE_COUNT:]:
            self._log_message(logging.ERROR, message)

    def filter(self, log_record: logging.LogRecord) -> bool:
        """Pass this class's messages, warnings and errors, but not the report of a job's non-zero exit status."""
        if hasattr(log_record, "from_monitor"):
            return True
        is_job_error = hasattr(log_record, "event") or "non-zero exit status" in log_record.getMessage()
        return log_record.levelno >= logging.WARNING and not is_job_error

    def _handle_job_error(self, log_record: logging.LogRecord) -> bool:
        if getattr(log_record, "event", None) == "job_error":
            for log_path in getattr(log_record, "log", [])[:1]:
                log_path = log_path.partition(" (check log")[0]
                cause = _read_cause(Path(log_path)) or getattr(log_record, "rule_msg", "") or "The job was killed."
                self.failures[log_path] = f"Failed: {cause.strip()}\n  Log: {log_path}"
                self._log_message(logging.ERROR, self.failures[log_path])
        return True

    def _poll_progress(self) -> None:
        start = monotonic()
        while not self._stopped.wait(
            min(MAX_POLL_SECONDS, MIN_POLL_SECONDS + POLL_INTERVAL_RATIO * (monotonic() - start))
        ):
            self._report_progress()

    def _report_progress(self) -> None:
        if not self.progress:
            return
        self.progress.update()
        counts = self.progress.count_statuses(self.progress.statuses)
        if counts != self._last_counts:
            self._last_counts = counts
            self._log_message(logging.INFO, self.progress.format_summary())

    def _log_message(self, level: int, message: str) -> None:
        self.logger.log(level, message, extra={"from_monitor": True})


def _read_cause(log_path: Path) -> str:
    """Return a job's error message, or the last line of its traceback, or "" if it ended with neither."""
    text = "\n" + (log_path.read_text(encoding="utf-8", errors="replace") if log_path.is_file() else "")
    if f"\n{ERROR_PREFIX}" in text:
        return text.rpartition(f"\n{ERROR_PREFIX}")[2]
    return text.strip().rpartition("\n")[2] if "\nTraceback " in text else ""
