"""From the solver's terms and the sites' figures to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature, RareLevels
from collaboost._losses.base import Loss
from collaboost._losses.baseline import Baseline
from collaboost._losses.cox import CoxLoss
from collaboost._model.core import term_fields
from collaboost._model.diagnostics import SiteDiagnostics, SiteFigures
from collaboost._model.distributions import distributions_of
from collaboost._model.folding import features_of
from collaboost._model.model import AdditiveModel
from collaboost._model.survival import with_loss
from collaboost._model.terms import Term
from collaboost._model.unnamed_levels import Unnamed, without_names
from collaboost._solver.smooth import undersmooth
from collaboost._training.sites.comparison import covariances, site_values, without_each_site
from collaboost._training.sites.fit import Solution
from collaboost._training.solved_terms import TermWriter
from collaboost._training.thin_cells import without_thin_cells
from collaboost.sites._agreement import SITE_COLUMN, Agreement
from collaboost.sites._messages import Description, Figures
from collaboost.sites._requests import Coordinator


def finished_model(
    *,
    solution: Solution,
    coordinator: Coordinator,
    described: Mapping[str, Description],
    agreed: Agreement,
    features: Sequence[Feature],
    counts: Sequence[Floats],
    least: float,
    with_confidence: bool,
    with_strata: bool,
) -> AdditiveModel:
    (sums, smooth, sparse, *_), loss, scaling = solution, agreed.loss, agreed.scaling
    in_order = sorted(sparse.terms, key=lambda t: (len(t.grids), [g.column.index for g in t.grids]))
    writers = [TermWriter(term, features, scaling.scale) for term in in_order]
    written = [writer.write(with_event_rates=False) for writer in writers]
    terms, centre = [term for term, _ in written], scaling.scale * sparse.posterior.intercept[0]
    centre = centre + sum(average for _, average in written)
    without = without_each_site(sums, smooth, sparse) if len(described) > 1 else [None]
    figures = coordinator.figures(
        sums.sites,
        sparse.posterior.scores,
        covariances(sums, smooth, sparse),
        without,
        float(centre[0]),
    )
    changes = [site_values(sums, sparse, t) if len(t.grids) == 1 else {} for t in in_order]
    if with_confidence:
        undersmooth(smooth)
        terms = [replace(t, confidence=w.confidence(smooth)) for t, w in zip(terms, writers)]
    intercept = (scaling.intercept + centre) * loss.has_intercept
    if "totals" in figures[0]:
        observed, predicted = np.sum([own["totals"] for own in figures], axis=0)
        intercept = intercept + np.log(observed / predicted)
    rows = np.array([own["rows"] for own in described.values()])
    observations = [writer.summed(writer.term.counts.observations) for writer in writers]

    for term, sizes in zip(in_order, observations):
        sizes += least * (sizes > 0) * term.grids[0].column.is_stratum  # No site's cell is joined.

    def model_of(terms: list[Term]) -> AdditiveModel:
        terms = without_thin_cells(terms, observations, features, least)
        model = AdditiveModel(
            **term_fields(features_of(terms, features, counts), terms),
            intercept=intercept,
            match_by_name=all(own["has_names"] for own in described.values()),
            exposure=agreed.exposure,
            info={"rows": int(rows.sum()), "thresholds": "binned"},
            diagnostics={"distributions": distributions_of(features, counts, [])},
            **loss.model_fields(),
        )
        return without_names(model, _unnamed(features, counts, least))

    model, by_site = model_of(terms), list[SiteFigures]()
    for number, ((name, own), planner) in enumerate(zip(described.items(), solution.planners)):
        moved = [
            replace(
                t, values=t.values + scaling.scale * w.laid_out(change[number]), confidence=None
            )
            if number in change
            else t
            for t, w, change in zip(terms, writers, changes)
        ]
        by_site.append(
            SiteFigures(
                name=name,
                rows=own["rows"],
                parameters=int(sums.n_parameters[number]) * max(1, loss.n_outputs - 1),
                most_parameters=own["most_parameters"],
                information=round(planner.information, 3),
                held_out=figures[number]["held_out"],
                left_out=figures[number]["left_out"],
                effects=_effects(model, model_of(moved)),
            )
        )
    model.diagnostics["sites"] = SiteDiagnostics(
        sites=by_site,
        held_out=_means([own["held_out"] for own in figures], rows),
        left_out=_means([own["left_out"] for own in figures], rows),
    )
    if len(loss.labels) == 2:
        shares = [own["expected_share"] for own in figures]
        model.info["base_rate"] = float(np.average(shares, weights=rows).clip(1e-9, 1 - 1e-9))
    model.info["round_trips"] = coordinator.n_round_trips
    return with_loss(model, _with_baselines(loss, dict(zip(described, figures)), rows, with_strata))


def _unnamed(
    features: Sequence[Feature], counts: Sequence[Floats], least: float
) -> dict[int, Unnamed]:
    found = {}
    for index, (feature, own) in enumerate(zip(features, counts)):
        if feature.pools_levels:
            share = min(1.0, float(f"{2 * max(own[-2], least) / own.sum():.2g}"))
            is_rare = np.arange(len(feature.levels)) == len(feature.levels) - 1
            found[index] = Unnamed(is_rare, own[:-1], RareLevels(share, share))
    return found


def _effects(model: AdditiveModel, at_site: AdditiveModel) -> dict[str, list[list[float]]]:
    shared = dict(zip(model.term_names, model.terms))
    return {
        name: term.values.round(5 - int(np.log10(np.abs(term.values).max() or 1))).tolist()
        for name, term in zip(at_site.term_names, at_site.terms)
        if name in shared
        and term.values.shape == shared[name].values.shape
        and (term.values != shared[name].values).any()
    }


def _means(by_site: Sequence[dict[str, float]], rows: Floats) -> dict[str, float]:
    """Over the sites that have each figure. Those without a ratio of totals have few events, so
    the others' mean would be too high."""
    found = {}
    for name in dict.fromkeys(name for own in by_site for name in own):
        if name == "actual_over_expected":
            continue
        values, weights = np.transpose([(o[name], n) for o, n in zip(by_site, rows) if name in o])
        power = 2 if name == "rmse" else 1
        found[name] = float(np.average(values**power, weights=weights) ** (1 / power))
    return found


def _with_baselines(
    loss: Loss, figures: Mapping[str, Figures], rows: Floats, is_by_site: bool
) -> Loss:
    """Each site is a stratum. The model keeps their baselines, or only the mean of them."""
    if not isinstance(loss, CoxLoss):
        return loss
    known = {
        name: replace(Baseline.of(own["baseline"]), size=float(n))
        for (name, own), n in zip(figures.items(), rows)
        if "baseline" in own
    }
    if is_by_site:
        return replace(loss, baselines=known, strata_column=SITE_COLUMN)
    return replace(loss, baselines={"": Baseline.mean(list(known.values()))})
