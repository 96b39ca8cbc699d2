"""The docs' examples run, their figures are the committed results, and what they name exists."""

import doctest
import importlib
import inspect
import pkgutil
import re
import shlex
import subprocess
from itertools import groupby

import numpy as np
import pytest
import typer
from matplotlib import pyplot
from support import ROOT, real_path, run

import collaboost
from collaboost._cli.main import app
from collaboost._model.validation import evaluation

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:python|bash)")], ids=lambda p: p.name
)
@pytest.mark.filterwarnings("ignore")
def test_examples_run(page, tmp_path, monkeypatch):
    """Blocks marked `bash` and `python` run, in that order. Those marked `sh` only show.

    Our own commands run in this process, which saves starting one for each, and resample less.
    """
    monkeypatch.setattr(evaluation, "BOOTSTRAPS", (40, 40))
    monkeypatch.chdir(tmp_path)
    script = "".join(blocks(page, "bash")).replace("\\\n", "")
    if "$COLLABOOST_DATA" in script:
        monkeypatch.setenv("COLLABOOST_DATA", str(real_path("gbsg").parents[1].resolve()))
    for is_ours, lines in groupby(script.splitlines(), lambda line: line.startswith("collaboost ")):
        if not is_ours:
            subprocess.run(["bash", "-euo", "pipefail", "-c", "\n".join(lines)], check=True)
        for line in lines if is_ours else ():
            run(*shlex.split(line, comments=True)[1:])
    exec("\n".join(blocks(page, "python")), {})
    pyplot.close("all")


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    pyplot.close("all")
    assert failed == 0 and (attempted > 0 or name.endswith("_reproduce"))


def test_the_readme_prints_the_model_that_it_shows(capsys):
    np.random.seed(0)  # The example passes no option.
    exec(blocks(PAGES[0], "python")[0], {})
    assert capsys.readouterr().out == blocks(PAGES[0], "text")[0]


def test_figures_are_the_committed_results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    publish = importlib.import_module("benchmarks.publish")
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        assert publish.refreshed(text) == text, "run python -m benchmarks publish"


def test_links_lead_somewhere():
    for page in PAGES:
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
        for name, anchor in links:
            target = page.parent / (name or page.name)
            assert target.exists(), (page.name, name)
            text = target.read_text(encoding="utf-8") if anchor else ""
            titles = (
                re.sub(r"[^\w -]", "", t) for t in re.findall(r"^#+ (.*)", text, re.MULTILINE)
            )
            assert not anchor or anchor in [t.lower().replace(" ", "-") for t in titles], anchor


def test_the_source_names_only_pages_that_exist():
    for folder in "src", "benchmarks", "tests":
        for path in (ROOT / folder).rglob("*.py"):
            for page in re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8")):
                assert (ROOT / page).exists(), path


def test_the_manual_names_only_source_files_that_exist():
    files = [path.as_posix() for top in ("src", "tests") for path in (ROOT / top).rglob("*.py")]
    for name in set(re.findall(r"[` ]([\w/]+\.py)`", MANUAL)) - {"expectile.py"}:
        assert any(path.endswith(f"/{name}") for path in files), name


def test_the_manual_shows_every_command_and_only_flags_that_the_help_describes():
    commands = typer.main.get_command(app).commands
    commands |= commands.pop("sites").commands
    params = [each for command in commands.values() for each in command.params]
    assert [each.name for each in params if not each.help] == []
    assert commands.keys() <= set(re.findall(r"collaboost (?:sites )?([a-z-]+)", MANUAL))
    flags = {flag for each in params for flag in (*each.opts, *each.secondary_opts)}
    of_other_tools = {"--help", "--resolution", "--extra", "--isolation"}
    assert set(re.findall(r"--[a-z][\w-]*", MANUAL)) - flags <= of_other_tools


def test_help_describes_every_public_name_and_every_estimators_options():
    for line in (ROOT / "tests" / "public_surface.txt").read_text().splitlines():
        if line.startswith("collaboost."):
            assert inspect.getdoc(pkgutil.resolve_name(line.partition("(")[0])), line
    estimators = [getattr(collaboost, name) for name in collaboost.__all__]
    for estimator in (each for each in estimators if hasattr(each, "fit")):
        text = estimator.__doc__
        while shared := re.findall(r"attributes of `(\w+)`", text):
            text = text.replace(f"`{shared[0]}`", "") + getattr(collaboost, shared[0]).__doc__
        described = re.findall(r"\w+", " ".join(re.findall(r"([\w, ]+) : ", text)))
        assert set(estimator().get_params()) <= set(described), estimator
