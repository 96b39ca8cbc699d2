"""Does any rule of exchange pay? NAME is choose, confirm or pool.

The measure is log loss on clean test labels, over that of the same ensemble without exchange.
A rule that takes k times as long meets the mean of k such ensembles. Both stop by a validation
set, because exchanged rows spoil out-of-bag votes. A rule is confirmed for a setting if it gained
on the tuning tables, and on the held-out ones passes a test corrected for every rule and setting.
"""

import time
from unittest.mock import patch

import numpy as np
from scipy.stats import wilcoxon
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks.common import tables
from benchmarks.common.quality import cross_validate
from benchmarks.common.results import read, write
from benchmarks.paper.exchange_rules import RULES, View
from collaboost import CollaboostClassifier
from collaboost._boosting.bags import MEMBER_BITS
from collaboost._training import blocks, boosters

NOISE = {"10% noise": 0.1, "20% noise": 0.2}
SETTINGS = ["clean", *NOISE, "tiny subsets", "skewed shards"]
MOST_ROWS, LARGE, TINY_SHARE, MOST_CONTROLS = 3000, 3000, 0.03, 4


ALL_RULES = [*RULES, "peer_review"]


def as_exchange(rule):
    """A rule from exchange_rules.py, or none, in the place of the packaged one."""
    ever_held = None

    def exchange(booster):
        nonlocal ever_held
        n, loss = booster.n_training, booster.row_scores
        held = (loss.in_bag[:n, None] & MEMBER_BITS) > 0
        ever_held = held.copy() if ever_held is None else ever_held | held
        scores = np.concatenate([each[0] for each in loss.scores.values()])[:n]
        rng = np.random.default_rng(booster.state.round)
        rule(View(loss.target[:n], scores, held, ever_held, loss.weights[:n], rng))
        loss.in_bag[:n] = held @ MEMBER_BITS
        return 0

    return lambda groups: exchange if rule else lambda booster: 0


def tiny_bags(labels, groups, seed):
    return (np.random.default_rng(seed).random((len(labels), 16)) < TINY_SHARE) @ MEMBER_BITS


