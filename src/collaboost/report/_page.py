"""The report: one HTML file that needs nothing else."""

import os
from collections.abc import Collection, Sequence
from functools import partial
from typing import Literal, NamedTuple

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from collaboost._features.feature import Feature, describe_values
from collaboost._features.table import TableLike
from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._losses.cox import CoxLoss, cox_loss
from collaboost._messages import counted
from collaboost._metrics.coarse_quality import coarser
from collaboost._metrics.quality import Quality
from collaboost._model.core import loss_of, prediction_ends, read_input, scores_of
from collaboost._model.event import known_event
from collaboost._model.labelled_rows import Labelled, Sampling, labelled
from collaboost._model.model import AdditiveModel
from collaboost._model.pooling import least_observations_in
from collaboost._model.terms import Term
from collaboost._model.text import quality_text
from collaboost._model.text.history import across_sites
from collaboost._model.text.model_text import (
    ESTIMATED_SHARES,
    has_slopes,
    how_terms_combine,
    is_small,
    model_table,
    per_exposure,
    ranked_terms,
    wording_of,
)
from collaboost._model.text.site_text import Sites
from collaboost._model.text.tables import Column, Table, number_text, whole_text
from collaboost._model.validation.characteristics import why_left_out
from collaboost._model.validation.column_bands import GivenColumn
from collaboost._model.validation.evaluation import Wanted, evaluate, subgroups_of
from collaboost._number_text import written
from collaboost._warnings import recording, warn
from collaboost.report import _summary as summary
from collaboost.report._cells import MOST_LEVELS
from collaboost.report._contributions import draw_explanation, plot_importances
from collaboost.report._doubts import doubts, may_be_training_rows
from collaboost.report._quality import (
    plot_calibration,
    plot_confusion,
    plot_decision_curve,
    plot_learning_curve,
    plot_lift,
    plot_roc,
    plot_size_curve,
    plot_survival,
)
from collaboost.report._sections import LONGEST_TABLE, Scope, sections_of
from collaboost.report._sites import forest_pictures, terms_by_site
from collaboost.report._style import picture
from collaboost.report._terms import plot_term

SMALL = (3.8, 3.2)
COVERAGE = 0.9
SUBGROUP_PLOTS, MOST_SUBGROUPS_DRAWN = ("calibration", "decision", "survival"), 8
QUALITY_PLOTS = (
    ("roc", "ROC curve", plot_roc),
    ("calibration", "Calibration", plot_calibration),
    ("decision", "Decision curve", plot_decision_curve),
    ("survival", "Survival by risk group", plot_survival),
    ("lift", "Lift", plot_lift),
    ("confusion", "Confusion", plot_confusion),
)


class NewRows(NamedTuple):
    X: TableLike
    y: ArrayLike | None
    sampling: Sampling
    offset: ArrayLike | None
    chosen: Sequence[int] | None  # the rows to explain
    numbers: Sequence[int] = ()  # what a reader calls each row, if not its index
    by: str | ArrayLike | None = None
    by_name: str = ""


def write_report(
    model: AdditiveModel,
    path: str | os.PathLike[str],
    X: TableLike | None = None,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    rows: Sequence[int] | None = None,
    max_terms: int = 60,
    threshold: float | None = None,
    positive: Label | None = None,
    by: str | ArrayLike | None = None,
    n_bootstraps: int | Literal["auto"] = "auto",
    horizon: float | None = None,
) -> None:
    """Write an HTML page about a model that works offline.

    It has what fits the model's kind: odds ratios and characteristics, a rating table and actual
    against expected, or hazard ratios, their check, strata and a nomogram.

    The first screen warns of edits, drift, too few events, an AUC of 0.99 or more, hazard ratios
    that change with time, and predictions that are clearly off. A term's influence is its share of
    all importance. Odds and hazard ratios need at most 300 cells, and a rating table 1,000.

    Parameters
    ----------
    X, y : optional
        Rows for those tables. With `y`, quality is measured on them, and not out of bag. If they
        are the training rows, it stays out of bag, and the page says so.
    rows : sequence of int, optional
        Rows of `X` to explain, counted from 0. Their values are then on the page. If `X` is new
        and has no `y`, the default is a low, a middling and a high score. Otherwise it is none.
    max_terms : int, default=60
        How many of the most important terms are drawn. The rest are listed.
    positive : optional
        Which of two classes is the event.
    horizon : float, optional
        The time of a survival model's nomogram, and of its figures on new rows.
    counts, groups, threshold, by, n_bootstraps
        As for `AdditiveModel.evaluate`. They need `X` and `y`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1], [2], [3]], [0, 0, 1]).model_
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(model, pathlib.Path(folder, "report.html"))
    """
    sampling, by_name = Sampling(sample_weight, counts, groups), by if isinstance(by, str) else ""
    new = None if X is None else NewRows(X, y, sampling, offset, rows, by=by, by_name=by_name)
    write_page(model, path, new, new, max_terms, Wanted(threshold, positive, n_bootstraps, horizon))


