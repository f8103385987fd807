"""Stored resolutions of a config's names, such as a hub encoder's commit."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tgbench.files import hash_json, write_text

# Beside the runs, so that it is copied with them. No dataset's name starts with an underscore.
PIN_DIRECTORY = Path("results/runs/_pins")


@dataclass(frozen=True)
class PinStore:
    """One JSON file for each pinned name.

    Attributes:
        directory: Where the files are. None stores and finds nothing.
        read_only: Whether this is a dry run, which must change no file.
    """

    directory: Path | None = None
    read_only: bool = False

    def load(self, category: str, name: str) -> dict[str, Any] | None:
        """Return the pin of `name` in `category`, or None if there is none."""
        path = self._get_path(category, name)
        return json.loads(path.read_bytes()) if path and path.exists() else None

    def save(self, category: str, name: str, pin: dict[str, Any]) -> None:
        """Store `pin` for `name` in `category`, unless this store is read-only."""
        path = self._get_path(category, name)
        if path and not self.read_only and self.load(category, name) != pin:
            write_text(path, json.dumps(pin))

    def _get_path(self, category: str, name: str) -> Path | None:
        file_name = f"{quote(Path(name).name, safe='')[:100]}-{hash_json(name)}.json"
        return self.directory / category / file_name if self.directory else None


NO_PINS = PinStore()
