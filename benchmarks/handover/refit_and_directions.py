"""`refit` against glum, statsmodels and lifelines, and `monotone="auto"` against optbinning."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from lifelines import CoxPHFitter
from optbinning import OptimalBinning

from benchmarks.common.tables import DATA
from collaboost import CollaboostClassifier, CollaboostRegressor, CollaboostSurvival
from collaboost._model.terms import Term


def years(path, n_rows):
    table = pd.read_csv(DATA / path).sample(frac=1, random_state=0)[:n_rows]
    return table[: len(table) // 3], table[len(table) // 3 :]


def cells(model, X):
    """A column for each of a term's values but its first."""
    values = model._scorer.read(X).values
    lines = (
        Term(t.axes, 1.0 * (t.values == np.unique(t.values[t.counts > 0])[1:])) for t in model.terms
    )
    return np.hstack([each.evaluate(model.all_features, values) for each in lines])


def check(name, old, new, X, expected):
    """The peers have no prior, so a change that is within its noise is larger there."""
    before, after = (model.decision_function(X) - expected for model in (old, new))
    print(
        f"{name}: scores differ by {after.std():.4f} as a root mean square, and at most "
        f"{np.abs(after - after.mean()).max():.3f}. Before the refit it was {before.std():.4f}."
    )
    assert after.std() < 0.06 * expected.std() and after.std() < before.std() / 2


def refits():
    first, later = years("suite/credit_default.csv.gz", 30_000)
    estimator = CollaboostClassifier(interactions=0, max_cells=30, random_state=0)
    old = estimator.fit(first.drop(columns="class"), first["class"]).model_
    design = sm.add_constant(cells(old, later))
    peer = sm.Logit(later["class"], design).fit(disp=False).params.to_numpy()
    check("statsmodels", old, old.refit(later, later["class"]), later, design @ peer)

    first, later = years("counts/belgian_motor_counts.csv.gz", 150_000)
    estimator = CollaboostRegressor(
        loss="poisson", exposure="exposure", interactions=0, max_cells=25
    )
    old = (
        estimator.set_params(random_state=0)
        .fit(first.drop(columns="target"), first["target"])
        .model_
    )
    design, rates = cells(old, later), later["target"] / later["exposure"]
    peer = GeneralizedLinearRegressor(family="poisson", alpha=0)
    peer.fit(design, rates, sample_weight=later["exposure"])
    check("glum", old, old.refit(later, later["target"]), later, np.log(peer.predict(design)))

    first, later = years("survival/life_policy_lapse.csv.gz", 24_000)
    outcome, estimator = (
        ["time", "event"],
        CollaboostSurvival(interactions=0, max_cells=20, random_state=0),
    )
    old = estimator.fit(first.drop(columns=outcome), first[outcome]).model_
    design = cells(old, later)
    table = pd.DataFrame(design, later.index).add_prefix("cell").join(later[outcome])
    peer = CoxPHFitter().fit(table, *outcome).params_.to_numpy()
    check("lifelines", old, old.refit(later, later[outcome]), later, design @ peer)


def directions():
    """Of each numeric column by itself, wherever it gets a term."""
    n_columns, others = 0, []
    for name in "german_credit.csv", "credit_default.csv.gz", "saheart.csv", "adult.csv.gz":
        table = pd.read_csv(DATA / "suite" / name)[:5000]
        y = pd.factorize(table.pop("class"), sort=True)[0]
        for column in table.select_dtypes("number"):
            estimator = CollaboostClassifier(monotone={column: "auto"}, random_state=0)
            model = estimator.fit(table[[column]], y, counts=np.ones(len(y))).model_
            peer = OptimalBinning(monotonic_trend="auto_asc_desc").fit(table[column], y)
            rates = peer.binning_table.build()["Event rate"].to_numpy()[: len(peer.splits) + 1]
            if model.terms and len(rates) > 1:
                n_columns += 1
                if np.sign(rates[-1] - rates[0]) != model.info["monotone"][column]:
                    ours = model.evaluate(table, y)["metrics"]["log_loss"]
                    chances = peer.transform(table[column], metric="event_rate")
                    theirs = -np.mean(np.log(np.where(y, chances, 1 - chances)))
                    others.append(f"{column}, with a log loss of {ours:.4f} against {theirs:.4f}")
                    assert ours < theirs, others[-1]
    print(
        f"optbinning: the same direction on {n_columns - len(others)} of {n_columns} columns.",
        *others,
    )


def main():
    refits()
    directions()
