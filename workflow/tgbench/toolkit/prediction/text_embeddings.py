"""The embeddings in which a model's texts are compared with its training texts. No text is encoded twice.

A frozen sentence encoder's embeddings are computed here, and passed on to the model. A fine-tuned encoder has fitted
the labelled texts, so their distances in its output would understate those of new texts. Its texts are compared by
the IDF-weighted mean of its input embeddings, which fine-tuning barely changes.
"""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from sklearn.preprocessing import normalize

from tgbench.corpus.documents import Documents
from tgbench.models.common.base import Model, Task
from tgbench.models.common.sentences import SentenceModel, attach_embeddings
from tgbench.toolkit.prediction.token_features import TokenTable

if TYPE_CHECKING:
    from tgbench.models.common.transformer import TransformerModel

type EncoderModel = SentenceModel[Any] | TransformerModel[Any]


def has_encoder(model: Model[Any]) -> TypeGuard[EncoderModel]:
    """Return whether `model` is an `EncoderModel`."""
    if "encoder" not in model.settings.needs:
        return False
    # Imported late, because a model without an encoder can predict without torch.
    from tgbench.models.common.transformer import TransformerModel

    return isinstance(model, SentenceModel | TransformerModel)


def has_frozen_encoder(model: Model[Any]) -> TypeGuard[SentenceModel[Any]]:
    """Return whether `model` accepts the embeddings of its pretrained encoder in `Documents.embeddings`."""
    return isinstance(model, SentenceModel) and "embeddings" in model.settings.needs


def attach_task_embeddings(model: Model[Any], task: Task) -> Task:
    """Return `task` with its documents' embeddings, if `model` has a frozen encoder that would compute them."""
    if not has_frozen_encoder(model) or task.train.embeddings is not None:
        return task
    model.start(task)
    parts = [task.train, task.validation, task.unlabelled]
    embeddings = model.frozen_encoder.embed_cached([text for part in parts for text in part.texts]).embeddings
    return attach_embeddings(task, embeddings, ("train", "validation", "unlabelled", "test"))


def fit_token_weights(model: EncoderModel, texts: list[str]) -> np.ndarray:
    """Return the IDF of each token in `texts`, [vocabulary], or nothing if `model` has a frozen encoder."""
    return np.empty(0, np.float32) if has_frozen_encoder(model) else get_token_table(model).compute_idf(texts)


def embed_documents(
    model: EncoderModel, documents: Documents, token_weights: np.ndarray
) -> tuple[np.ndarray, Documents]:
    """Return unit vectors [documents, embedding_dim], and `documents` with any embeddings that `model` can reuse.

    `token_weights` is the result of `fit_token_weights` for the training texts.
    """
    if has_frozen_encoder(model):
        # A plug-in may override `embed`, and would then transform its own output when it reuses these.
        embeddings = SentenceModel.embed(model, documents)
        return normalize(embeddings), replace(documents, embeddings=embeddings)
    return get_token_table(model).embed_texts(documents.texts, token_weights), documents


def get_token_table(model: EncoderModel) -> TokenTable:
    """Return the tokeniser and the input embeddings of the encoder of `model`."""
    return TokenTable.from_encoder(model.frozen_encoder if has_frozen_encoder(model) else model.encoder)


def quantise_encoder(model: EncoderModel) -> EncoderModel:
    """Return a shallow copy of `model` whose frozen encoder runs in int8, or `model` itself if it cannot."""
    if not has_frozen_encoder(model):
        return model
    encoder = model.frozen_encoder
    if encoder.int8_backend or not (encoder.supports_int8 and encoder.transformer.device.type == "cpu"):
        return model
    quantised_model = copy(model)
    quantised_model.frozen_encoder = encoder.quantise()
    return quantised_model
