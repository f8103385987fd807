"""Fetching a file from a mirror directory, the user's cache or the network, in that order."""

import logging
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from tgbench.errors import InputError
from tgbench.features.hub import access_hub
from tgbench.files import get_cache_directory, has_checksum, hash_json, write_atomically

HUB_FILE_URL = re.compile(r"https://huggingface\.co/(?P<name>[^/]+/[^/]+)/resolve/(?P<commit>\w+)/(?P<path>.+)")
RETRY_COUNT = 2
TIMEOUT_SECONDS = 60
log = logging.getLogger(__name__)


def fetch_file(name: str, sources: Sequence[tuple[str, str]], target: Path, mirror_directory: Path | None) -> None:
    """Write a pinned file to `target` atomically. It is downloaded once for all of a user's workflows.

    Args:
        name: The file's path relative to `mirror_directory`.
        sources: The (url, checksum) pairs of equivalent files. A checksum is `algorithm:hex`.
        target: The output path.
        mirror_directory: A directory that is searched first. Its file may have any of the checksums.

    Raises:
        InputError: The mirror's file has the wrong checksum, or every source failed.
    """
    if mirror_directory and (path := mirror_directory / name).is_file():
        checksums = [checksum for _, checksum in sources]
        if not any(has_checksum(path, checksum) for checksum in checksums):
            raise InputError(
                f"{path} has the wrong checksum: expected {' or '.join(checksums)}. "
                f"Replace it with the file at {sources[0][0]}, or change the `mirror` option (TGBENCH_MIRROR)."
            )
    else:
        path = _download_to_cache(name, sources)
    with write_atomically(target) as temporary_path:
        shutil.copyfile(path, temporary_path)


def fetch_url(url: str, target: Path) -> None:
    """Write the content of `url` to `target` atomically, and to no cache. Raises `InputError` if that fails."""
    with write_atomically(target) as temporary_path:
        try:
            _download_with_pooch(url, None, temporary_path)
        except (OSError, ValueError) as error:
            raise InputError(f"Could not download {target.name} from {url}: {error}.") from None


def _download_to_cache(name: str, sources: Sequence[tuple[str, str]]) -> Path:
    """Return the path of a verified copy of one of `sources`, which is downloaded unless a cache has one."""
    for _, checksum in sources:
        if (path := _get_cache_path(checksum)).is_file() and has_checksum(path, checksum):
            return path
    failures = []
    # The hub comes first, because only its client resumes after a dropped connection.
    for url, checksum in sorted(sources, key=lambda source: not HUB_FILE_URL.fullmatch(source[0])):
        try:
            if match := HUB_FILE_URL.fullmatch(url):
                return _download_from_hub(match["name"], match["commit"], match["path"], checksum)
            return _download_with_pooch(url, checksum, _get_cache_path(checksum))
        except (InputError, OSError, ValueError) as error:
            failures.append(f"from {url}: {str(error.__cause__ or error).rstrip('.')}")
            if len(failures) < len(sources):
                log.warning("Could not download %s %s. Trying the next URL.", Path(name).name, failures[-1])
    raise InputError(
        f"Could not download {Path(name).name} {'; or '.join(failures)}. "
        f"To work offline, save it as {name} in the directory that `mirror` (or TGBENCH_MIRROR) names."
    )


def _get_cache_path(checksum: str) -> Path:
    return get_cache_directory() / "downloads" / hash_json(checksum)


def _download_from_hub(repository: str, commit: str, file_name: str, checksum: str) -> Path:
    from huggingface_hub import hf_hub_download

    with access_hub(repository):
        path = Path(hf_hub_download(repository, file_name, revision=commit))
    if not has_checksum(path, checksum):
        raise ValueError(f"{path.resolve()} has the wrong checksum: expected {checksum}. Delete it")
    return path


def _download_with_pooch(url: str, checksum: str | None, path: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    cache = pooch.Pooch(path.parent, "", {path.name: checksum}, {path.name: url}, retry_if_failed=RETRY_COUNT)
    return Path(cache.fetch(path.name, downloader=pooch.HTTPDownloader(chunk_size=2**16, timeout=TIMEOUT_SECONDS)))
