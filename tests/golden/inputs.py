"""Inputs of the golden cases. Changing a value here invalidates the stored outputs.

They use no code of the package and no other test helper. Random numbers come from `RandomState`, whose stream NumPy
guarantees across versions.
"""

import string
from pathlib import Path

import numpy as np

TOPICS = [
    ["rain", "snow", "wind", "cloud", "storm", "frost", "sun", "fog", "thunder", "winter"],
    ["goal", "match", "team", "coach", "league", "score", "player", "final", "referee", "season"],
    ["bread", "soup", "rice", "cheese", "pasta", "salad", "butter", "dinner", "oven", "spice"],
]
PHRASES = [["heavy", "hail"], ["world", "cup"], ["olive", "oil"]]
NEUTRAL_WORDS = ["the", "a", "is", "today", "very", "and", "of", "new", "not", "after", "big", "again"]
WORDS = [word for group in (*TOPICS, *PHRASES, NEUTRAL_WORDS) for word in group]
# These have neither a word vector nor a word piece of their own.
RARE_WORDS = ["zorp", "quix", "blen", "vash", "trell", "mip"]
EMBEDDING_DIM = 16


def generate_examples(count: int, seed: int) -> tuple[list[str], np.ndarray]:
    """Return `count` texts of 2 to 27 words and their labels: imbalanced, overlapping, and with 10% label noise."""
    rng = np.random.RandomState(seed)
    topics = np.resize([0, 1, 2, 0, 1, 0, 2], count)
    frequencies = 1 / np.arange(2, 12)
    texts = []
    for topic in topics:
        words = []
        for _ in range(rng.randint(20, 26) if rng.rand() < 0.1 else rng.randint(2, 11)):
            pool = [TOPICS[topic], TOPICS[rng.randint(3)], NEUTRAL_WORDS[:10], NEUTRAL_WORDS[2:]][rng.randint(4)]
            words.append(pool[rng.choice(10, p=frequencies / frequencies.sum())])
        if rng.rand() < 0.3:
            index = rng.randint(len(words))
            words[index:index] = PHRASES[topic]
        if rng.rand() < 0.2:
            words[0] = RARE_WORDS[rng.randint(len(RARE_WORDS))]
        texts.append(" ".join(words))
    return texts, np.where(rng.rand(count) < 0.1, rng.randint(3, size=count), topics).astype(np.int64)


def generate_vectors() -> np.ndarray:
    """Return a [len(WORDS), EMBEDDING_DIM] matrix in which the words of a topic share a direction."""
    matrix = np.random.RandomState(0).normal(scale=0.4, size=(len(WORDS), EMBEDDING_DIM)).astype(np.float32)
    for topic, (words, phrase) in enumerate(zip(TOPICS, PHRASES, strict=True)):
        matrix[[WORDS.index(word) for word in words + phrase], topic] += 1
    return matrix


def create_encoder(scratch_directory: Path, weight_std: float = 0.2) -> Path:
    """Return the directory of a two-layer BERT, which the first call writes below `scratch_directory`.

    A lower `weight_std` shrinks the component that all texts share, and so their cosines.
    """
    directory = scratch_directory / str(weight_std) / "encoder"
    if directory.exists():
        return directory

    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *letters])
    BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}).save_pretrained(directory)
    sizes = {"hidden_size": EMBEDDING_DIM, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    encoder = BertModel(BertConfig(vocab_size=len(pieces), max_position_embeddings=64, **sizes))
    rng = np.random.RandomState(1)
    with torch.no_grad():
        for name, parameter in sorted(encoder.named_parameters()):
            mean = 1 if name.endswith("LayerNorm.weight") else 0
            parameter.copy_(torch.from_numpy(rng.normal(mean, weight_std, size=tuple(parameter.shape))))
        encoder.get_input_embeddings().weight[5 : 5 + len(WORDS)] = torch.from_numpy(2 * generate_vectors())
    encoder.save_pretrained(directory)
    return directory
