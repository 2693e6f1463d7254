"""MkDocs hooks that add the generated reference pages and the Markdown files outside docs/ to the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import seqclust

ROOT = Path(__file__).parents[1]
EXTERNAL_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "data/README.md": "data.md",
}
COMMAND_REFERENCE = """\
::: mkdocs-click
    :module: seqclust.cli.main
    :command: cli
    :prog_name: seqclust
    :list_subcommands: true
"""


def format_api_reference() -> str:
    """Return a page with one mkdocstrings directive for each public name."""
    members = [getattr(seqclust, name) for name in sorted(seqclust.__all__, key=str.lower)]
    return "# API reference\n\n" + "".join(f"::: {member.__module__}.{member.__name__}\n\n" for member in members)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {name: (ROOT / path).read_text("utf-8") for path, name in EXTERNAL_PAGES.items()}
    pages |= {"reference/api.md": format_api_reference(), "reference/commands.md": COMMAND_REFERENCE}
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Convert links that are relative to the repository into links within the site."""
    for path, name in EXTERNAL_PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{re.escape(path)}", f"]({name}", markdown)
    return re.sub(r'(\]\(|src=")docs/', r"\1", markdown)
