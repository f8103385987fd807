"""Reading each published corpus into one table: id, text, label, shipped."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

CorpusRow = tuple[str, str, str]
"""Text; label, empty if there is none; `train`, `test`, or empty if no split is shipped."""
SHIPPED_PARTS = ("train", "test")


def build_corpus_table(rows: Iterable[CorpusRow]) -> pd.DataFrame:
    """Return `rows` as a table with the columns id, text, label and shipped. Texts and labels are stripped."""
    stripped_rows = [(text.strip(), label.strip(), part) for text, label, part in rows]
    return pd.DataFrame(stripped_rows, columns=["text", "label", "shipped"]).reset_index(names="id")


def _decode_lines(data: bytes, encoding: str = "utf-8") -> list[str]:
    # Split as bytes: in Latin-1 MR's byte 0x85 would become a line break.
    return [line.decode(encoding) for line in data.splitlines()]


def _read_label_tab_text(*paths: Path) -> Iterator[CorpusRow]:
    for path, part in zip(paths, SHIPPED_PARTS if len(paths) == 2 else [""], strict=True):
        for line in _decode_lines(path.read_bytes()):
            label, text = line.split("\t", 1)
            yield text, label, part


def _read_textgcn_archive(path: Path) -> Iterator[CorpusRow]:
    with ZipFile(path) as archive:
        texts = _decode_lines(archive.read(f"{path.stem}/{path.stem}_corpus.txt"))
        metadata_lines = _decode_lines(archive.read(f"{path.stem}/{path.stem}.txt"))
    for text, metadata in zip(texts, metadata_lines, strict=True):
        _, part, label = metadata.split("\t")
        yield text, label, "test" if part == "test" else "train"


def _read_aligned_files(
    text_path: Path, label_path: Path, part: str = "", encoding: str = "utf-8"
) -> Iterator[CorpusRow]:
    texts, labels = _decode_lines(text_path.read_bytes(), encoding), _decode_lines(label_path.read_bytes())
    for text, label in zip(texts, labels, strict=True):
        yield text, label, part


def _read_pte(train_path: Path, train_label_path: Path, test_path: Path, test_label_path: Path) -> Iterator[CorpusRow]:
    yield from _read_aligned_files(train_path, train_label_path, "train", "latin-1")
    yield from _read_aligned_files(test_path, test_label_path, "test", "latin-1")


def _read_snippets(*paths: Path) -> Iterator[CorpusRow]:
    for path, part in zip(paths, SHIPPED_PARTS, strict=True):
        for line in _decode_lines(path.read_bytes()):
            text, label = line.rsplit(maxsplit=1)
            yield text, label, part


def _read_agnews(test_path: Path, class_path: Path, train_path: Path) -> Iterator[CorpusRow]:
    class_names = _decode_lines(class_path.read_bytes())
    for text, label in csv.reader(_decode_lines(train_path.read_bytes()), delimiter="\t"):
        yield text, class_names[int(label)], "train"
    for label, title, description in csv.reader(_decode_lines(test_path.read_bytes())):
        yield f"{title} {description}", class_names[int(label) - 1], "test"


def _read_trec(*paths: Path) -> Iterator[CorpusRow]:
    for path, part in zip(paths, SHIPPED_PARTS, strict=True):
        for line in _decode_lines(path.read_bytes(), "latin-1"):
            label, text = line.split(" ", 1)
            yield text, label.partition(":")[0], part


def _read_banking77(*paths: Path) -> Iterator[CorpusRow]:
    for path, part in zip(paths, SHIPPED_PARTS, strict=True):
        with path.open(encoding="utf-8", newline="") as lines:
            yield from ((row["text"], row["category"], part) for row in csv.DictReader(lines))


def _read_json_splits(path: Path) -> Iterator[CorpusRow]:
    parts = json.loads(path.read_bytes())
    for part in SHIPPED_PARTS:
        yield from ((row["text"], row["label"], part) for row in parts[part].values() if row["text"].strip())


# Each takes its corpus's files in the order of resources/sources.yaml.
READERS: dict[str, Callable[..., Iterator[CorpusRow]]] = {
    "r8": _read_label_tab_text,
    "r52": _read_textgcn_archive,
    "ohsumed": _read_textgcn_archive,
    "mr": _read_pte,
    "dblp": _read_pte,
    "searchsnippets": _read_snippets,
    "sms": _read_label_tab_text,
    "biomedical": _read_aligned_files,
    "agnews": _read_agnews,
    "stackoverflow": _read_aligned_files,
    "trec": _read_trec,
    "banking77": _read_banking77,
    "tagmynews": _read_json_splits,
    "twitter": _read_json_splits,
    "ohsumed_titles": _read_json_splits,
}
