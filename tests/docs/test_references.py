"""What the manual points to is there."""

import ast
import configparser
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def text(path):
    return (ROOT / path).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^```.*?^```", "", text(page), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [((page.parent / file if file else page).resolve(), anchor) for file, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {file.name for file, _ in links(ROOT / "README.md")}
    assert {page.name for page in PAGES} - linked == {"README.md"}


def test_the_readmes_test_command_is_the_one_that_ci_runs():
    (command,) = re.findall(r"^.* pytest.*$", text("README.md"), re.M)
    assert f"\n{command} || exit\n" in text(".ci/run")


def test_the_architecture_lists_the_enforced_layers():
    contracts = configparser.ConfigParser()
    contracts.read_string(text(".importlinter"))
    enforced = contracts["importlinter:contract:layers"]["layers"].strip().splitlines()
    listed = re.findall(r"^\| (`.*?`) \|", text("docs/architecture.md"), re.M)
    assert [re.findall(r"\w+", layer) for layer in listed] == [
        re.findall(r"\w+", layer) for layer in enforced
    ]


def test_the_architecture_names_only_code_that_exists():
    names = re.findall(r"`([a-z]+(?:\.\w+)+)`", text("docs/architecture.md"))
    assert names and all(resolve_name(f"softsense.{name}") for name in names)


def test_troubleshooting_quotes_only_messages_that_the_program_has():
    trees = [ast.parse(text(path)) for path in ROOT.glob("src/softsense/**/*.py")]
    constants = [node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    source = "\n".join(map(str, constants))
    quotes = re.findall(r'^\| "(.*?)" \|', text("docs/troubleshooting.md"), re.M)
    parts = [part for quote in quotes for part in quote.split(" ... ")]
    assert parts and not [part for part in parts if part not in source]
