"""`collaboost demo`."""

from pathlib import Path
from typing import Annotated

from collaboost._cli.messages import say
from collaboost._cli.options import Seed, option
from collaboost._files import replacing


def demo(
    *,
    save: Annotated[
        Path | None, option(None, "Only write the table, as a CSV to try out.", metavar="FILE")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Compare the learners on a real table that scikit-learn ships."""
    say("Breast Cancer Wisconsin (Diagnostic): 569 tumours, 30 measurements, malignant or benign.")
    import polars as pl
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    X = pl.DataFrame(data.data, data.feature_names.tolist())
    y = pl.Series("diagnosis", data.target_names[data.target])
    if save:
        with replacing(save) as stream:
            X.with_columns(y).write_csv(stream)
        say(f"Wrote {save}")
        return
    from collaboost.study import compare

    print(compare(X, y.to_numpy(), n_repeats=1, random_state=seed, verbose=True), flush=True)
    say("\nNext, with a table of your own: collaboost train DATA --target COLUMN -o model.json")
