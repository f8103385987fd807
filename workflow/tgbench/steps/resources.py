"""The steps that bring in external inputs: pinned files, encoders, the parser and word vectors."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from zipfile import ZipFile, is_zipfile

from tgbench.files import has_checksum
from tgbench.steps.base import Step, Workspace
from tgbench.steps.download import fetch_file


@dataclass(frozen=True, eq=False)
class Download(Step):
    """A file with equivalent copies at `urls`, which have `checksums`. The first checksum is its key."""

    kind, revision, rule = "download", 1, "download"

    urls: tuple[str, ...]
    checksums: tuple[str, ...]

    def get_key_fields(self) -> dict[str, Any]:
        return {}

    @cached_property
    def key(self) -> str:
        return self.checksums[0]

    @cached_property
    def path(self) -> Path:
        return Path("resources/downloads", self.label)

    def build(self, target: Path, workspace: Workspace) -> None:
        fetch_file(self.label, list(zip(self.urls, self.checksums, strict=True)), target, workspace.mirror)

    def is_intact(self, workspace: Workspace) -> bool:
        return any(has_checksum(workspace.get_path(self), checksum) for checksum in self.checksums)


@dataclass(frozen=True, eq=False)
class HubEncoder(Step):
    """A local copy of one commit of a hub model, so that training needs no network."""

    kind, revision, rule = "encoder", 1, "encoder"

    name: str
    commit: str

    def get_key_fields(self) -> dict[str, Any]:
        return {"name": self.name, "commit": self.commit}

    def build(self, target: Path, workspace: Workspace) -> None:
        from tgbench.features.hub import download_encoder

        download_encoder(self.name, self.commit, target)


@dataclass(frozen=True, eq=False)
class SpacyWheel(Step):
    """The model directory inside a wheel, which therefore need not be installed."""

    kind, revision, rule = "parser", 1, "parser"

    wheel: Step

    def get_key_fields(self) -> dict[str, Any]:
        return {"wheel": self.wheel}

    def build(self, target: Path, workspace: Workspace) -> None:
        with TemporaryDirectory(dir=target.parent) as extracted, ZipFile(workspace.get_path(self.wheel)) as wheel:
            wheel.extractall(extracted)
            shutil.move(next(Path(extracted).glob("*/*/config.cfg")).parent, target)


@dataclass(frozen=True, eq=False)
class Vectors(Step):
    """Word vectors from any source, as one matrix. `member` names a file within a zip archive."""

    kind, revision, rule = "vectors", 1, "vectors"

    source: Step
    source_format: Literal["text", "spacy", "encoder"]
    member: str | None = None

    def get_key_fields(self) -> dict[str, Any]:
        return {"source": self.source, "kind": self.source_format, "member": self.member}

    def build(self, target: Path, workspace: Workspace) -> None:
        from tgbench.features.vector_sources import derive_encoder_vectors, read_spacy_vectors, read_text_vectors

        source = workspace.get_path(self.source)
        if self.source_format == "text":
            read_text_vectors(source, self.member).save(target)
        else:
            (read_spacy_vectors if self.source_format == "spacy" else derive_encoder_vectors)(source).save(target)


def read_stop_words(path: Path) -> list[str]:
    """Read NLTK's archive, or a text file with a word on each line."""
    if is_zipfile(path):
        with ZipFile(path) as archive:
            return archive.read("stopwords/english").decode().split()
    return path.read_text(encoding="utf-8-sig").lower().split()
