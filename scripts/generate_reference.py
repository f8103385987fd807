"""`make docs`: regenerate the reference pages from the code."""

from pathlib import Path

from scripts.api_page import generate_api_page
from scripts.settings_page import generate_settings_page

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
HEADER = "<!-- Generated from the code by `make docs`. Edit the docstrings, not this file. -->\n\n"


def generate_pages() -> dict[Path, str]:
    """Return the current text of each generated page, by its path."""
    pages = {"settings.md": generate_settings_page(), "api.md": generate_api_page()}
    return {DOCS_DIRECTORY / name: HEADER + text for name, text in pages.items()}


if __name__ == "__main__":
    for path, text in generate_pages().items():
        path.write_text(text, encoding="utf-8")
