"""The examples in docstrings and in the manual run as shown, and the reference pages leave nothing out.

In a ``sh`` block, each line that calls seqclust must succeed. In a ``console`` block, each command must also print
what is shown. A page's blocks run in order, in a folder that starts with the files of `sample_files`.
"""

import doctest
import importlib
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import pytest

import seqclust as sc
from seqclust.cli.main import cli
from tests.helpers import write_fasta

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("seqclust/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


def iter_shell_steps(page):
    """Each command, with what it prints where that is shown. One that needs another machine cannot be run here."""
    for kind, block in re.findall(r"```(sh|bash|shell|console)\n(.*?)```", page.replace("\\\n", ""), re.DOTALL):
        if kind == "console":
            steps = [step.split("\n", 1) for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]
        else:
            steps = [(line, None) for line in block.splitlines() if line.startswith("seqclust ")]
        yield from (step for step in steps if "://" not in step[0])


@pytest.fixture(scope="module")
def sample_files(tmp_path_factory):
    """Small files under the names that the manual gives to its readers' own."""
    directory = tmp_path_factory.mktemp("samples")
    shutil.copy(sc.example_path("proteins"), directory / "proteins.fasta")
    shutil.copy(sc.example_path("iris"), directory / "iris.csv")
    proteins, orchids = (sc.read_sequences(sc.example_path(name)) for name in ("proteins", "orchids"))
    write_fasta(directory / "queries.fasta", {proteins.ids[index]: proteins.sequence(index) for index in (0, 50)})
    genes = {f"AB{120 + index}": orchids.sequence(index)[:300] for index in range(12)}
    write_fasta(directory / "genes.fasta", genes)
    (directory / "taxonomy.tsv").write_text(
        "".join(f"{name}\tf:F;g:G{index // 6}\n" for index, name in enumerate(genes))
    )
    for sample in ("gut", "soil"):
        reads = (f"@{sample}_{name}\n{gene}\n+\n{'I' * len(gene)}\n" for name, gene in genes.items())
        (directory / f"{sample}.fastq").write_text("".join(reads))
    return directory


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if re.search(">>> |```python", page)])
def test_python_examples(name, sample_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sample_files, tmp_path, dirs_exist_ok=True))
    assert "```python" not in PAGES[name], "write it as a pycon block, so that it is run"
    examples = doctest.DocTestParser().get_doctest(PAGES[name], {}, name, name, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(iter_shell_steps(page))])
def test_shell_examples(name, sample_files, seqclust, tmp_path):
    shutil.copytree(sample_files, tmp_path, dirs_exist_ok=True)
    for command, expected in iter_shell_steps(PAGES[name]):
        actual = ""
        for arguments in (shlex.split(part, comments=True) for part in command.split(" | ")):
            if arguments[0] == "seqclust":
                actual = seqclust(*arguments[1:], stdin=actual).stdout
            else:
                actual = subprocess.run(arguments, input=actual, capture_output=True, text=True, check=True).stdout
        if expected is not None:
            assert doctest.OutputChecker().check_output(expected, actual, doctest.ELLIPSIS), f"{command}\n{actual}"
        assert all(Path(path).exists() for path in re.findall(r"(?:--plot| -o) (\S+)", command))


def extract_code_tokens(page):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", page))))


def test_commands_page_lists_every_command_and_option():
    options = [
        parameter
        for command in cli.commands.values()
        for parameter in command.params
        if isinstance(parameter, click.Option)
    ]
    names = {
        *cli.commands,
        *(name for parameter in options for name in (parameter.opts[-1], *parameter.secondary_opts)),
    }
    assert sorted(names - extract_code_tokens(PAGES["commands.md"])) == []


def test_python_page_lists_every_public_name():
    assert sorted(set(sc.__all__) - extract_code_tokens(PAGES["python.md"])) == []


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    directory = ROOT if name == "README.md" else ROOT / "docs"
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", PAGES[name]):
        target = directory / (path or name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], path
