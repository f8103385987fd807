"""Reading fastText's training format: one text a line, with `__label__NAME` tokens."""

import re
from itertools import islice, takewhile

from tgbench.corpus.cells import MAX_CELL_LENGTH, Rows
from tgbench.corpus.text_files import TextFile

LABEL_TOKEN = re.compile(r"(?<!\S)__label__(\S+)\s*")
# `__label__a,text` is a CSV row.
UNDELIMITED_LABEL_TOKEN = re.compile(r"(?<!\S)__label__[^\s,;|]+(?!\S)")
SAMPLE_LINE_COUNT = 50


def is_fasttext(file: TextFile) -> bool:
    """Return whether the first lines of `file` have label tokens, and no TSV header precedes them."""
    sample = takewhile(lambda line: len(line) <= 2 * MAX_CELL_LENGTH, islice(file.read_lines(), SAMPLE_LINE_COUNT))
    lines = list(filter(str.strip, sample))
    if lines and UNDELIMITED_LABEL_TOKEN.search(lines[0]):
        return True
    return any(map(UNDELIMITED_LABEL_TOKEN.match, lines)) and "\t" not in lines[0]


def read_fasttext_rows(file: TextFile) -> Rows:
    """Yield the header `label, text`, then a row for each line of `file`. Several labels become a list."""
    yield ["label", "text"]
    for line in file.read_lines():
        labels = LABEL_TOKEN.findall(line)
        yield [labels if labels[1:] else "".join(labels), LABEL_TOKEN.sub("", line).strip()] if line.strip() else []