def skewed_bags(labels, groups, seed):
    """Disjoint shards, among which each class is spread by a Dirichlet(1) draw."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.ones(16), size=2).cumsum(axis=1)
    return MEMBER_BITS[(rng.random((len(labels), 1)) > shares[labels, :-1]).sum(axis=1)]


def scores_and_time(rule, setting, fit, stop, X_test, seed):
    bags = {"tiny subsets": tiny_bags, "skewed shards": skewed_bags}.get(setting, blocks.draw_bags)
    exchange = boosters.PeerReview if rule == "peer_review" else as_exchange(RULES.get(rule))
    classifier = CollaboostClassifier(
        simplify=False,
        interactions=0,
        exchange="peer_review",
        max_rounds=1000,
        n_jobs=1,
        random_state=seed,
    )
    with patch.object(boosters, "PeerReview", exchange), patch.object(blocks, "draw_bags", bags):
        started = time.process_time()
        classifier.fit(*fit, validation=stop)
        return classifier.decision_function(X_test), time.process_time() - started


def with_noise(labels, setting, seed):
    return labels ^ (np.random.default_rng(seed).random(len(labels)) < NOISE.get(setting, 0))


def loss_ratios(name, setting, rules):
    table = tables.load(name, None if setting == "tiny subsets" else MOST_ROWS)
    if setting == "tiny subsets":
        if len(table.y) < LARGE:
            return {}
        table = tables.load(name, 8000)
    losses = {rule: np.zeros(2) for rule in rules}
    for fold, (train, test) in enumerate(table.folds()):
        y = with_noise(table.y[train], setting, fold)
        X_fit, X_stop, y_fit, y_stop = train_test_split(
            table.X.iloc[train], y, test_size=0.2, stratify=y, random_state=fold
        )
        data = setting, (X_fit, y_fit), (X_stop, y_stop), table.X.iloc[test]
        controls = [scores_and_time(None, *data, 0)]
        for rule in rules:
            scores, seconds = scores_and_time(rule, *data, 0)
            count = int(np.clip(round(seconds / controls[0][1]), 1, MOST_CONTROLS))
            controls += [scores_and_time(None, *data, s) for s in range(len(controls), count)]
            control = np.mean([each for each, _ in controls[:count]], axis=0)
            signs = 2 * table.y[test] - 1
            losses[rule] += np.logaddexp(0, -signs * np.array([scores, control])).sum(axis=1)
    return {rule: ours / control for rule, (ours, control) in losses.items()}


def run(part):
    names = [name for name in tables.parts()[part] if name != "lung_cancer"]
    ratios = {}
    for setting in SETTINGS:
        found = {name: loss_ratios(name, setting, ALL_RULES) for name in names}
        ratios[setting] = {r: {n: f[r] for n, f in found.items() if f} for r in ALL_RULES}
        print(setting, {r: median(v) for r, v in ratios[setting].items()}, flush=True)
    return ratios


def median(by_table):
    return round(float(np.median(list(by_table.values()))), 4)


def pool():
    """Peer review on skewed shards, over the usual bags on the same rows."""
    ratios = {}
    for name in tables.parts()["held out"] + tables.names_in("large"):
        table, losses = tables.load(name, MOST_ROWS), np.zeros(2)
        for fold, (train, test) in enumerate(table.folds()):
            X, y = table.X.iloc[train], table.y[train]
            X_fit, X_stop, y_fit, y_stop = train_test_split(
                X, y, test_size=0.2, stratify=y, random_state=fold
            )
            data = (X_fit, y_fit), (X_stop, y_stop), table.X.iloc[test], 0
            arms = ("peer_review", "skewed shards"), (None, "clean")
            scores = np.array([scores_and_time(*arm, *data)[0] for arm in arms])
            losses += np.logaddexp(0, (1 - 2 * table.y[test]) * scores).sum(axis=1)
        ratios[name] = losses[0] / losses[1]
    write("exchange-pooling", {"ratios": ratios})


def choose():
    write("exchange-choice", {"ratios": run("tuning")})


def confirm():
    tuning = read("exchange-choice")["ratios"]
    tests = [
        {"setting": setting, "rule": rule, "ratios": ratios}
        for setting, by_rule in run("held out").items()
        for rule, ratios in by_rule.items()
    ]
    for test in tests:
        test["p"] = wilcoxon(np.log(list(test["ratios"].values()))).pvalue
    adjusted = 0.0
    for rank, test in enumerate(sorted(tests, key=lambda test: test["p"])):
        test["holm"] = adjusted = max(adjusted, min(1.0, (len(tests) - rank) * test["p"]))
        test["chosen"] = median(tuning[test["setting"]][test["rule"]]) < 1
        test["confirmed"] = bool(test["chosen"] and adjusted < 0.05 and median(test["ratios"]) < 1)
    write("exchange-confirmation", {"tests": tests})
    option_against_defaults()


def option_against_defaults():
    """What a user gets: `exchange="peer_review"` over plain defaults, with no validation set."""
    found = {}
    for setting in "clean", *NOISE:
        for name in tables.parts()["held out"]:
            table, scores = tables.load(name, MOST_ROWS), {}
            for exchange in None, "peer_review":

                def fitter(X, y, task, n_jobs, exchange=exchange, setting=setting):
                    classifier = CollaboostClassifier(
                        simplify=False, exchange=exchange, n_jobs=1, random_state=0
                    )
                    return classifier.fit(X, with_noise(y, setting, 0)).predict_proba

                scores[exchange or "defaults"] = cross_validate(fitter, table)
            found.setdefault(setting, {})[name] = scores
    write("exchange-confirmation", {"option": found})


def main(*names):
    parts = {"choose": choose, "confirm": confirm, "pool": pool}
    with threadpool_limits(1):
        loss_ratios("heart", "clean", ALL_RULES)  # Loads the kernels before any time is taken.
        for name in names or parts:
            parts[name]()
