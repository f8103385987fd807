from tgbench.corpus.duplicates import normalise_text
from tgbench.toolkit.text_digests import TrainingDigests, hash_texts


def test_digests_do_not_change_because_saved_models_store_them():
    texts = ["Where is my parcel?", "RE: where is  my parcel [ticket #12]", "Error 4040!", "我的包裹在哪里？", "\ud83d"]
    assert hash_texts(texts, normalise_text).tolist() == [
        5242391856567306131,
        5242391856567306131,
        9255868965265710295,
        787215126520559694,
        11895598675558091320,
    ]
    assert hash_texts(["RE:  Error 404!"]).tolist() == [5574006827962090311]


def test_a_text_with_and_without_a_label_counts_as_labelled(tmp_path):
    assert TrainingDigests.load(tmp_path) is None
    TrainingDigests.from_texts(["a", "A", "b"], [False, True, False]).save(tmp_path)
    digests = TrainingDigests.load(tmp_path)
    assert [*digests.labelled, *digests.unlabelled] == hash_texts(["a", "b"]).tolist()
