"""From names to losses. No other file knows which class a name stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib import import_module
from typing import cast

import numpy as np

from collaboost._arrays import Values
from collaboost._checks import check_choice
from collaboost._losses.base import Loss, LossEntry
from collaboost._losses.binomial import BinomialLoss
from collaboost._losses.classification import LogLoss
from collaboost._losses.cox import CoxLoss
from collaboost._losses.links import IDENTITY, LOG, Link
from collaboost._losses.log_linked import LogLinked
from collaboost._losses.multinomial import MultinomialLoss
from collaboost._losses.quantiles import QuantilesLoss, checked_quantiles
from collaboost._losses.quantity import RegressionLoss, ResidualLoss
from collaboost._losses.regression import LOSS_NAMES
from collaboost._messages import quoted

# Models of version 1, and those built from parts, name no loss.
USUAL_LOSS = {"identity": "squared", "log": "poisson"}


def log_loss(classes: Values) -> LogLoss:
    return (BinomialLoss if len(classes) == 2 else MultinomialLoss)(classes)


def regression_class(name: object) -> type[RegressionLoss]:
    check_choice("loss", name, LOSS_NAMES)
    members = vars(import_module(f"collaboost._losses.regression.{name}")).values()
    kinds = (m for m in members if isinstance(m, type) and issubclass(m, RegressionLoss))
    return next(kind for kind in kinds if vars(kind).get("name") == name)


def regression_loss(
    name: object, link: str | None, options: Mapping[str, object]
) -> RegressionLoss:
    """`options` may hold more than this loss takes. `link` is None for its usual one."""
    kind = regression_class(name)
    links: dict[str | None, Link] = {each.name: each for each in kind.links}
    if link is not None and link not in links:
        raise ValueError(f"The {name} loss takes the {' or '.join(map(str, links))} link.")
    if name == "quantile" and np.ndim(given := cast(Sequence[float], options["quantile"])) > 0:
        shares = checked_quantiles(given)
        parts = tuple(regression_loss(name, link, {"quantile": share}) for share in shares)
        return QuantilesLoss(parts[0].link, shares, parts)
    parameters = {f.name: options[f.name] for f in fields(kind) if f.kw_only}
    if issubclass(kind, ResidualLoss) and link == LOG.name:
        return LogLinked(LOG, kind(IDENTITY, **parameters))
    return kind(links.get(link, kind.links[0]), **parameters)


def find_loss(link: str, classes: Values | None, entry: LossEntry | None) -> Loss:
    """The loss of a model with these fields."""
    if classes is not None:
        return log_loss(classes)
    if entry and entry["name"] == "cox":
        return CoxLoss.of(entry)
    if entry and any(each.name == link for each in regression_class(entry["name"]).links):
        return regression_loss(entry["name"], link, entry)
    if link not in USUAL_LOSS:
        raise ValueError(f"A model without classes cannot have the link {quoted(link)}.")
    return regression_loss(USUAL_LOSS[link], link, {})
