"""The manual: its generated pages are current, and its links resolve, also in a directory made by `tgbench init`."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from scripts.generate_reference import generate_pages
from scripts.settings_page import generate_settings_page
from tests.project import Project
from tgbench.commands.init import create_working_directory
from tgbench.files import get_resource_path
from tgbench.models.common import registry

PARSER = MarkdownIt("commonmark").enable("table")
PAGE_PATTERNS = (
    "*.md",
    *(f"{name}/**/*.md" for name in ("config", "docs", "resources/demo", "results/recorded", "tests")),
)


@cache
def list_anchors(page):
    """Return the anchors that GitHub gives the headings of `page`."""
    tokens, counts = PARSER.parse(page.read_text(encoding="utf-8")), Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[index + 1].children)
            counts[re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")] += 1
    return {f"{anchor}-{index}" if index else anchor for anchor, count in counts.items() for index in range(count)}


def list_broken_links(pages):
    """Return each relative link in `pages` whose file or heading does not exist."""
    broken_links = []
    for page in pages:
        tokens = [child for token in PARSER.parse(page.read_text(encoding="utf-8")) for child in token.children or []]
        for link in filter(None, (token.attrGet("href") or token.attrGet("src") for token in tokens)):
            parts = urlsplit(link)
            target = page.parent / unquote(parts.path) if parts.path else page
            if not parts.scheme and (
                not target.exists()
                or (parts.fragment and unquote(parts.fragment) not in list_anchors(target.resolve()))
            ):
                broken_links.append(f"{page}: {link}")
    return broken_links


def test_the_reference_pages_are_current():
    stale_names = [path.name for path, text in generate_pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale_names, "Run `make docs`."


def test_the_settings_page_has_every_setting_and_describes_a_shared_one_once():
    page = generate_settings_page()
    sections = dict(section.split("\n", 1) for section in page.split("\n## ")[1:])
    for name in registry.BUILT_IN_MODELS:
        for field in registry.get_card(name).settings.model_fields:
            assert len(re.findall(rf"^\| `{field}` |`{field}: ", sections[name], re.MULTILINE)) == 1, (name, field)
    assert "| `layers` | integer ≥ 0 | `1` | L, the steps of propagation." in sections["esgnn"]
    assert "`learning_rate: 0.002`" in sections["esgnn"]
    assert "`layers: 1`" in sections["sgnn"]
    assert page.count("| `class_weight` |") == 1


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n[1](#a-b-c) [2](page.md#d) ![3](e.png) [4](https://example.org) `[5](f.md)`\n")
    assert list_broken_links([page]) == [f"{page}: page.md#d", f"{page}: e.png"]


def test_every_relative_link_in_the_repository_resolves():
    pages = [page for pattern in PAGE_PATTERNS for page in get_resource_path().glob(pattern)]
    assert get_resource_path("docs/models.md") in pages
    assert not list_broken_links(pages)


@pytest.mark.parametrize("installation", ["checkout", "wheel"])
def test_every_relative_link_in_a_new_working_directory_resolves(installation, tmp_path, request):
    directory = tmp_path / "my project"
    if installation == "wheel":
        Project(directory, request.getfixturevalue("site")).create()
    else:
        create_working_directory(directory)
    assert not list_broken_links(directory.rglob("*.md"))
    assert "](../manual/settings.md)" in (directory / "config/README.md").read_text()
    assert "](../config/README.md#tuning)" in (directory / "manual/settings.md").read_text()
    assert re.search(r"!\[.*\]\(.*recorded/\w+\.png\)", (directory / "manual/results.md").read_text())
    assert "self.conv(batch.x, batch.edge_index)" in (directory / "manual/guides/add-a-model.md").read_text()
