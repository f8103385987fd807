"""Loading a transformer and its tokeniser from a local directory."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from tgbench.errors import InputError


def load_pretrained(directory: Path, name: str | None = None) -> tuple[Any, Any]:
    """Return the tokeniser, and the transformer in float32 without its pooler. Of a T5, only the encoder is loaded.

    Raises:
        InputError: Files or weights are missing. The message refers to `name`, by default the directory's path.
    """
    from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, MODEL_MAPPING, AutoConfig, AutoTokenizer

    name = name or str(directory)
    if not (directory / "config.json").is_file():
        raise InputError(f"{name} is not an encoder: it has no config.json.")
    try:
        config = AutoConfig.from_pretrained(directory, trust_remote_code=False)
        architecture = MODEL_FOR_TEXT_ENCODING_MAPPING.get(type(config), None) or MODEL_MAPPING[type(config)]
        has_pooler = "add_pooling_layer" in inspect.signature(architecture).parameters
        options = {"add_pooling_layer": False} if has_pooler else {}
        # By default transformers may replace layers with unpinned kernels that it downloads from the hub.
        options["use_kernels"] = False
        with suppress_transformers_logging():
            transformer, loading_info = architecture.from_pretrained(
                directory, config=config, dtype=torch.float32, output_loading_info=True, **options
            )
        tokeniser = AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"transformers cannot load the encoder {name}: {cause}") from error
    if missing_keys := sorted(key for key in loading_info["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"The encoder {name} lacks {len(missing_keys)} of its weights, such as {missing_keys[0]}.")
    # Without its files a tokeniser still loads, and reads every word as unknown.
    if len(tokeniser) <= len(tokeniser.all_special_ids):
        raise InputError(f"The encoder {name} has no vocabulary. Add its tokenizer.json.")
    return tokeniser, transformer


@contextmanager
def suppress_transformers_logging() -> Iterator[None]:
    """Suppress the progress bars of transformers, and its report of unused pretraining heads."""
    from transformers.utils import logging

    verbosity, had_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()
