"""`collaboost demo`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from collaboost._cli.option_groups import option
from collaboost._cli.options import Seed
from collaboost._cli.output import results_to, say, write_table


class Guide(StrEnum):
    credit = "credit"
    insurance = "insurance"
    clinical = "clinical"


def demo(
    *,
    save: Annotated[
        Path | None, option(None, "Only write the table, as a CSV to try out.", metavar="FILE")
    ] = None,
    simulate: Annotated[
        Guide | None, option(None, "Only write a guide's made-up files, as `sim_*.csv`.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Compare the learners on a real table that scikit-learn ships."""
    if simulate:
        if save:
            raise ValueError("--simulate names its own files, so it takes no --save.")
        _write_simulated(simulate, seed)
        return
    say("Breast Cancer Wisconsin (Diagnostic): 569 tumours, 30 measurements, malignant or benign.")
    import polars as pl
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    X = pl.DataFrame(data.data, data.feature_names.tolist())
    y = pl.Series("diagnosis", data.target_names[data.target])
    if save:
        write_table(X.with_columns(y), save)
        return
    from collaboost.study import compare

    print(compare(X, y.to_numpy(), n_repeats=1, random_state=seed, verbose=True), flush=True)
    say("\nNext, with a table of your own: collaboost train DATA --target COLUMN -o model.json")


def _write_simulated(guide: Guide, seed: int) -> None:
    import numpy as np

    from collaboost._cli import simulated

    tables = getattr(simulated, guide)(np.random.default_rng(seed))
    files = {Path(f"sim_{name}.csv"): table.write_csv().encode() for name, table in tables.items()}
    for path, content in files.items():
        # The user did not name these files, and may have edited one.
        if path.exists() and path.read_bytes() != content:
            raise ValueError(f"{path} is already here, with other content. Move it away first.")
    say("These rows are simulated. They describe nobody, and are evidence of nothing.")
    for path, content in files.items():
        with results_to(path) as stream:
            stream.write(content)