def _explain_rows(model: AdditiveModel, new: NewRows, is_labelled: bool) -> list[tuple[str, str]]:
    """A heading and a picture for each row. Rows that are there to be summed get none unasked."""
    data, rows = read_input(model, new.X), new.chosen
    scores = scores_of(model, data, new.offset, False)
    if rows is None and (is_labelled or may_be_training_rows(model, data)):
        return []
    if rows is None:
        order = np.argsort(scores.max(axis=1), kind="stable")
        rows = list(dict.fromkeys(order[[0, len(order) // 2, -1]].tolist())) if len(order) else []
    draw = partial(draw_explanation, model=model, rows=data, scores=scores)
    pictures = {row: picture(partial(draw, row=row)) for row in rows}
    headings = {row: f"Row {new.numbers[row] if new.numbers else row}" for row in rows}
    if model.intervals is not None:
        coverage = min(COVERAGE, model.intervals.most_coverage)
        ends = prediction_ends(model, data, scores, coverage)
        for row in rows:
            span = " to ".join(map(number_text, ends[row]))
            headings[row] += f", whose {coverage:.0%} prediction interval is {span}"
    return [(headings[row], pictures[row]) for row in rows]


def _measure(rows: Labelled, by: str | ArrayLike | None, wanted: Wanted) -> Quality:
    """With no step of a curve, and no subgroup, that is thinner than a cell may be."""
    least, parts, subgroups = least_observations_in(rows), subgroups_of(rows, by), {}
    quality = evaluate(rows, wanted, parts)
    for name, own in parts.items():
        if own.n_observations >= least:
            subgroups[name] = _coarser(quality["subgroups"][name], own, least)
        else:
            warn(f"Subgroups of under {np.ceil(least):,.0f} observations are not shown.")
    return _coarser(quality, rows, least) | {"subgroups": subgroups}


def _coarser(quality: Quality, rows: Labelled, least: float) -> Quality:
    if "horizon" not in quality:
        return coarser(quality, least / rows.n_observations)
    # The steps of the ROC curve are sized from the shares of the two outcomes.
    risk = quality["metrics"]["observed_risk"]
    found = coarser(quality | {"confusion": [[1 - risk], [risk]]}, least / rows.n_observations)
    del found["confusion"]
    return found


def _check_without_new_rows(model: AdditiveModel, new: NewRows | None, wanted: Wanted) -> None:
    if wanted.threshold is not None or (new and new.by is not None):
        raise ValueError("A threshold and subgroups need new labelled rows.")
    if wanted.horizon is not None:
        baselines = cox_loss(loss_of(model), "A horizon").known_baselines().values()
        max(baselines, key=lambda own: own.last_time).check_horizon(wanted.horizon)


def _quality_plots(
    model: AdditiveModel, quality: Quality, keys: Collection[str]
) -> list[tuple[str, str]]:
    return [
        (title, picture(partial(draw, model, quality), SMALL))
        for key, title, draw in QUALITY_PLOTS
        if key in keys and quality.get(key)
    ]


def _quality_parts(model: AdditiveModel, quality: Quality, by_name: str) -> dict[str, object]:
    subgroups = quality.get("subgroups", {})
    drawn = SUBGROUP_PLOTS if len(subgroups) <= MOST_SUBGROUPS_DRAWN else ()
    return {
        "quality": quality,
        "headline": summary.headline_metrics(quality),
        "sentences": summary.quality_sentences(model, quality),
        "figures": quality_text.metric_table(quality),
        "threshold_note": quality_text.threshold_note(model, quality),
        "deciles": quality_text.decile_table(model, quality),
        "quality_plots": _quality_plots(model, quality, quality.keys()),
        "subgroups": [
            (
                f"{by_name and f'{by_name} is '}{name} ({counted(own['rows'], 'row')})",
                quality_text.metric_table(own),
                quality_text.decile_table(model, own),
                _quality_plots(model, own, drawn),
            )
            for name, own in subgroups.items()
        ],
    }


def write_page(
    model: AdditiveModel,
    path: str | os.PathLike[str],
    new: NewRows | None,
    explained: NewRows | None,
    max_terms: int,
    wanted: Wanted,
) -> None:
    if max_terms < 0:
        raise ValueError(f"max_terms must be 0 or more; got {max_terms}.")
    event, new_quality = 1, None
    if wanted.positive is not None or len(loss_of(model).labels) == 2:
        event = known_event(model, wanted.positive, "A positive class")
    with recording() as of_rows:
        sample = None
        if new is not None and new.y is not None:
            sample = labelled(model, new.X, new.y, new.sampling, new.offset)
        if new and sample and not sample.are_training_rows:
            new_quality = _measure(sample, new.by, wanted)
        else:
            _check_without_new_rows(model, new, wanted)
        single_rows = explained and _explain_rows(model, explained, sample is not None)
    quality, stored = new_quality, model.diagnostics.get("out_of_bag")
    if quality is None and stored is not None:
        quality = stored if event else quality_text.for_first_class(model, stored)
    sections = sections_of(Scope(model, sample, event, wanted.horizon, max_terms), of_rows)
    rows = sample.given if sample else explained and read_input(model, explained.X)
    of_sections = [doubt for section in sections for doubt in section.doubts]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("collaboost.report", "."), autoescape=True
    )
    page = environment.get_template("page.html").render(
        model=model,
        is_survival=isinstance(loss_of(model), CoxLoss),
        across_sites=across_sites(model),
        per_exposure=per_exposure(model),
        written=written,
        longest=LONGEST_TABLE,
        # The first screen
        description=summary.description(model, event, wanted.positive),
        is_new=new_quality is not None,
        has_training_rows=sample and sample.are_training_rows,
        why_unmeasured=summary.why_unmeasured(model),
        horizon=wanted.horizon,
        drivers=summary.main_drivers(model, event),
        gap_name=summary.gap_name(model),
        doubts=[*of_sections, *doubts(model, new_quality, rows), *of_rows],
        # The rest, in its order
        **(_quality_parts(model, quality, new.by_name if new else "") if quality else {}),
        sections=sections,
        **_term_parts(model, event, max_terms),
        **(_site_parts(model, max_terms) if "sites" in model.diagnostics else {}),
        explained=single_rows,
        learning=model.diagnostics.get("curves") and picture(partial(plot_learning_curve, model)),
        sizes=model.diagnostics.get("sizes") and picture(partial(plot_size_curve, model)),
        inputs=_input_table(model),
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _term_parts(model: AdditiveModel, event: int, max_terms: int) -> dict[str, object]:
    importances, names, ranked = model.importances, model.term_names, ranked_terms(model)
    sizes = Column("Importance", importances[ranked[max_terms:]], partial(written, n_digits=3))
    return {
        "whole_model": model_table(model) if is_small(model) else None,
        "how_terms_combine": how_terms_combine(model),
        "reading_hint": summary.how_to_read(model, event),
        "estimated_shares": ESTIMATED_SHARES,
        "has_slopes": has_slopes(model),
        "has_disagreement": any(term.disagreement is not None for term in model.terms),
        "has_confidence": any(term.confidence for term in model.terms),
        "importances": picture(partial(plot_importances, model)),
        "drawn": [
            (
                names[term],
                importances[term],
                picture(partial(plot_term, model, term)),
                _level_table(model, model.terms[term]),
            )
            for term in ranked[:max_terms]
        ],
        "undrawn": Table([Column("Term", [names[term] for term in ranked[max_terms:]]), sizes]),
    }


def _site_parts(model: AdditiveModel, max_terms: int) -> dict[str, object]:
    sites = Sites(model.diagnostics["sites"])
    return {
        "sites": sites,
        "forests": forest_pictures(model, sites),
        "terms_by_site": terms_by_site(model, sites, ranked_terms(model)[:max_terms]),
        "has_pairs": any(len(term.axes) > 1 for term in model.terms),
    }


def _level_table(model: AdditiveModel, term: Term) -> Table | None:
    """For a term that has more levels than its plot shows: all of them, the commonest first."""
    feature, wording = model.all_features[term.features[0]], wording_of(model)
    if len(term.features) > 1 or len(feature.levels) + feature.has_missing <= MOST_LEVELS:
        return None
    cells, order = term.axes[0].cells(feature), np.argsort(-term.counts_or_ones, kind="stable")
    effects = [" ".join(map(wording.effect, values)) for values in term.values[order]]
    columns = [
        Column("Level", [cells[cell].text for cell in order]),
        Column(wording.effect_name, effects, wording.effect),
    ]
    if term.counts is not None:
        columns.append(Column("Training rows", term.counts[order], whole_text))
    return Table(columns)


def _input_table(model: AdditiveModel) -> Table:
    headings = "Column", "In the model", "Type", "In training", "Missing values"
    lines = ((f.name, _role(model, f), *_contents(model, f)) for f in model.features)
    return Table(list(map(Column, headings, zip(*lines))))


def _role(model: AdditiveModel, feature: Feature) -> str:
    """Whether the model uses a column."""
    if feature.name in (model.exposure, model.strata):
        return "as the exposure" if feature.name == model.exposure else "as the strata"
    reason = why_left_out(model, GivenColumn(feature, np.zeros(1)))
    return "yes" if reason is None else f"no: {reason}"


def _contents(model: AdditiveModel, feature: Feature) -> tuple[str, str, str]:
    """A column's type, its values in training, and whether any were missing."""
    if feature.name == model.exposure:
        return "exposure", "", "no"
    if feature.kind == "ignored":
        return "ignored", "", ""
    return feature.kind, describe_values(feature), "yes" if feature.has_missing else "no"
