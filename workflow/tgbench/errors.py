"""Errors that reach the user as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, option or setting that the user supplied is invalid or inaccessible."""


class TrainingError(RuntimeError):
    """A run failed, so it must not be scored."""


def create_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `valid_names`. `kind` says what it names, such as a model."""
    choices = sorted(valid_names)
    close_matches = get_close_matches(str(name).lower(), choices, n=1, cutoff=0)
    hint = f" Did you mean {close_matches[0]!r}? Choices: {', '.join(choices)}." if close_matches else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}")


def is_reportable(error: Exception) -> bool:
    """Return whether `error` is caused by the input or the machine, and so needs no traceback."""
    return isinstance(error, InputError | TrainingError | OSError | MemoryError) or _is_disk_full(error)


def _is_disk_full(error: BaseException) -> bool:
    # By message, since safetensors, tokenizers and XlsxWriter raise their own exception types.
    return "No space left on device" in str(error) or "quota exceeded" in str(error)


def format_error(error: BaseException) -> str:
    """Return the cause of `error` in one line, with the remedy if one is known."""
    message = str(error).strip()
    if isinstance(error, InputError | TrainingError):
        return message
    if _is_disk_full(error):
        return f"The disk is full ({message}). Free some space and run the same command again: finished work is kept."
    if isinstance(error, MemoryError) or "out of memory" in message:
        return "Out of memory. Lower the model's batch_size, max_tokens or max_words, or set device to cpu."
    return f"{type(error).__name__}: {message.partition('\n')[0]}"
