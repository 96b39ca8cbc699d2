"""Writes the results into the README and the docs, between `<!-- name -->` marks.

A mark names a function in the `figures.py` of some question.
"""

import re
from importlib import import_module

from benchmarks.common.results import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
FIGURES = {
    name: value
    for path in ROOT.glob("benchmarks/*/figures.py")
    for name, value in vars(import_module(f"benchmarks.{path.parent.name}.figures")).items()
}


def refreshed(text):
    def fill(match):
        return f"<!-- {match[1]} -->\n{FIGURES[match[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", fill, text, flags=re.DOTALL)


def main():
    for page in PAGES:
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
