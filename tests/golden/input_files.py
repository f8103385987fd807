"""Input files of the golden step cases. All texts are model-written or generated.

Changing a value here invalidates the stored outputs.
"""

import csv
import gzip
import io
import json
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np

from tests.golden import inputs

# Case, clitics, punctuation, white space, other scripts, compatibility characters and a text without tokens.
IRREGULAR_TEXTS = [
    "The Rain isn't over; we've had 12.5 mm (again), haven't we?!",
    "  Goal!!  The U.S. team's\tcoach\nsaid `no' -- she'll resign ",
    "Crème brûlée & ﬁne ＲＩＣＥ: €5 at café_2 👍🏽",
    "明日は雨 and snow, снег, ฝน",
    "...",
    "The rain, the match and the well-made soup are very very good today",
]
STOP_WORDS = "the\nA\nis\nand\nn't\n"
WORDNET_SENSES = {
    "noun": [["rain", "rainfall"], ["rain", "Heavy_Shower"], ["goal", "aim"], ["match", "game"], ["bread", "loaf"]],
    "verb": [["rain", "pour"], ["match", "equal"], ["match", "pair"]],
    "adj": [["new", "fresh", "novel"]],
    "adv": [["very", "really"]],
}


def create_archive(members: dict[str, str | bytes]) -> bytes:
    """Return a zip archive of `members`, which maps each name to its content."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content)
    return buffer.getvalue()


def _create_textgcn_archive(name: str) -> dict[str, bytes]:
    members = {
        f"{name}/{name}_corpus.txt": '"Wheat exports rose \nRate cut\x0bexpected\nA third text',
        f"{name}/{name}.txt": "a\ttest\tC01\nb\ttraining\tC02\nc\ttrain\tC01\n",
    }
    return {f"{name}.zip": create_archive(members)}


_PTE_FILES = {
    "text_train.txt": b"so\x85good , really \r\na dull film\r\n",
    "label_train.txt": b"1\r\n0\r\n",
    "text_test.txt": b"one clich\xe9 too many\r\n",
    "label_test.txt": b"0\r\n",
}
_STC2_FILES = {"texts.txt": 'Why\tdoes "x" fail?\r\nnaïve sort \n\nlast'.encode(), "labels.txt": b"1\r\n20\n3\n1"}
_JSON_FILES = {
    "split.json": b'{"train": {"0": {"text": " caf\\u00e9 :)", "label": "1"}, "1": {"text": " ", "label": "0"}}, '
    b'"test": {"0": {"text": "late again", "label": "0"}}}'
}
# Each imitates the format of a source's files, in the order of resources/sources.yaml.
SOURCE_FILES = {
    "r8": {"train.txt": b"earn\tnet up \nacq\tfirm buys\tunit\n", "test.txt": b"earn\tloss narrows"},
    "r52": _create_textgcn_archive("r52"),
    "ohsumed": _create_textgcn_archive("ohsumed"),
    "mr": _PTE_FILES,
    "dblp": _PTE_FILES,
    "searchsnippets": {"train.txt": "Å diet  tips health\ncup final sports \n".encode(), "test.txt": b"cpu computers"},
    "sms": {"sms.tsv": 'ham\t"see you &lt;3\nspam\tWin £100"\r\n'.encode()},
    "biomedical": _STC2_FILES,
    "agnews": {
        "test.csv": b'"2","Cup, final","A ""big"" win\\at #39;home"\n"1","Talks","resume"\n',
        "classes.txt": b"World\nSports\n",
        "dev.txt": b'"He said ""no"""\t0\nLate goal\t1\n',
    },
    "stackoverflow": _STC2_FILES,
    **dict.fromkeys(["tagmynews", "twitter", "ohsumed_titles"], _JSON_FILES),
    "trec": {"TREC.train": b"LOC:city Wh\xf0re is it ?\nNUM:date When ?\n", "TREC.test": b"HUM:ind Who won ?\n"},
    "banking77": {
        "train.csv": b'text,category\r\n"\ntwo\nlines",card_lost\r\n"a, b",cash\r\n',
        "test.csv": "text,category\r\nWhy the €1 fee?,cash\r\n".encode(),
    },
}

_ROWS = [('Rain, then "sun"', "weather"), (" Crème brûlée ", "food "), ("No label", ""), ("Two\nlines", "food")]


def _format_table(rows: list[tuple], delimiter: str = ",") -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


