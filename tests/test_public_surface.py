"""The public names are kept for good, and imports go one way."""

import ast
import importlib
import inspect
import re
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import typer
from support import ROOT

from collaboost._cli.main import app

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
PUBLIC = "collaboost", "collaboost.io", "collaboost.report", "collaboost.study", "collaboost.dask"
PUBLIC += ("collaboost.sites",)
LAYERS = (
    "_compute io _features _losses _metrics _solver _model _boosting _datasets _paper _training "
    "_estimators dask sites report study _cli"
)


def bare_signature(function):
    signature = inspect.signature(function)
    parameters = [
        p.replace(
            annotation=p.empty,
            default=getattr(p.default, "__name__", p.default)
            if p.default is not p.empty
            else p.empty,
        )
        for p in signature.parameters.values()
    ]
    return str(inspect.Signature(parameters))


def surface():
    for module in map(importlib.import_module, PUBLIC):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path + ("" if name.endswith("Warning") else bare_signature(thing))
            for key, member in inspect.getmembers_static(thing) if inspect.isclass(thing) else ():
                code = member.fget if isinstance(member, property) else member
                if key[0] != "_" and getattr(code, "__module__", "").startswith("collaboost"):
                    yield f"{path}.{key}" + (bare_signature(code) if code is member else "")
    commands = typer.main.get_command(app).commands
    nested = {f"sites {name}": each for name, each in commands["sites"].commands.items()}
    for name, command in (commands | nested).items():
        yield from (
            f"collaboost {name} {flag}" for option in command.params for flag in option.opts
        )


def test_the_public_surface_is_as_recorded():
    """After a deliberate addition, run this file as a script. A line may never just go."""
    assert list(surface()) == SNAPSHOT.read_text().splitlines()


def module_name(path):
    return ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")


@cache
def imports():
    """By module, those of ours that it imports anywhere: in functions, and for types too."""
    paths = {module_name(path): path for path in (ROOT / "src").rglob("*.py")}
    found = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module in paths:
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {each if each in paths else node.module for each in inner}
    return found


def test_a_folder_imports_only_from_those_before_it():
    rank = {layer: index for index, layer in enumerate(LAYERS.split())}
    for name, sources in imports().items():
        for source in sources if name not in ("collaboost", "collaboost.__main__") else ():
            own, other = (rank.get([*each.split("."), ""][1], -1) for each in (name, source))
            assert other <= own, (name, source)


def test_no_files_import_each_other_in_a_circle():
    found = imports()
    assert "collaboost._model.export.sql.query" in found["collaboost._model.model"]
    TopologicalSorter(found).prepare()  # Raises a CycleError that names them.


def private_attributes():
    """By folder, those that its classes define, and those that it uses on other objects."""
    defined, used = defaultdict(set), defaultdict(set)
    for path in (package := ROOT / "src" / "collaboost").rglob("*.py"):
        folder = path.relative_to(package).parts[0]
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                members = (getattr(each, "target", each) for each in node.body)
                defined[folder] |= {getattr(m, "name", getattr(m, "id", "")) for m in members}
            elif isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr):
                if ast.unparse(node.value) not in ("self", "cls", "super()"):
                    used[folder].add(node.attr)
                elif isinstance(node.ctx, ast.Store):
                    defined[folder].add(node.attr)
    return defined, used


def test_no_folder_uses_the_private_attributes_of_another():
    defined, used = private_attributes()
    assert "_loss" in defined["_model"] & used["_model"]
    ours = set().union(*defined.values()) - {"_make"}  # That is also public, in a NamedTuple.
    foreign = {(folder, name) for folder in used for name in used[folder] & ours - defined[folder]}
    assert foreign == set()


def test_the_dask_package_knows_no_learner():
    learners = "_paper.wclb", "_paper.sclb", "_paper.fit", "_boosting.booster", "_training.stages"
    for name, sources in imports().items():
        if name.startswith("collaboost.dask"):
            assert not [s for s in sources if s.removeprefix("collaboost.").startswith(learners)]


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n")
