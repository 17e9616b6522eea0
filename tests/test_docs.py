"""The manual's examples run, its links lead somewhere, and it names what exists."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import typer

import surefoot as sf
from surefoot.cli.app import app, run
from surefoot.cli.output import BAD_INPUT

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMANDS = typer.main.get_command(app).commands


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *kinds):
    found = BLOCK.findall(text_of(page))
    return [body for kind, title, body in found if kind in kinds and not title]


def commands(page, *kinds):
    lines = "".join(blocks(page, *kinds)).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("surefoot ")]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each([page for page in PAGES if blocks(page, "python")])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for _, title, body in BLOCK.findall(text_of(page)):
        if title:
            Path(title).write_text(body, encoding="utf-8")
            monkeypatch.delitem(sys.modules, title.removesuffix(".py"), raising=False)
    Path("page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    assert "sf" in runpy.run_path("page.py")
    if page.name.startswith("tutorial"):
        for command in commands(page, "sh"):
            assert run(command) != BAD_INPUT, command


@each([page for page in PAGES if commands(page, "sh", "text", "")])
def test_commands_use_options_that_exist(page):
    for name, *words in commands(page, "sh", "text", ""):
        known = {x for own in COMMANDS[name].params for x in (*own.opts, *own.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, name


@each(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_site_lists_every_page():
    listed = re.findall(r"[\w-]+\.md$", text_of(ROOT / "mkdocs.yml"), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in MANUAL)


def test_every_public_name_and_command_is_documented():
    names = re.findall(r"^::: surefoot\.(\w+)$", text_of(ROOT / "docs/reference.md"), re.MULTILINE)
    assert sorted(names) == sorted(sf.__all__)
    rows = re.findall(r"^\| `(\w+)", text_of(ROOT / "docs/command-line.md"), re.MULTILINE)
    assert COMMANDS.keys() <= set(rows)
