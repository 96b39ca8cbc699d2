"""Rows typed into a workbook's calculator, and recomputed by LibreOffice."""

import re
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from collaboost._features.feature import spellings_of
from collaboost._model.axes import KnotAxis, LevelAxis

AWKWARD_LEVELS = ["*", "?", "<5", "007", "7", "TRUE", "=SUM(A1)", "a", "A", "a ", "~*", "<r>x</r>"]
LIVE_SHEETS = "Calculator", "Workings"


def edge_rows(model, X, card=None):
    """Rows of X, each with one value changed: to a cut or its neighbour, a level, or a blank."""
    probes = {}
    for term in [*model.terms, *(card.to_model().terms if card else ())]:
        for axis in term.axes:
            feature = model.all_features[axis.feature]
            if feature.calendar is not None:
                continue
            own = probes.setdefault(feature.name, {None: None})
            if isinstance(axis, LevelAxis):
                others = [level.swapcase() for level in feature.levels[:2]]
                own |= dict.fromkeys([*feature.levels, *others, "never seen", "*", "?"])
                continue
            cuts = axis.knots if isinstance(axis, KnotAxis) else axis.cuts
            own |= dict.fromkeys(_near(feature, cuts[np.isfinite(cuts)]))
    changes = [(name, value) for name, own in probes.items() for value in own]
    rows = X.sample(len(changes), replace=True, random_state=0).astype(object)
    rows = rows.reset_index(drop=True)
    for row, (name, value) in enumerate(changes):
        rows.loc[row, name] = value
    return rows.infer_objects()


def _near(feature, cuts):
    if feature.kind == "boolean":
        return [False, True]
    if feature.kind == "date":
        return [pd.Timestamp(cut // 1e6 + step, unit="s") for cut in cuts for step in (-1, 0, 1)]
    if feature.unit:
        return [pd.Timedelta(seconds=cut // 1 + step) for cut in cuts for step in (0, 1)]
    beside = [cut + side * (abs(cut) or 1) for cut in cuts for side in (-1e-10, 0, 1e-10)]
    singles = [float(np.float32(cut)) for cut in cuts] + [float(f"{cut:.7g}") for cut in cuts]
    codes = [each for code in feature.special for each in spellings_of(code)]
    return [*(float(f"{value:.12g}") for value in beside), *singles, *codes, -1e12, 1e12]


def recomputed(path, rows):
    """The calculator's results by name. Each row gets a copy of the sheets that hold formulas."""
    import openpyxl

    book = openpyxl.load_workbook(path)
    for number, row in enumerate(rows.to_dict("records")):
        for name in LIVE_SHEETS:
            sheet = book.copy_worksheet(book[name])
            sheet.title = f"{name}_{number}"
            for cell in (cell for line in sheet for cell in line if cell.data_type == "f"):
                cell.value = re.sub(f"({'|'.join(LIVE_SHEETS)})!", rf"\1_{number}!", cell.value)
        for label, cell in book[f"Calculator_{number}"].iter_rows(max_col=2):
            if label.value in row:
                cell.value = None if pd.isna(row[label.value]) else row[label.value]
                if isinstance(cell.value, str):
                    cell.data_type = "s"
    typed = Path(path).with_name("typed.xlsx")
    book.save(typed)  # It keeps no values of formulas, so all are computed again.
    book = openpyxl.load_workbook(converted(typed, "xlsx"), data_only=True, read_only=True)
    found = [results_in(book[f"Calculator_{n}"].values) for n in range(len(rows))]
    book.close()
    return pd.DataFrame(found)


def converted(path, kind):
    folder = path.parent / "converted"
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, path]
    subprocess.run(command, check=True, capture_output=True)
    return folder / f"{path.stem}.{kind}"


def results_in(rows):
    pairs = [tuple(row[5:7]) for row in rows]
    pairs = pairs[pairs.index(("Figure", "Value")) + 1 :]
    return dict(pairs[: next(at for at, pair in enumerate(pairs) if not any(pair[:1]))])


def in_python(model, rows, card=None, *, shows_model=True):
    """Rows × the calculator's results. `rows` hold any "Time" and "Offset" as well."""
    with warnings.catch_warnings(action="ignore"):
        found = [] if card is None else [card.points(rows), card.risk(card.points(rows))]
        offset = {"offset": rows["Offset"]} if model.uses_offset else {}
        if not shows_model:
            pass
        elif model.classes is not None:
            found += list(model.predict_proba(rows, **offset).T)
        elif "Time" in rows:
            surviving = model.predict_survival(rows, rows["Time"], **offset).diagonal()
            found += [np.exp(model.predict(rows, **offset)), 1 - surviving]
        else:
            predicted = model.predict(rows, **offset).reshape(len(rows), -1).T
            for own in predicted:
                found += [own / rows[model.exposure], own] if model.exposure else [own]
    return np.column_stack(found)
