"""Files that released versions wrote. The README in each fixtures/format_N describes them."""

import shutil
from pathlib import Path


def get_fixture_path(name, format_version):
    return Path(__file__).parent / f"fixtures/format_{format_version}" / name


def extract_fixture(name, format_version, output_directory):
    shutil.unpack_archive(get_fixture_path(f"{name}.tar.xz", format_version), output_directory, filter="data")
    return output_directory / name