def write_user_file(path: Path) -> Path:
    """Write a few labelled rows to `path`, in the format that its name gives, and return it."""
    import pandas as pd

    table = pd.DataFrame(_ROWS, columns=["text", "label"])
    if path.suffix == ".parquet":
        table.assign(label=[1, 2, None, 2]).to_parquet(path)
    elif path.suffix == ".xlsx":
        table.to_excel(path, index=False, engine="xlsxwriter")
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in table.to_dict("records")))
    elif path.suffix == ".json":
        path.write_text(json.dumps(table.to_dict("records")))
    elif path.suffix == ".gz":
        path.write_bytes(
            gzip.compress(
                table.replace("", "?").assign(note=["a note", "", "b", "c"]).to_csv(index=False, sep=";").encode()
            )
        )
    elif path.suffix == ".txt":
        path.write_text("__label__weather Rain, then sun\n__label__food soup  and rice\n__label__food bread\n")
    elif path.suffix == ".tsv":
        path.write_bytes(_format_table([row[::-1] for row in _ROWS], "\t").encode("utf-16"))
    else:
        path.write_bytes(_format_table([("text", "label"), *_ROWS]).encode("utf-8-sig"))
    return path


def write_corpus(directory: Path, irregular: bool = False) -> Path:
    """Write a CSV file with the columns text, label and part, and return its path.

    It has 70 generated rows, some unlabelled, and duplicates and near-duplicates of a few. With `irregular` it has
    IRREGULAR_TEXTS and only 8 generated rows.
    """
    texts, labels = inputs.generate_examples(8 if irregular else 70, seed=4)
    rows = [(text, ["weather", "sport", "food"][label]) for text, label in zip(texts, labels, strict=True)]
    if irregular:
        rows += zip(IRREGULAR_TEXTS, ["weather", "sport", "food"] * 2, strict=True)
    else:
        longest = sorted(rows, key=lambda row: -len(row[0]))[:4]
        rows += [(text.upper().replace(" ", "  "), label) for text, label in rows[:6]]
        rows += [(f"{text} today!", label) for text, label in longest]
        rows += [(text, "") for text in [*inputs.generate_examples(6, seed=5)[0], *texts[:4]]]
    parts = ["test" if label and index % 4 == 3 else "train" for index, (_, label) in enumerate(rows)]
    table = [("text", "label", "part"), *((*row, part) for row, part in zip(rows, parts, strict=True))]
    path = directory / ("irregular.csv" if irregular else "corpus.csv")
    path.write_bytes(_format_table(table).encode())
    return path


def format_vectors() -> str:
    """Return word vectors in GloVe's text format, with a repeated word, upper case and a word with a space."""
    words = [*inputs.WORDS, "rain", "Snow", "Paris", "new york"]
    rows = zip(words, np.resize(inputs.generate_vectors()[:, :4], (len(words), 4)), strict=True)
    return "".join(f"{word} {' '.join(f'{value:.4f}' for value in row)}\n" for word, row in rows)


def create_wordnet_archive() -> bytes:
    """Return WORDNET_SENSES in the format of NLTK's wordnet.zip."""
    members = {"wordnet/": "", "wordnet/lexnames": "00 all 1\n"}
    for name, senses in WORDNET_SENSES.items():
        tag, data, offsets = "r" if name == "adv" else name[0], "", {}
        for words in senses:
            for word in words:
                offsets.setdefault(word.lower(), []).append(f"{len(data):08}")
            data += f"{len(data):08} 00 {tag} {len(words):02x} {' 0 '.join(words)} 0 000 | a gloss\n"
        index = [
            f"{word} {tag} {len(word_offsets)} 0 {len(word_offsets)} 0 {' '.join(word_offsets)}\n"
            for word, word_offsets in offsets.items()
        ]
        members |= {f"wordnet/data.{name}": data, f"wordnet/index.{name}": "".join(index), f"wordnet/{name}.exc": ""}
    return create_archive(members)


def attach_heads(document):
    """Parse a spaCy document as a binary tree: the head of token i is token (i - 1) // 2."""
    for token in document:
        token.head, token.dep_ = (document[(token.i - 1) // 2], "dep") if token.i else (token, "ROOT")
    return document


def attach_tags(document):
    """Tag each token of a spaCy document by its length."""
    for token in document:
        token.tag_ = f"L{len(token)}"
    return document


def create_spacy_model(scratch_directory: Path) -> Path:
    """Return the directory of a spaCy pipeline with a few vectors, whose parser is `attach_heads`, with a tagger."""
    import spacy

    directory = scratch_directory / "spacy_model"
    if not directory.exists():
        spacy.Language.component("attach_heads", assigns=["token.head", "token.dep"], func=attach_heads)
        pipeline = spacy.blank("en")
        pipeline.add_pipe("attach_heads", name="parser")
        spacy.Language.component("attach_tags", assigns=["token.tag"], func=attach_tags)
        pipeline.add_pipe("attach_tags", name="tagger")
        for word, vector in zip(["Snow", "snow", "PARIS", "Paris", "rain"], inputs.generate_vectors(), strict=False):
            pipeline.vocab.set_vector(word, vector[:4])
        pipeline.to_disk(directory)
    return directory
