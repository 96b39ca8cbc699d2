"""The public names are kept for good, and imports go one way."""

import ast
import importlib
import inspect
from pathlib import Path

import typer
from support import ROOT

from collaboost._cli.main import app

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
PUBLIC = "collaboost", "collaboost.io", "collaboost.report", "collaboost.study", "collaboost.dask"
LAYERS = (
    "_compute io _features _losses _model _engine _collaboration _training _estimators "
    "dask report study _cli"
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
    for name, command in typer.main.get_command(app).commands.items():
        yield from (
            f"collaboost {name} {flag}" for option in command.params for flag in option.opts
        )


def test_the_public_surface_is_as_recorded():
    """After a deliberate addition, run this file as a script. A line may never just go."""
    assert list(surface()) == SNAPSHOT.read_text().splitlines()


def test_a_folder_imports_only_from_those_before_it():
    order = LAYERS.split()
    for rank, layer in enumerate(order):
        for path in (ROOT / "src" / "collaboost" / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("collaboost"):
                    source = [*node.module.split("."), node.names[0].name][1]
                    assert source not in order[rank + 1 :], (path, node.module)


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n")
