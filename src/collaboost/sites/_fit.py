"""`collaboost.sites.fit`: the stages of a fit across sites."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from sklearn.base import clone

from collaboost._arrays import Floats
from collaboost._checks import check_flag
from collaboost._compute.threads import one_blas_thread
from collaboost._datasets.dataset import DataSpec
from collaboost._estimators import base
from collaboost._estimators.default_base import DefaultEstimator, fit_across_sites
from collaboost._estimators.survival import CollaboostSurvival
from collaboost._features.declared import as_counted, special_codes
from collaboost._features.rare_levels import least_observations
from collaboost._losses.regression.poisson import PoissonLoss
from collaboost._messages import listed, quoted
from collaboost._model.model import AdditiveModel
from collaboost._training.candidates import Columns
from collaboost._training.named_terms import named_terms
from collaboost._training.sites.fit import solve
from collaboost._training.sites.runs import SiteColumn
from collaboost._warnings import warn
from collaboost.sites._agreement import (
    SITE_COLUMN,
    SharedColumn,
    agree,
    site_columns,
    without_unused_pool,
)
from collaboost.sites._costs import warn_of_costs
from collaboost.sites._messages import VERSION, Message, Outcome, Send, Study
from collaboost.sites._model import finished_model
from collaboost.sites._requests import Coordinator, Refused
from collaboost.sites._site import Site

Estimator = TypeVar("Estimator", bound=DefaultEstimator)
# Each option's only values that work from sums, and what the others need.
POSSIBLE: dict[str, tuple[tuple[object, ...], str]] = {
    "simplify": ((True,), "boosting on all the rows"),
    "exchange": ((None,), "rows to be copied"),
    "class_weight": ((None,), "exact counts of the classes"),
    "level_groups": ((None,), "the names of levels that are rare at a site"),
    "missing_as": ((None,), "exact sums of the missing values"),
    "required_columns": ((None,), "exact sums of each of its levels"),
    "prediction_intervals": ((False,), "each row's error"),
    "loss": (("squared", "poisson", "gamma", "tweedie"), "each row's error"),
}


def fit(
    estimator: Estimator, sites: Mapping[str, Site], *, site_intercepts: bool = False
) -> Estimator:
    """Fit a default estimator on the sums of several sites, and return it.

    It runs in this process, by the same messages as over a network.

    Parameters
    ----------
    estimator : CollaboostClassifier, CollaboostRegressor or CollaboostSurvival
        A survival model is stratified by site. With ``strata="site"`` it keeps each site's
        baseline, and reads one more column, ``site``. Otherwise it keeps their mean.
    sites : dict
        Each `Site`, by its name.
    site_intercepts : bool, default=False
        Whether each site has an intercept of its own. The model then reads one more column,
        ``site``, with the site's name.

    Examples
    --------
    >>> import numpy as np
    >>> from collaboost import CollaboostClassifier
    >>> X = np.random.default_rng(0).normal(size=(600, 2))
    >>> y = X[:, 0] + np.random.default_rng(1).logistic(size=600) > 0
    >>> held = {"leeds": Site(X[:300], y[:300]), "york": Site(X[300:], y[300:])}
    >>> fit(CollaboostClassifier(), held).model_.term_names
    ['x0']
    """
    if not isinstance(sites, Mapping) or not all(isinstance(s, Site) for s in sites.values()):
        raise TypeError("sites must map each site's name to its Site.")
    return _fit_here(estimator, sites, site_intercepts, lambda reply: reply)


def preview(estimator: DefaultEstimator, site: Site) -> Site:
    """A copy of a site that has rehearsed a fit by itself. Its log shows what the site would send.

    Examples
    --------
    >>> from collaboost import CollaboostClassifier
    >>> site = Site([[row % 7] for row in range(90)], [row % 7 > 3 for row in range(90)])
    >>> preview(CollaboostClassifier(), site).log[0]["columns"][0]["common"], site.log
    ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [])
    """

    def with_all_classes(reply: Message) -> Message:
        """In a real fit, other sites would name those that are rare here."""
        if "classes" not in reply:
            return reply
        labels, counts = np.unique(np.asarray(site._y).ravel(), return_counts=True)
        return {**reply, "classes": labels.tolist(), "class_shares": counts / counts.sum()}

    copy = Site(site._X, site._y, min_cell_size=site.min_cell_size, min_rows=site.min_rows)
    _fit_here(clone(estimator), {"this site": copy}, False, with_all_classes)
    copy.max_requests = site.max_requests
    return copy


def _fit_here(
    estimator: Estimator,
    sites: Mapping[str, Site],
    site_intercepts: bool,
    on_arrival: Callable[[Message], Message],
) -> Estimator:
    def send(requests: dict[str, Message]) -> dict[str, Message]:
        sent = json.loads(json.dumps(requests))
        return {name: on_arrival(sites[name].answer(own)) for name, own in sent.items()}

    try:
        return fit_through(estimator, list(sites), send, site_intercepts=site_intercepts)
    except Refused as refusal:  # Here the caller holds the rows too, and may hear what is wrong.
        if (error := sites[refusal.site].error) is None:
            raise
        raise ValueError(f"At site {quoted(refusal.site)}: {error}") from error


def check_options(estimator: object, site_intercepts: bool = False) -> None:
    """Whatever cannot work from sums is refused before any message is sent."""
    if not isinstance(estimator, DefaultEstimator):
        raise TypeError(f"{type(estimator).__name__} needs the rows, so cannot train across sites.")
    base.check_options(estimator)
    check_flag("site_intercepts", site_intercepts)
    options = estimator.get_params()
    for name, (values, needed) in POSSIBLE.items():
        if options.get(name, values[0]) not in values:
            raise ValueError(
                f"{name}={options[name]!r} needs {needed}, so it cannot train across sites."
            )
    if isinstance(signs := estimator.monotone, Mapping) and "auto" in signs.values():
        raise ValueError("Across sites, a monotone column needs its direction: 1 or -1.")
    if options.get("loss") == "squared" and options["link"] not in (None, "identity"):
        raise ValueError("Across sites, a log link goes with the Poisson, gamma or Tweedie loss.")
    if isinstance(count := estimator.interactions, int | np.integer) and count > 0:
        raise ValueError("Across sites, interactions must be 'auto', 0, or a list of pairs.")
    if site_intercepts and isinstance(estimator, CollaboostSurvival):
        raise ValueError("A survival model has a baseline for each site, so no site_intercepts.")
    if options.get("strata") not in (None, SITE_COLUMN):
        raise ValueError(
            f"Across sites, each site is a stratum: strata can only be {SITE_COLUMN!r}."
        )


def fit_through(
    estimator: Estimator, names: Sequence[str], send: Send, *, site_intercepts: bool = False
) -> Estimator:
    check_options(estimator, site_intercepts)
    if not names or not all(isinstance(name, str) and name for name in names):
        raise ValueError("A fit needs at least one site, and each one's name must be text.")
    with one_blas_thread():
        fit_across_sites(estimator, partial(_train, Coordinator(names, send), site_intercepts))
    return estimator


def _study(spec: DataSpec) -> Study:
    outcome: Outcome = "classes" if spec.has_classes else "survival"
    if not spec.has_classes and spec.read_target is None:
        outcome = "counts" if isinstance(spec.make_loss(np.empty(0)), PoissonLoss) else "amounts"
    column = spec.options.exposure
    exposure = column if isinstance(column, str | None) else int(column)
    special = special_codes(spec.options)
    return Study(version=VERSION, outcome=outcome, exposure=exposure, special_values=special)


def _train(coordinator: Coordinator, site_intercepts: bool, spec: DataSpec) -> AdditiveModel:
    options, described = spec.options, coordinator.describe(study := _study(spec))
    agreed = agree(described, spec, site_intercepts)
    loss, features = agreed.loss, agreed.features
    if options.calendar and (dates := [quoted(f.name) for f in features if f.kind == "date"]):
        warn(f"Across sites, {listed(dates)} can have a trend, but no season or weekday.")
    signs, _, pairs = named_terms(options, features, loss, agreed.exposure)
    limits = options.limits
    if site_intercepts and limits.max_cells < len(described):
        raise ValueError(f"max_cells={limits.max_cells} cannot hold an intercept for each site.")

    n_rows, weight = np.sum([(own["rows"], own["weight"]) for own in described.values()], axis=0)
    coordinator.plan(study, agreed, float(weight / n_rows), site_intercepts)
    columns, replies = zip(*map(without_unused_pool, agreed.columns, coordinator.count()))
    features = (agreed := agreed._replace(columns=list(columns))).features
    coordinator.plan(study, agreed, float(weight / n_rows), site_intercepts)
    by_column = [site_columns(*each, described) for each in zip(agreed.columns, replies)]
    bin_sums = list(map(_bin_sums, agreed.columns, by_column))
    counts = [own[0] for own in bin_sums]
    features = [
        replace(f, has_missing=f.has_missing or bool(own[-1])) for f, own in zip(features, counts)
    ]
    counted = as_counted(features, counts)
    in_use = {i: own for i, own in enumerate(bin_sums) if features[i].kind != "ignored"}
    least = least_observations(options.cell_size, n_rows)
    solution = solve(
        loss=loss,
        columns=Columns(counted, signs, in_use, least, options.slopes, options.pairs_slope),
        by_site=list(zip(*by_column)),
        most_parameters=[own["most_parameters"] for own in described.values()],
        stratum=len(features) - 1 if site_intercepts else None,
        interactions=pairs,
        limits=limits,
        fetch=coordinator.sums,
    )
    warn_of_costs(solution, described, agreed, pairs)
    model = finished_model(
        solution=solution,
        coordinator=coordinator,
        described=described,
        agreed=agreed,
        features=counted,
        counts=counts,
        least=least,
        with_confidence=options.confidence_intervals,
        with_strata=options.strata is not None,
    )
    if len(targets := {own["target"] for own in described.values()}) == 1 and None not in targets:
        model.info["target"] = str(targets.pop())
    return model


def _bin_sums(column: SharedColumn, by_site: Sequence[SiteColumn]) -> Floats:
    weights, rows = np.sum([(own.weights, own.rows) for own in by_site], axis=0)
    means, squares = np.zeros((2, len(rows)))
    means[: len(column.centres)] = column.centres
    squares[: len(column.centres)] = column.centres**2 + column.spreads**2
    return np.array([weights, rows, weights * means, weights * squares])
