"""Our model and the peers', at their defaults. Each fitter returns a function that predicts.

Each imports its own library, so that a peer can run in an environment with its own pins.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split


def predictor(model, task, prepare=lambda X: X):
    predict = model.predict if task == "regression" else model.predict_proba
    return lambda X: predict(prepare(X))


def text_columns(X):
    return [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]


def ours(X, y, task, n_jobs, **options):
    from collaboost import CollaboostClassifier, CollaboostRegressor

    kind = CollaboostRegressor if task == "regression" else CollaboostClassifier
    return predictor(kind(n_jobs=n_jobs, random_state=0, **options).fit(X, y), task)


def ebm(X, y, task, n_jobs, **options):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kind = ExplainableBoostingRegressor if task == "regression" else ExplainableBoostingClassifier
    return predictor(kind(n_jobs=n_jobs, **options).fit(X, y), task)


def ebm_main_effects(X, y, task, n_jobs):
    return ebm(X, y, task, n_jobs, interactions=0)


def lightgbm(X, y, task, n_jobs, **options):
    """Stops 50 rounds after its best on a fifth of the training rows."""
    import lightgbm as lgb

    levels = {name: X[name].dropna().unique() for name in text_columns(X)}

    def prepare(frame):
        coded = {
            name: pd.Categorical(frame[name].where(frame[name].isin(known)), known)
            for name, known in levels.items()
        }
        return frame.assign(**coded).set_axis([f"x{i}" for i in range(X.shape[1])], axis=1)

    X_fit, X_stop, y_fit, y_stop = train_test_split(
        prepare(X), y, test_size=0.2, random_state=0, stratify=None if task == "regression" else y
    )
    kind = lgb.LGBMRegressor if task == "regression" else lgb.LGBMClassifier
    model = kind(n_estimators=5000, n_jobs=n_jobs, verbose=-1, random_state=0, **options)
    stop = lgb.early_stopping(50, verbose=False)
    model.fit(X_fit, y_fit, eval_set=[(X_stop, y_stop)], callbacks=[stop])
    return predictor(model, task, prepare)


def catboost(X, y, task, n_jobs):
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = text_columns(X)

    def prepare(frame):
        return frame.assign(**{name: frame[name].fillna("missing") for name in text})

    kind = CatBoostRegressor if task == "regression" else CatBoostClassifier
    model = kind(cat_features=text, thread_count=n_jobs, verbose=0, allow_writing_files=False)
    return predictor(model.fit(prepare(X), y), task, prepare)


def splines(X, y, task, n_jobs):
    """Cubic splines and one-hot levels, under a ridge penalty chosen by cross-validation."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.linear_model import LogisticRegressionCV, RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, SplineTransformer

    text = text_columns(X)
    numeric = [name for name in X if name not in text and X[name].nunique() > 1]
    curves = make_pipeline(
        SimpleImputer(strategy="median"),
        QuantileTransformer(n_quantiles=100),
        SplineTransformer(),
    )
    basis = make_column_transformer(
        (curves, numeric),
        (MissingIndicator(error_on_new=False), numeric),
        (OneHotEncoder(handle_unknown="ignore"), text),
    )
    penalties = np.logspace(-3, 3, 13)
    linear = (
        RidgeCV(penalties)
        if task == "regression"
        else LogisticRegressionCV(Cs=penalties, scoring="neg_log_loss", max_iter=1000)
    )
    return predictor(make_pipeline(basis, linear).fit(X, y), task)


PEERS = {
    "ebm": ebm,
    "ebm_main_effects": ebm_main_effects,
    "lightgbm": lightgbm,
    "catboost": catboost,
    "splines": splines,
}
# On 12,533 columns EBM would rank 78 million pairs, and the other two were stopped unfinished.
OUT_OF_REACH = {("lung_cancer", peer) for peer in ("ebm", "ebm_main_effects", "catboost")}
