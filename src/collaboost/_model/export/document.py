"""A model as the plain lists and dicts of its file, which docs/model-file.md describes.

Kernels trust a model's arrays, so reading checks every size and index.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import msgspec
import numpy as np

from collaboost._arrays import Values
from collaboost._features.feature import Feature
from collaboost._losses.base import LossEntry
from collaboost._losses.registry import find_loss
from collaboost._messages import quoted
from collaboost._model.core import Model, ModelCore, term_fields
from collaboost._model.diagnostics import Diagnostics, ModelInfo
from collaboost._model.export.feature_entries import read_features, write_features
from collaboost._model.export.schema import (
    Document,
    IntervalsEntry,
    Json,
    TermDiagnostics,
    TermEntry,
    Version1TermEntry,
    require,
    table,
)
from collaboost._model.export.term_entries import (
    read_term,
    read_version_1_term,
    write_term,
    write_term_diagnostics,
)
from collaboost._model.intervals import LEVELS, Intervals
from collaboost._model.terms import cuts_in_use, with_unused_marked

FORMAT, VERSION = "collaboost-model", 3


def to_document(model: ModelCore) -> Json:
    """All but the classes."""
    in_use, intervals = cuts_in_use(model.terms), model.intervals
    features = model.all_features
    return {
        "format": FORMAT,
        "version": VERSION,
        "link": model.link,
        "loss": model.loss,
        "intercept": model.intercept.tolist(),
        "match_by_name": model.match_by_name,
        "uses_offset": model.uses_offset,
        **({} if model.exposure is None else {"exposure": model.exposure}),
        "info": model.info,
        "features": write_features(features, in_use),
        "terms": [write_term(term, features) for term in model.terms],
        **({"intervals": _write_intervals(intervals, features)} if intervals else {}),
        "diagnostics": {
            **model.diagnostics,
            "terms": [write_term_diagnostics(term, features) for term in model.terms],
            "features": [None if f.counts is None else f.counts.tolist() for f in features],
        },
    }


def _write_intervals(intervals: Intervals, features: Sequence[Feature]) -> Json:
    return {
        "intercept": intervals.intercept.tolist(),
        "terms": [write_term(term, features) for term in intervals.terms],
        "multiples": intervals.multiples.tolist(),
        "floor": intervals.floor,
        "most_coverage": intervals.most_coverage,
    }


def from_document(stored: Json, classes: Values | None, kind: type[Model]) -> Model:
    version = stored.get("version")
    require(type(version) is int and 1 <= version <= VERSION, "it has no valid version")
    schema = Document[Version1TermEntry] if version == 1 else Document[TermEntry]
    document = cast(Document[TermEntry | Version1TermEntry], msgspec.convert(stored, schema))
    loss_entry = cast(LossEntry | None, document.loss)
    loss = find_loss(document.link, classes, loss_entry)
    require(loss.link_name == document.link, "link and classes differ")
    features = read_features(document.features)

    if (extras := document.diagnostics.terms) is None:
        extras = [TermDiagnostics()] * len(document.terms)
    require(len(extras) == len(document.terms), "the diagnostics do not match the terms")
    terms = [
        read_term(entry, own, features, loss.n_outputs)
        if isinstance(entry, TermEntry)
        else read_version_1_term(entry, own, features, loss.n_outputs)
        for entry, own in zip(document.terms, extras)
    ]
    intervals = _read_intervals(document.intervals, features) if document.intervals else None
    require(intervals is None or classes is None, "a classifier has prediction intervals")
    all_terms = [*terms, *(intervals.terms if intervals else ())]

    for index, cuts in cuts_in_use(all_terms).items():
        features[index] = replace(features[index], cuts=np.union1d(features[index].cuts, cuts))
    for index, listed in enumerate(document.diagnostics.features):
        require(index < len(features), "the diagnostics do not match the features")
        if listed is not None:
            counts = table(listed, what := f"the counts of feature {quoted(features[index].name)}")
            require((counts >= 0).all() and counts.any(), f"{what} are wrong")
            features[index] = replace(features[index], counts=counts)

    exposure, strata = document.exposure, (loss_entry or {}).get("strata")
    numeric = [f.name for f in features if f.kind == "numeric" and not f.calendar]
    is_valid = exposure is None or (exposure in numeric and classes is None)
    require(is_valid, "the exposure is no feature")
    categorical = [f.name for f in features if f.kind == "categorical"]
    require(strata is None or strata in categorical, "the strata are no feature")
    # These two are taken as they were stored, so that they keep the keys that we do not know.
    info, diagnostics = stored["info"], cast(Json, stored.get("diagnostics", {}))
    diagnostics = {k: v for k, v in diagnostics.items() if k not in ("terms", "features")}
    return kind(
        **term_fields(with_unused_marked(features, all_terms, exposure), terms, intervals),
        intercept=table(document.intercept, "the intercepts", (loss.n_outputs,)),
        link=document.link,
        classes=classes,
        loss=loss_entry,
        exposure=exposure,
        match_by_name=document.match_by_name,
        uses_offset=document.uses_offset,
        info=cast(ModelInfo, info),
        diagnostics=cast(Diagnostics, diagnostics),
    )


def _read_intervals(entry: IntervalsEntry, features: Sequence[Feature]) -> Intervals:
    multiples = table(entry.multiples, "the intervals' multiples", LEVELS.shape)
    require((np.diff(multiples) >= 0).all(), "the intervals' multiples are out of order")
    what = "the intervals' floor and most coverage"
    return Intervals(
        tuple(read_term(term, TermDiagnostics(), features, 1) for term in entry.terms),
        table(entry.intercept, "the spread's intercepts", (1,)),
        multiples,
        None if entry.floor is None else table(entry.floor, what, ()).item(),
        table(entry.most_coverage, what, ()).item(),
    )
