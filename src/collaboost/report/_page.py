"""The report: one HTML file that needs nothing else."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Literal, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._features.feature import describe_values
from collaboost._features.table import TableLike
from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._messages import counted, listed
from collaboost._metrics.quality import METRIC_NAMES, Quality
from collaboost._model.diagnostics import SiteDiagnostics
from collaboost._model.evaluation import Sampling, Wanted
from collaboost._model.export import quality_text, site_text
from collaboost._model.export.score_text import reading_hint
from collaboost._model.export.text import (
    ESTIMATED_SHARES,
    across_sites,
    class_name,
    has_intervals,
    has_slopes,
    how_terms_combine,
    is_small,
    per_exposure,
    share_text,
    size_phrase,
    term_lines,
    wording_of,
)
from collaboost._model.held_out import is_training_set
from collaboost._model.model import AdditiveModel
from collaboost._number_text import written
from collaboost._warnings import recording
from collaboost.report import _summary as summary
from collaboost.report._cells import MOST_LEVELS
from collaboost.report._contributions import draw_explanation, plot_importances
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
from collaboost.report._sites import (
    distance,
    forest_size,
    plot_sites,
    plot_term_by_site,
    site_values,
)
from collaboost.report._style import SIZE, new_axes
from collaboost.report._terms import plot_term

LONGEST_TABLE = 1000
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

    Parameters
    ----------
    X, y : optional
        New rows. With `y`, quality is measured on them, and not out of bag. If they are the
        training rows, it stays out of bag, and the page says so.
    rows : sequence of int, optional
        Rows of `X` to explain, counted from 0. By default, a low, a middling and a high score.
    max_terms : int, default=60
        How many of the most important terms are drawn. The rest are listed.
    counts, groups, threshold, positive, by, n_bootstraps, horizon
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


def _explain_rows(model: AdditiveModel, new: NewRows) -> list[tuple[str, str]]:
    """A heading and a picture for each row."""
    data, rows = model._scorer.read(new.X), new.chosen
    scores = model._scores(data, new.offset, False, None)
    if rows is None:
        order = np.argsort(scores.max(axis=1), kind="stable")
        rows = list(dict.fromkeys(order[[0, len(order) // 2, -1]].tolist())) if len(order) else []
    draw = partial(draw_explanation, model=model, rows=data, scores=scores)
    pictures = {row: _picture(partial(draw, row=row)) for row in rows}
    headings = {row: f"Row {new.numbers[row] if new.numbers else row}" for row in rows}
    if model.intervals is not None:
        coverage = min(COVERAGE, model.intervals.most_coverage)
        ends = model._interval(data, scores, coverage, None)
        for row in rows:
            span = " to ".join(map(quality_text.number_text, ends[row]))
            headings[row] += f", whose {coverage:.0%} prediction interval is {span}"
    return [(headings[row], pictures[row]) for row in rows]


def _measure(model: AdditiveModel, new: NewRows | None, wanted: Wanted) -> Quality | None:
    if new is None or new.y is None or is_training_set(model, model._scorer.read(new.X)):
        if (
            wanted.threshold is not None
            or wanted.positive is not None
            or wanted.horizon is not None
            or (new and new.by is not None)
        ):
            raise ValueError(
                "A threshold, a positive class, a horizon and subgroups need new labelled rows."
            )
        return None
    return model.evaluate(
        new.X, new.y, offset=new.offset, by=new.by, **new.sampling._asdict(), **wanted._asdict()
    )


def _quality_plots(
    model: AdditiveModel, quality: Quality, keys: Collection[str]
) -> list[tuple[str, str]]:
    return [
        (title, _picture(partial(draw, model, quality), SMALL))
        for key, title, draw in QUALITY_PLOTS
        if key in keys and quality.get(key)
    ]


def _quality_parts(model: AdditiveModel, quality: Quality, by_name: str) -> dict[str, object]:
    subgroups = quality.get("subgroups", {})
    drawn = SUBGROUP_PLOTS if len(subgroups) <= MOST_SUBGROUPS_DRAWN else ()
    return {
        "headline": summary.headline_metrics(quality),
        "sentences": summary.quality_sentences(model, quality),
        "metric_rows": quality_text.metric_rows(quality),
        "threshold_note": quality_text.threshold_note(model, quality),
        "decile_rows": quality_text.decile_rows(model, quality),
        "quality_plots": _quality_plots(model, quality, quality.keys()),
        "subgroups": [
            (
                f"{by_name and f'{by_name} is '}{name} ({counted(own['rows'], 'row')})",
                quality_text.metric_rows(own),
                quality_text.decile_rows(model, own),
                _quality_plots(model, own, drawn),
            )
            for name, own in subgroups.items()
        ],
    }


class TermBySite(NamedTuple):
    name: str
    difference: float
    importance: float
    picture: str
    absent: str  # the sites that could not tell


def _terms_by_site(
    model: AdditiveModel, found: SiteDiagnostics, drawn: Sequence[int]
) -> list[TermBySite]:
    rows, terms = {own["name"]: own["rows"] for own in found["sites"]}, []
    for index in drawn:
        # A lone site has none to differ from.
        if len(by_site := site_values(model, model.terms[index])) > 1:
            distances = [distance(model.terms[index], own) for own in by_site.values()]
            term = TermBySite(
                name=model.term_names[index],
                difference=float(np.average(distances, weights=[rows[name] for name in by_site])),
                importance=model.importances[index],
                picture=_picture(partial(plot_term_by_site, model, index)),
                absent=listed([name for name in rows if name not in by_site]),
            )
            terms.append(term)
    return sorted(terms, key=lambda term: -term.difference)


def _site_parts(
    model: AdditiveModel, found: SiteDiagnostics, drawn: Sequence[int]
) -> dict[str, object]:
    size = forest_size(len(found["sites"]))
    return {
        "headline": summary.site_headline(found),
        "sentences": summary.site_sentences(found),
        "limit_rows": site_text.limit_rows(found),
        "held_out_rows": site_text.figure_rows(found, are_left_out=False),
        "left_out_rows": site_text.figure_rows(found, are_left_out=True),
        "forests": [
            (METRIC_NAMES.get(name, name), _picture(partial(plot_sites, model, name), size))
            for name in site_text.main_metrics(found)
        ],
        "terms": _terms_by_site(model, found, drawn),
        "has_pairs": any(len(term.axes) > 1 for term in model.terms),
    }


def _doubts(
    model: AdditiveModel, quality: Quality | None, new: NewRows | None, is_measured: bool
) -> list[str]:
    found = []
    if new and new.y is not None and not is_measured:
        found.append(
            "The rows given are the training rows, whose scores flatter any model. They are not "
            "used to measure quality."
        )
    if edits := model.info.get("edits"):
        found.append(f"It had {counted(len(edits), 'edit')} after training, which Record lists.")
    rows = new and model._scorer.read(new.X)
    found += summary.doubts(model, quality, rows)
    found += [f"In training: {each}" for each in model.diagnostics.get("warnings", ())]
    return found + (summary.unusual_values(model, rows) if rows else [])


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
    with recording() as of_rows:
        new_quality = _measure(model, new, wanted)
        single_rows = explained and _explain_rows(model, explained)
    quality = new_quality or model.diagnostics.get("out_of_bag")
    event = quality_text.event_index(model, quality) if quality else 1
    has_rates = any(term.event_rates is not None for term in model.terms)
    importances, names = model.importances, model.term_names
    ranked = np.argsort(-importances, kind="stable").tolist()
    sites = model.diagnostics.get("sites")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("collaboost.report", "."), autoescape=True
    )
    page = environment.get_template("page.html").render(
        model=model,
        reading_hint=reading_hint(model._loss),
        quality=quality,
        is_new=new_quality is not None,
        **(_quality_parts(model, quality, new.by_name if new else "") if quality else {}),
        across_sites=across_sites(model),
        estimated_shares=ESTIMATED_SHARES,
        sites=sites and _site_parts(model, sites, ranked[:max_terms]),
        prediction=summary.prediction_text(model, event),
        drivers=summary.main_drivers(model, event),
        doubts=_doubts(model, quality, new or explained, new_quality is not None) + of_rows,
        how_terms_combine=how_terms_combine(model),
        has_intervals=has_intervals(model),
        has_slopes=has_slopes(model),
        has_disagreement=any(term.disagreement is not None for term in model.terms),
        has_confidence=any(term.confidence for term in model.terms),
        rate_name=has_rates and len(model._loss.labels) == 2 and f"Rate of {class_name(model, 1)}",
        importances=_picture(partial(plot_importances, model)),
        learning=model.diagnostics.get("curves") and _picture(partial(plot_learning_curve, model)),
        sizes=model.diagnostics.get("sizes") and _picture(partial(plot_size_curve, model)),
        size=size_phrase(model),
        card=is_small(model) and term_lines(model),
        outputs=model._loss.output_labels,
        wording=wording_of(model),
        has_intercept=model._loss.has_intercept,
        per_exposure=per_exposure(model),
        share=share_text,
        written=written,
        drawn=[
            (
                names[term],
                importances[term],
                _picture(partial(plot_term, model, term)),
                _levels(model, term),
            )
            for term in ranked[:max_terms]
        ],
        listed=[(names[term], importances[term]) for term in ranked[max_terms:]],
        explained=single_rows,
        describe=describe_values,
        longest=LONGEST_TABLE,
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _picture(draw: Callable[..., object], size: tuple[float, float] = SIZE) -> str:
    """An SVG as a data address. Its text stays text, so the browser's fonts cover any script."""
    content = io.BytesIO()
    with (
        matplotlib.rc_context(
            {"svg.fonttype": "none", "svg.hashsalt": "collaboost", "text.usetex": False}
        ),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        draw(ax=new_axes(figure.add_subplot()))
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def _levels(model: AdditiveModel, index: int) -> list[tuple[str, Floats, float | None]]:
    """The full table of a term that has more levels than its plot shows, commonest first."""
    term, feature = model.terms[index], model.all_features[model.terms[index].features[0]]
    if len(term.features) > 1 or len(feature.levels) + feature.has_missing <= MOST_LEVELS:
        return []
    names = [cell.text for cell in term.axes[0].cells(feature)]
    counts = [None] * len(names) if term.counts is None else term.counts.tolist()
    return sorted(zip(names, term.values, counts), key=lambda row: -(row[2] or 0))
