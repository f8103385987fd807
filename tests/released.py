"""Files that a released version wrote. fixtures/format_1/README.md describes them."""

import shutil
from pathlib import Path

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures/format_1"


def extract_fixture(name, output_directory):
    shutil.unpack_archive(FIXTURE_DIRECTORY / f"{name}.tar.xz", output_directory, filter="data")
    return output_directory / name
