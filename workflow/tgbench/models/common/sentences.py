"""The base of models that read a text as one sentence embedding."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.models.common.base import Model, Task
from tgbench.models.common.declaration import SentenceSettings

if TYPE_CHECKING:
    from tgbench.features.encoder import Encoder

# Searching the cache reads the digests of all its rows, which would dominate the latency of a small prediction.
MIN_TEXTS_FOR_LOOKUP = 64


class SentenceModel[S: SentenceSettings](Model[S]):
    """A model over sentence embeddings. Subclasses call `start` in `fit`, and extend `save` and `load`.

    The encoder is loaded only for documents without precomputed embeddings. Only the texts that are embedded during
    `fit` are written to the user's cache, and a model that was loaded from a directory does not use the cache at all.
    """

    def __init__(self, settings: S, device: str = "cpu") -> None:
        super().__init__(settings)
        self.device_name, self.ran_on = device, "cpu, float32"

    def start(self, task: Task) -> None:
        """Store the encoder directory of `task`. Call this before `embed`."""
        assert task.encoder, "settings.needs includes encoder, but task.encoder is None."
        self.encoder_directory = task.encoder

    @cached_property
    def frozen_encoder(self) -> "Encoder":
        """The pretrained encoder, in `settings.embedding_precision`."""
        return self._load_encoder(self.encoder_directory, self.settings.embedding_precision, use_cache=True)

    def _load_encoder(self, directory: Path, precision: Literal["int8"] | None, use_cache: bool = False) -> "Encoder":
        # Imported late, because precomputed embeddings need no torch.
        from tgbench.features.encoder import load_sentence_encoder

        limits = self.settings.max_tokens, self.settings.window_tokens
        return load_sentence_encoder(directory, *limits, precision, self.device_name, use_cache)

    @cached_property
    def encoder(self) -> "Encoder":
        """The encoder that `embed` and `save` use, to fine-tune. `settings.needs` must not include embeddings."""
        if not self._has_trainable_encoder:
            raise InputError(
                "This model's settings need frozen embeddings, so it has no `encoder` to fine-tune. "
                "Call load_trainable_encoder() for a copy, or make `needs` return {'encoder'}."
            )
        return self.load_trainable_encoder()

    def load_trainable_encoder(self) -> "Encoder":
        """Return a new copy of the encoder as a torch module. Changing it does not affect `embed`."""
        return self._load_encoder(self.encoder_directory, precision=None)

    @property
    def _has_trainable_encoder(self) -> bool:
        return "embeddings" not in self.settings.needs

    def embed(self, documents: Documents) -> np.ndarray:
        """Return the embeddings of `documents`, [documents, embedding_dim]: the precomputed ones if present."""
        if documents.embeddings is not None:
            return documents.embeddings
        encoder = self.encoder if self._has_trainable_encoder else self.frozen_encoder
        if encoder.cache_key and (self.is_fitting or len(documents) >= MIN_TEXTS_FOR_LOOKUP):
            return encoder.embed_cached(documents.texts, store=self.is_fitting).embeddings
        return encoder.embed(documents.texts)

    def save(self, directory: Path) -> None:
        (self.encoder if self._has_trainable_encoder else self.frozen_encoder).save(directory / "encoder")

    def load(self, directory: Path) -> None:
        self.encoder_directory = directory / "encoder"
        # Load eagerly, because `directory` may be temporary.
        if self._has_trainable_encoder:
            self.encoder = self.load_trainable_encoder()
        else:
            self.frozen_encoder = self._load_encoder(self.encoder_directory, self.settings.embedding_precision)


def attach_embeddings(task: Task, embeddings: np.ndarray, part_names: Sequence[str]) -> Task:
    """Return `task` with the rows of `embeddings` given to the `Documents` in its fields `part_names`, in order."""
    parts = [getattr(task, name) for name in part_names]
    part_embeddings = np.split(embeddings, np.cumsum([len(part) for part in parts[:-1]]))
    embedded_parts = (replace(part, embeddings=rows) for part, rows in zip(parts, part_embeddings, strict=True))
    return replace(task, **dict(zip(part_names, embedded_parts, strict=True)))
