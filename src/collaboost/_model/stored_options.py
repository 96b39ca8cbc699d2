"""The options of training that still bind a model."""

import ast
import re
from collections.abc import Mapping

from collaboost._features.exposure import column_index
from collaboost._model.core import ModelCore


def stored_option(model: ModelCore, name: str) -> object:
    """A model stores a dict as its text, in which NumPy's numbers name their types."""
    text = model.info.get("options", {}).get(name)
    if not isinstance(text, str) or text.isalpha():
        return text
    try:
        return ast.literal_eval(re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text))
    except (ValueError, SyntaxError):
        raise ValueError(f"The model was trained with a {name} that is no plain dict.") from None


def directions_of(model: ModelCore) -> dict[str, int]:
    """Of the monotone columns. An older file has them only among its options."""
    if "monotone" in model.info or not isinstance(old := stored_option(model, "monotone"), Mapping):
        return model.info.get("monotone", {})
    names = [feature.name for feature in model.features]
    return {names[column_index("monotone", c, names)]: int(s) for c, s in old.items() if s}
