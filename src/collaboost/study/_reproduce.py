"""Running all of the paper's experiments."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from sklearn.utils.parallel import Parallel, delayed

from collaboost._checks import check_choice, check_count
from collaboost._compute.threads import count_threads
from collaboost._estimators.paper import SCLBClassifier, WCLBClassifier
from collaboost._progress import progress
from collaboost._warnings import warn
from collaboost.study._auroc import plot_auroc_curves
from collaboost.study._costs import cost_figure, speed_claim
from collaboost.study._datasets import load_datasets
from collaboost.study._paper_tables import Results
from collaboost.study._protocol import run_split
from collaboost.study._published import PUBLISHED

DPI = 110


def reproduce(
    out: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    tables: Sequence[str] | None = None,
    n_splits: int = 30,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> None:
    """Write the paper's Tables 2 to 4 and Figures 2, S1 and S2, as measured here, into `out`.

    Parameters
    ----------
    data : path, optional
        A folder with ``australian.csv``, ``breast_cancer.csv`` and so on, each with its label
        last. Without it, the six tables that OpenML has in the paper's form are downloaded.
    tables : sequence of str, optional
        Only these of the nine.

    Examples
    --------
    >>> reproduce("results", data="tables", tables=["heart"])  # doctest: +SKIP
    """
    check_count("n_splits", n_splits, 2)
    for name in tables or ():
        check_choice("each of tables", name, list(PUBLISHED))
    folder = Path(out)
    datasets = load_datasets(None if data is None else Path(data), tables or list(PUBLISHED), warn)
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [
        delayed(run_split)(name, table, seed)
        for name, table in datasets.items()
        for seed in range(n_splits)
    ]
    records = []
    with progress("Splits", verbose) as report:
        for done, found in enumerate(
            Parallel(count_threads(n_jobs), return_as="generator")(jobs), 1
        ):
            records += found
            report(done, len(jobs))
    results = Results(pl.DataFrame(records))
    results.splits.write_csv(folder / "splits.csv", float_precision=4)
    results.figure().savefig(folder / "table-2.png", dpi=DPI)
    name = "diabetes" if "diabetes" in datasets else next(iter(datasets))
    with progress("Figures and timings", verbose) as report:
        title = f"The experiment of Figure 2 on {name}, not on the paper's gel images"
        plot_auroc_curves(*datasets[name], title=title).savefig(folder / "figure-2.png", dpi=DPI)
        for number, kind in enumerate((WCLBClassifier, SCLBClassifier), 1):
            report(number, 4)
            cost_figure(kind, name, datasets[name]).savefig(
                folder / f"figure-s{number}.png", dpi=DPI
            )
        report(3, 4)
        (folder / "tables.md").write_text(results.text() + speed_claim(datasets), encoding="utf-8")
        report(4, 4)
