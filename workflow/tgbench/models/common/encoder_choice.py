"""Selecting an encoder for the language of a user's texts."""

import random
from collections.abc import Sequence
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from tgbench.models.common.declaration import SENTENCE_ENCODER

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE_SIZE, EXCERPT_LENGTH = 500, 200
# A text is not English if another language is this many times as probable. Under 2% of each published corpus is.
MIN_ODDS = 10
MAX_NON_ENGLISH_SHARE = 0.1


def choose_encoder(texts: Sequence[str]) -> str:
    """Return the hub name of the English sentence encoder, or the multilingual one if over 10% of `texts` need it.

    The choice depends only on the set of distinct texts, not on their order.
    """
    rng = random.Random(0)
    distinct = sorted({text for text in texts if text.strip()})
    excerpts = [_draw_excerpt(text, rng) for text in rng.sample(distinct, min(SAMPLE_SIZE, len(distinct)))]
    non_english_count = sum(map(_is_non_english, excerpts))
    # Texts of a word or two can be identified only together.
    if non_english_count > MAX_NON_ENGLISH_SHARE * len(excerpts) or _is_non_english(" ".join(excerpts)):
        return MULTILINGUAL_ENCODER
    return SENTENCE_ENCODER


def _draw_excerpt(text: str, rng: random.Random) -> str:
    """Return an excerpt of `text` at a random offset, because texts may start with a banner in another language."""
    start = rng.randint(0, max(0, len(text) - EXCERPT_LENGTH))
    return text[start : start + EXCERPT_LENGTH]


def _is_non_english(text: str) -> bool:
    probabilities = dict(_load_identifier().rank(text))
    return max(probabilities.values()) > MIN_ODDS * probabilities["en"]


@cache
def _load_identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
