"""`collaboost compare` and `collaboost reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from collaboost._cli.estimator_options import PAPER
from collaboost._cli.option_groups import option
from collaboost._cli.options import Categorical, Data, Ignore, Jobs, Reading, Seed, Target
from collaboost._cli.output import say

if TYPE_CHECKING:
    from collaboost._cli.training_data import TrainingData


def _read(
    data: str, reading: Reading, target: str, ignore: Ignore, categorical: Categorical
) -> "TrainingData":
    from collaboost._cli.summary import describe_target
    from collaboost._cli.training_data import Columns, Roles, read_training_data

    rows = read_training_data(
        data, reading, Columns(Roles(target), ignore or (), categorical or ())
    )
    describe_target(rows)
    if rows.is_regression:
        raise ValueError("The paper's methods need classes. For labels, add --categorical TARGET.")
    return rows


def compare(
    data: Data,
    *,
    target: Target,
    tune: Annotated[
        bool, option(None, "Choose the paper's settings inside each training fold.", "--tune")
    ] = False,
    n_folds: Annotated[int, option(None, "Folds of cross-validation.", metavar="N")] = 5,
    n_repeats: Annotated[int, option(None, "Times to repeat them.", metavar="N")] = 2,
    seed: Seed = 0,
    n_jobs: Jobs = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    n_rounds: Annotated[int, option(PAPER, "T.", metavar="N")] = 100,
    n_members: Annotated[int, option(PAPER, "S.", metavar="N")] = 16,
    subsample: Annotated[float, option(PAPER, "η.", metavar="SHARE")] = 0.5,
    collaboration_rate: Annotated[float, option(PAPER, "W-CLB's p_c.", metavar="RATE")] = 0.1,
    n_exchanges: Annotated[int, option(PAPER, "n_exc.", metavar="N")] = 1,
    reading: Reading,
) -> None:
    """Cross-validate the paper's five methods, and say whether collaboration helped."""
    from collaboost import study

    rows = _read(data, reading, target, ignore, categorical)
    found = study.compare(
        rows.X,
        rows.y,
        tune=tune,
        n_folds=n_folds,
        n_repeats=n_repeats,
        n_rounds=n_rounds,
        n_members=n_members,
        subsample=subsample,
        collaboration_rate=collaboration_rate,
        n_exchanges=n_exchanges,
        n_jobs=n_jobs,
        verbose=True,
        random_state=seed,
    )
    print(found)


FIGURE = "Figure 2 alone, on a table of your own"


def reproduce(
    *,
    out: Annotated[Path, option(None, "The folder for tables and figures.", metavar="DIR")],
    data: Annotated[
        Path | None, option(None, "The folder of the nine tables. Default: OpenML.", metavar="DIR")
    ] = None,
    table: Annotated[
        list[str] | None, option(None, "Only this one of the nine. Repeatable.", metavar="NAME")
    ] = None,
    n_splits: Annotated[int, option(None, "Random splits of each table.", metavar="N")] = 30,
    n_jobs: Jobs = None,
    figure_2: Annotated[
        str | None, option(FIGURE, "The table.", "--figure-2", metavar="DATA")
    ] = None,
    target: Annotated[str | None, option(FIGURE, "Its column of labels.", metavar="COLUMN")] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    reading: Reading,
) -> None:
    """Rerun the paper's experiments, and write their tables and figures."""
    if (figure_2 is None) != (target is None):
        raise ValueError("--figure-2 and --target go together.")
    from collaboost import study

    if figure_2 is None or target is None:
        study.reproduce(
            out, data=data, tables=table, n_splits=n_splits, n_jobs=n_jobs, verbose=True
        )
        say(f"Wrote {out / 'tables.md'}, with splits.csv and four figures beside it.")
        return
    rows = _read(figure_2, reading, target, ignore, categorical)
    out.mkdir(parents=True, exist_ok=True)
    study.plot_auroc_curves(rows.X, rows.y, title=Path(figure_2).name).savefig(out / "figure-2.png")
    say(f"Wrote {out / 'figure-2.png'}")
