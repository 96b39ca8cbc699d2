"""The docs' examples run, their figures are the committed results, and they name every option."""

import doctest
import importlib
import re
import shlex
import subprocess
from itertools import groupby

import numpy as np
import pytest
import typer
from matplotlib import pyplot
from support import ROOT, real_path, run

from collaboost._cli.main import app
from collaboost._model.validation import evaluation

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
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


def test_the_command_reference_has_each_commands_flags_and_no_others():
    _, *sections = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8").split("\n## ")
    named = {each.split("\n")[0]: set(re.findall(r"--\w[\w-]*", each)) for each in sections}
    shared, commands = named.pop("Shared options"), typer.main.get_command(app).commands
    assert named.keys() == commands.keys()
    for name, command in commands.items():
        parts = getattr(command, "commands", {name: command}).values()
        params = [each for part in parts for each in part.params]
        options = [flag for each in params for flag in (*each.opts, *each.secondary_opts)]
        flags = {flag for flag in options if flag.startswith("--")}
        assert flags - shared == named[name] - shared and named[name] <= flags, name


def test_the_python_reference_has_every_name_and_every_estimators_options():
    words = set(
        re.findall(
            r"\w+",
            " ".join(
                re.findall(
                    "`[^`]+`",
                    (ROOT / "docs" / "api.md").read_text(encoding="utf-8").replace("```", ""),
                )
            ),
        )
    )
    for line in (ROOT / "tests" / "public_surface.txt").read_text().splitlines():
        path, _, signature = line.partition("(")
        if path.startswith("collaboost."):
            takes_options = path.endswith(("Classifier", "Regressor", "Survival", ".fit"))
            options = (
                re.findall(r"(\w+)=", signature) if takes_options and "dask" not in path else []
            )
            assert {path.rsplit(".")[-1], *options} - words == set(), path
