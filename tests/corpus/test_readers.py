import io
from zipfile import ZipFile

import pytest

from tgbench.corpus.readers import READERS, build_corpus_table
from tgbench.files import load_resource_yaml


def create_archive(texts, metadata):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as file:
        file.writestr("0/0_corpus.txt", texts)
        file.writestr("0/0.txt", metadata)
    return buffer.getvalue()


# Each imitates the format of the real files, with synthetic rows.
FORMATS = {
    "r8": ([b"earn\tnet up ", b"acq\tbuys"], [("net up", "earn", "train"), ("buys", "acq", "test")]),
    "sms": ([b'ham\t"hi\nspam\twin"\n'], [('"hi', "ham", ""), ('win"', "spam", "")]),
    "ohsumed": (
        [create_archive('"One\nTwo', "a\ttest\tC01\nb\ttraining\tC02\n")],
        [('"One', "C01", "test"), ("Two", "C02", "train")],
    ),
    "mr": (
        [b"so\x85good\r\n", b"1\r\n", b"clich\xe9\r\n", b"0\r\n"],
        [("so\x85good", "1", "train"), ("cliché", "0", "test")],
    ),
    "searchsnippets": (
        ["Å b health\n".encode(), b"c sports\n"],
        [("Å b", "health", "train"), ("c", "sports", "test")],
    ),
    "stackoverflow": ([b"a\tb\nc\n", b"1\n2\n"], [("a\tb", "1", ""), ("c", "2", "")]),
    "agnews": (
        [b'"2","Cup","A ""big"" win"\n', b"World\nSports\n", b'"He said ""no"""\t0\n'],
        [('He said "no"', "World", "train"), ('Cup A "big" win', "Sports", "test")],
    ),
    "trec": ([b"LOC:city Wh\xf0re ?\n", b"HUM:ind Who ?\n"], [("Whðre ?", "LOC", "train"), ("Who ?", "HUM", "test")]),
    "banking77": (
        [b'text,category\r\n"two\nlines",card\r\n', b"text,category\r\nfee,cash\r\n"],
        [("two\nlines", "card", "train"), ("fee", "cash", "test")],
    ),
}


def build_row_tuples(corpus_rows):
    return list(build_corpus_table(corpus_rows).drop(columns="id").itertuples(index=False, name=None))


@pytest.mark.parametrize("source", FORMATS)
def test_published_formats(source, tmp_path):
    contents, expected = FORMATS[source]
    files = [tmp_path / str(number) for number in range(len(contents))]
    assert len(files) == len(load_resource_yaml("resources/sources.yaml")[source])
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content)
    assert build_row_tuples(READERS[source](*files)) == expected
