"""The examples in the manual, the docstrings and scripts/ run, and generated pages are current."""

import doctest
import re
import runpy
import tomllib
from importlib import import_module

import pytest
from pages import PAGES, ROOT, examples_in, run_examples

from planners.app.lesson.pages import as_markdown

MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in ("gridworld_env", "planners")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, run):
    run_examples([example for example in examples_in(page) if not example.needs], run)
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_doctests(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    # With no globals, an example must import what it uses, so a reader can copy it as it is.
    result = doctest.testmod(import_module(module), globs={}, optionflags=flags, verbose=False)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("solve_and_play", "On average the return is 0.123"),
        ("by_hand", "proven answer: 0.000000"),
        ("plan_or_policy", "ends in the pit 12.3%"),
    ],
)
def test_scripts(script, printed, capsys):
    runpy.run_path(str(ROOT / "scripts" / f"{script}.py"))
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize("package", ["gridworld_env", "planners", "planners.app"])
def test_the_reference_has_every_public_name(package):
    pages = [page.read_text("utf-8") for page in (ROOT / "docs" / "reference").glob("*.rst")]
    own = "".join(page for page in pages if f"currentmodule:: {package}\n" in page)
    assert sorted(re.findall(r"auto\w+:: (\w+)", own)) == sorted(import_module(package).__all__)


@pytest.mark.parametrize("package", ["gridworld_env", "planners"])
def test_the_version_is_the_projects_and_heads_the_changelog(package):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert import_module(package).__version__ == version
    assert re.search("## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))[1] == version


def test_the_lessons_page_is_current():
    assert (ROOT / "docs" / "lesson.md").read_text("utf-8") == as_markdown()[0]
