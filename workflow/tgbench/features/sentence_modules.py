"""The prompt, and the modules of sentence-transformers after the transformer, that make it a sentence encoder.

Each module is loaded, computed and saved by its own class in sentence-transformers. `SentenceTransformer` itself
is not used: it cannot load the models that version 0.2.0 saved, and it initialises missing weights at random.
"""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from tgbench.errors import InputError

# E5 models state their prompt only in README.md, which prescribes "query: " for classification.
E5_README_TEXT, E5_PROMPT = 'Each input text should start with "query: " or "passage: "', "query: "


class SentenceModules(nn.Module):
    """The pooling and later layers in `directory`, for states of size `width`. By default, mean pooling.

    Raises:
        InputError: A module is unsupported, or its files are missing or invalid.
    """

    def __init__(self, directory: Path, width: int) -> None:
        super().__init__()
        try:
            self.layers = _load_layers(directory, width)
            self.prompt = _read_prompt(directory)
            config = _read_json(directory / "sentence_bert_config.json", default={})
            self.embedding_dim: int = self(torch.ones(1, 1, width), torch.ones(1, 1, dtype=torch.bool)).shape[1]
        except (OSError, ValueError, KeyError, TypeError, ImportError, RuntimeError, SafetensorError) as error:
            cause = f"missing or unsupported {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
            raise InputError(f"Cannot load the sentence-transformers modules of {directory}: {cause}") from error
        self.lower_case: bool = config.get("do_lower_case", False)
        self.max_sequence_length: int | None = config.get("max_seq_length")

    def forward(self, states: Tensor, mask: Tensor, prefix_length: int = 0) -> Tensor:
        """Map `states` [batch, tokens, width] to [batch, embedding_dim], without a final normalisation.

        The first `prefix_length` tokens are the prompt, with the special tokens before it.
        """
        features = {"token_embeddings": states, "attention_mask": mask.long(), "prompt_length": prefix_length}
        return self.layers(features)["sentence_embedding"]

    def save(self, directory: Path) -> None:
        """Add to the transformer's files in `directory` what this class, or `SentenceTransformer`, can load."""
        entries = [("", "Transformer")]
        layer: Any
        for index, layer in enumerate(self.layers, start=1):
            class_name = type(layer).__name__
            path = directory / f"{index}_{class_name}"
            path.mkdir()
            layer.save(str(path))
            entries.append((path.name, class_name))
        files = {
            "modules.json": [
                {"name": str(index), "path": path_name, "type": f"sentence_transformers.models.{class_name}"}
                for index, (path_name, class_name) in enumerate(entries)
            ],
            "sentence_bert_config.json": {"max_seq_length": self.max_sequence_length, "do_lower_case": self.lower_case},
            "config_sentence_transformers.json": {
                "prompts": {"default": self.prompt},
                "default_prompt_name": "default",
            },
        }
        for name, content in files.items():
            (directory / name).write_text(json.dumps(content))


def _load_layers(directory: Path, width: int) -> nn.Sequential:
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling

    layers = []
    for entry in _read_json(directory / "modules.json", default=[]):
        module_directory = str(directory / entry.get("path", ""))
        match entry["type"].rpartition(".")[2]:
            case "Transformer" | "Dropout":
                pass
            case "Pooling" | "Dense" if not Path(module_directory, "config.json").is_file():
                raise ValueError(f"{module_directory} has no config.json")
            case "Pooling":
                # Version 0.2.0 saved no embedding_dimension.
                layers.append(Pooling(**Pooling.load_config(module_directory) | {"embedding_dimension": width}))
            case "Dense":
                # Dense would replace an activation from another package with Tanh.
                activation = Dense.load_config(module_directory).get("activation_function")
                if activation and not activation.startswith("torch.nn."):
                    raise ValueError(f"the activation_function {activation} is not supported")
                layers.append(Dense.load(module_directory))
            case "Normalize":
                layers.append(Normalize())
            case _:
                raise ValueError(f"the module {entry['type']} is not supported")
    # A text's embedding is normalised after its windows are averaged.
    if layers and isinstance(layers[-1], Normalize):
        del layers[-1]
    if not any(isinstance(layer, Pooling) for layer in layers):
        layers.insert(0, Pooling(width))
    return nn.Sequential(*layers)


def _read_prompt(directory: Path) -> str:
    """Return the prompt for classification, else the default one. Prompts for retrieval do not apply."""
    config = _read_json(directory / "config_sentence_transformers.json", default={})
    prompts = {name.lower(): prompt for name, prompt in (config.get("prompts") or {}).items()}
    if prompt := prompts.get("classification") or prompts.get(str(config.get("default_prompt_name")).lower()):
        return prompt
    readme_path = directory / "README.md"
    return E5_PROMPT if readme_path.is_file() and E5_README_TEXT.encode() in readme_path.read_bytes() else ""


def _read_json(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else default
