"""Tiny random encoders of each architecture that has a fast path, and of one that has none."""

import torch
from transformers import AutoConfig, AutoModel, BertTokenizer

from tests import toy

ARCHITECTURES = ["bert", "roberta", "distilbert", "mpnet", "albert"]
MAX_POSITION_COUNT = 24
TEXTS = ["rain", "the team is very very goal today and", "soup and rice", "a cloud xyzzy wind"]


def save_encoder(directory, architecture, dropout=0.0, attention_dropout=0.0):
    # Padding is 1, as RoBERTa and MPNet expect.
    pieces = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *toy.WORDS]
    BertTokenizer(vocab={piece: token_id for token_id, piece in enumerate(pieces)}).save_pretrained(directory)
    if architecture == "t5":
        architecture_config = {"d_ff": 24, "d_kv": 8}
    elif architecture == "distilbert":
        architecture_config = {"hidden_dim": 24, "dropout": dropout, "attention_dropout": attention_dropout}
    else:
        architecture_config = {
            "intermediate_size": 24,
            "hidden_dropout_prob": dropout,
            "attention_probs_dropout_prob": attention_dropout,
        }
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": MAX_POSITION_COUNT,
    }
    # Large weights, so that attention is far from uniform.
    config = AutoConfig.for_model(
        architecture, vocab_size=len(pieces), pad_token_id=1, initializer_range=0.3, **sizes, **architecture_config
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(directory)
    return directory
