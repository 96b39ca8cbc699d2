"""How a model came to be, in words: its training and its edits."""

from collaboost._messages import printable
from collaboost._model.core import ModelCore

# How the records of some edits start. These make another model, and are no cause for doubt.
REBASED, MULTIPLIED, REFITTED = "Rebased on ", "Multiplied ", "Refitted every value "


def has_edit(model: ModelCore, start: str) -> bool:
    return any(edit.startswith(start) for edit in model.info.get("edits", ()))


def changes_after_training(model: ModelCore) -> list[str]:
    edits = model.info.get("edits", ())
    return [edit for edit in edits if not edit.startswith((REBASED, MULTIPLIED, REFITTED))]


def edit_notes(model: ModelCore) -> list[str]:
    return [f"Edit: {printable(edit)}" for edit in model.info.get("edits", ())]


def is_of_the_paper(model: ModelCore) -> bool:
    return "n_rounds" in model.info.get("options", {})


def across_sites(model: ModelCore) -> str:
    """Empty for other models. An edit clears the list of sites, but not the round trips."""
    if "sites" not in model.diagnostics:
        return "across sites" * ("round_trips" in model.info)
    n_sites = len(model.diagnostics["sites"]["sites"])
    return f"across {n_sites:,} sites" if n_sites > 1 else "from the sums of one site"


def training_phrase(model: ModelCore) -> str:
    """Empty if the model does not know its rows."""
    if not (rows := model.info.get("rows")):
        return ""
    if has_edit(model, REFITTED):
        return f"refitted on {rows:,} rows"
    return ", ".join(filter(None, [f"trained on {rows:,} rows", across_sites(model)]))
