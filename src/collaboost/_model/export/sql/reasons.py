"""Each row's largest reasons, in SQL."""

from collaboost._losses.quantiles import QuantilesLoss
from collaboost._model.core import ModelCore
from collaboost._model.export.sql.dialect import ranks_of, sum_of
from collaboost._model.export.sql.layers import Layers
from collaboost._model.reasons import Ranking


def ranked_reasons(
    model: ModelCore, ranking: Ranking, layers: Layers, terms: list[list[str]], scores: list[str]
) -> dict[str, str]:
    """By column. Each reason gets a whole number of its own, and a layer finds the next largest."""
    effects, dialect = _effects(model, ranking, layers, terms, scores), layers.dialect
    push = {"up": "{}", "down": "-{}", None: "ABS({})"}[ranking.direction].format
    half, step = map(dialect.exact, (ranking.step / 2, ranking.step))
    n_names = len(ranking.names)
    keys = layers.add(
        (f"order of {name}", f"FLOOR(({push(own)} + {half}) / ({step})) * {n_names} - {index}")
        for index, (name, own) in enumerate(zip(ranking.names, effects))
    )
    floor = (ranking.least_steps - 1) * n_names  # A reason's number is above it.
    wording = (ranking.wording.get(name) for name in ranking.names)
    results = {
        "": list(map(dialect.text, ranking.names)),
        "_effect": effects,
        "_factor": list(map(dialect.exp, effects)),
        "_text": ["NULL" if each is None else dialect.text(each) for each in wording],
    }
    found, left = {}, keys
    for rank in range(1, ranking.n_ranks + 1):
        (top,) = layers.add([(f"order of reason {rank}", dialect.greatest_of(left))])
        left = [f"CASE WHEN {key} < {top} THEN {key} ELSE {floor} END" for key in keys]
        for ending, own in results.items():
            cases = " ".join(f"WHEN {key} THEN {each}" for key, each in zip(keys, own))
            choice = f"CASE WHEN {top} > {floor} THEN CASE {top} {cases} END END"
            found[f"reason_{rank}{ending}"] = choice
    return found


def _effects(
    model: ModelCore, ranking: Ranking, layers: Layers, terms: list[list[str]], scores: list[str]
) -> list[str]:
    """Of each reason, on the output that decides the prediction."""
    means, tests = model._term_means, _deciding_tests(model, layers, scores)

    def effect(own: list[int], output: int) -> str:
        total = sum_of([terms[index][output] for index in own])
        return f"{ranking.sign} * ({total} - ({layers.dialect.number(means[own, output].sum())}))"

    def deciding_effect(own: list[int]) -> str:
        cases = "".join(f"WHEN {test} THEN {effect(own, k)} " for k, test in enumerate(tests))
        return f"CASE {cases}END" if tests else effect(own, 0)

    found = map(deciding_effect, ranking.terms)
    return layers.add((f"effect of {name}", own) for name, own in zip(ranking.names, found))


def _deciding_tests(model: ModelCore, layers: Layers, scores: list[str]) -> list[str]:
    """For each of several outputs, whether it decides the prediction."""
    if len(scores) == 1:
        return []
    scores = layers.add(("sum of terms", each) for each in scores)
    if isinstance(model._loss, QuantilesLoss):
        return [f"{rank} = {model._loss.middle + 1}" for rank in ranks_of(scores)]
    (top,) = layers.add([("top class score", layers.dialect.greatest_of(scores))])
    return [f"{score} = {top}" for score in scores]
