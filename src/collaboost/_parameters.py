"""Classes whose annotated attributes are their keyword parameters.

They are no dataclasses, since Dask takes one of those to be nothing but its fields. It would
confuse two fitted estimators with the same options, and could drop their models.
"""

import inspect
from dataclasses import make_dataclass
from typing import TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(cls: Class) -> Class:
    """Its `__init__` stores them, with those of its bases, as scikit-learn asks."""
    cls._own_parameters = inspect.get_annotations(cls)  # type: ignore[attr-defined]
    fields = [(name, kind, getattr(cls, name)) for name, kind in parameters_of(cls).items()]
    cls.__init__ = make_dataclass(cls.__name__, fields, kw_only=True).__init__  # type: ignore[misc]
    return cls


def parameters_of(cls: type) -> dict[str, object]:
    """Their types, by name. Any that a user's subclass adds are not among them."""
    by_base = (vars(base).get("_own_parameters", {}) for base in reversed(cls.__mro__))
    return {name: kind for own in by_base for name, kind in own.items()}
