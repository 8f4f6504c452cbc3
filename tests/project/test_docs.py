"""Every example in the README, the docs and the specification runs, and prints what it shows."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

import weaves as wv

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "spec" / "specification.md"]


def blocks(page, languages):
    """Each fenced block's text, and the number of lines before it."""
    text = page.read_text("utf-8")
    for found in re.finditer(rf"(?ms)^```(?:{languages})\n(.*?)^```", text):
        yield found[1], text.count("\n", 0, found.start(1))


def commands():
    """`$ weaves ...` lines with the output under them, and bare ones from shell blocks."""
    for page in PAGES:
        for block, _ in blocks(page, "console"):
            for command, shown in re.findall(r"(?m)^\$ weaves (.*)\n((?:(?!\$ ).*\n)*)", block):
                yield pytest.param(command, shown, id=f"{page.name}: {command}")
        for block, _ in blocks(page, "sh|bash"):
            for command in re.findall(r"(?m)^weaves (.*)", block):
                yield pytest.param(command, "", id=f"{page.name}: {command}")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(blocks(page, "python"))], ids=lambda page: page.name
)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"wv": wv, "__name__": "example"}
    for block, before in blocks(page, "python"):
        try:
            exec(compile("\n" * before + block, str(page), "exec"), namespace)
        except wv.models.Unavailable as error:
            pytest.skip(str(error))


@pytest.mark.parametrize(("command", "shown"), list(commands()))
def test_commands_print_what_is_shown(cli, request, command, shown):
    if "distilgpt2" in command:
        request.getfixturevalue("distilgpt2")
    outcome = cli(*shlex.split(command, comments=True))
    assert (outcome.status == 2) == shown.startswith("error: "), outcome.err
    printed = outcome.err if outcome.status == 2 else outcome.out
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown.strip() or "...", printed, flags), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text("utf-8"))
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / link).exists(), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
