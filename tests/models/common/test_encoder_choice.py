import pytest

from tgbench.models.common.declaration import SENTENCE_ENCODER
from tgbench.models.common.encoder_choice import MULTILINGUAL_ENCODER, choose_encoder

ENGLISH = "My parcel never arrived, and nobody answers the phone at the depot"
GERMAN = "Mein Paket ist nie angekommen"
CHINESE = "我的包裹一直没有送到"


@pytest.mark.parametrize(
    ("other_text", "percentage", "expected"),
    [
        (CHINESE, 60, MULTILINGUAL_ENCODER),
        (GERMAN, 20, MULTILINGUAL_ENCODER),
        (f"{ENGLISH}. " * 4 + CHINESE * 40, 100, MULTILINGUAL_ENCODER),
        (CHINESE, 2, SENTENCE_ENCODER),
    ],
    ids=["mostly Chinese", "some German", "English banner", "rarely Chinese"],
)
def test_the_share_of_non_english_texts_chooses_the_encoder(other_text, percentage, expected):
    texts = [f"{other_text if row < percentage else ENGLISH} {row}" for row in range(100)]
    assert choose_encoder(texts) == expected


@pytest.mark.parametrize("texts", [["ok", "refund", "12345", "😀", "wrong size", "late again"], [""]])
def test_texts_too_short_to_identify_count_as_english(texts):
    assert choose_encoder(texts) == SENTENCE_ENCODER
