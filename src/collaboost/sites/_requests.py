"""The coordinator's side of each round trip: writing the requests, and reading the replies."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature
from collaboost._messages import quoted
from collaboost._solver.sums import Noise, Scores
from collaboost._solver.tables import shape_of
from collaboost._training.sites.expansion import Expansion, completed
from collaboost._training.sites.parameters import Parameters
from collaboost.sites._agreement import Agreement
from collaboost.sites._messages import (
    Binning,
    Description,
    Figures,
    Functions,
    Message,
    Plan,
    Runs,
    ScoreTable,
    Send,
    Study,
    Sums,
    packed,
    unpacked,
)


class Refused(ValueError):
    def __init__(self, site: str, reason: object) -> None:
        super().__init__(f"Site {quoted(site)} refused. {reason}")
        self.site = site


class Coordinator:
    """Lists are in the order of `names`."""

    def __init__(self, names: Sequence[str], send: Send) -> None:
        self.names, self._send, self.n_round_trips = sorted(names), send, 0
        self.plans: list[Plan] = []

    def _ask(self, kind: str, requests: Sequence[Message]) -> list[Message]:
        self.n_round_trips += 1
        replies = self._send({n: {"kind": kind, **own} for n, own in zip(self.names, requests)})
        for name in self.names:
            if name not in replies:
                raise ValueError(f"Site {quoted(name)} did not answer.")
            if replies[name]["kind"] != kind:
                raise Refused(name, replies[name].get("reason", "It sent another kind of reply."))
        return [replies[name] for name in self.names]

    def describe(self, study: Study) -> dict[str, Description]:
        replies = self._ask("description", [{"study": study}] * len(self.names))
        return dict(zip(self.names, cast(list[Description], replies)))

    def plan(
        self, study: Study, agreed: Agreement, weight_unit: float, site_intercepts: bool
    ) -> None:
        """Every later request repeats it, so that a site need remember nothing."""
        fields, scaling = agreed.loss.model_fields(), dict(vars(agreed.scaling))
        start = scaling.pop("start")
        self.plans = [
            Plan(
                study=study if agreed.exposure is None else study | {"exposure": agreed.exposure},
                features=list(map(_binning, agreed.features)),
                site_level=name if site_intercepts else None,
                link=fields["link"],
                classes=agreed.loss.labels or None,
                loss=fields["loss"],
                weight_unit=weight_unit,
                scaling=scaling,
                start=start.tolist(),
            )
            for name in self.names
        ]

    def count(self) -> list[dict[str, Runs]]:
        """By column."""
        replies = self._ask("runs", [{"plan": plan} for plan in self.plans])
        by_site = (cast(list[Runs], reply["columns"]) for reply in replies)
        return [dict(zip(self.names, own)) for own in zip(*by_site)]

    def _at(self, sites: Sequence[Parameters], scores: Scores) -> list[dict[str, object]]:
        tables = _score_tables(scores)
        return [
            {"plan": plan, "functions": _functions(site), "scores": tables}
            for plan, site in zip(self.plans, sites)
        ]

    def sums(self, sites: Sequence[Parameters], scores: Scores, with_gram: bool) -> list[Expansion]:
        replies = self._ask(
            "sums", [own | {"with_gram": with_gram} for own in self._at(sites, scores)]
        )
        return list(map(_expansion, sites, cast(list[Sums], replies)))

    def figures(
        self,
        sites: Sequence[Parameters],
        scores: Scores,
        covariances: Sequence[Floats],
        without_site: Sequence[Scores | None],
        centre: float,
    ) -> list[Figures]:
        requests = self._at(sites, scores)
        for request, covariance, without in zip(requests, covariances, without_site):
            request["covariance"], request["centre"] = packed(covariance), centre
            request["scores_without_site"] = without and _score_tables(without)
        return cast(list[Figures], self._ask("figures", requests))


def _binning(feature: Feature) -> Binning:
    return Binning(
        name=feature.name,
        kind=feature.kind,
        unit=feature.unit,
        cuts=feature.cuts.tolist(),
        special=list(feature.special),
        levels=list(feature.levels),
        pools_levels=feature.rare is not None,
    )


def _score_tables(scores: Scores) -> list[ScoreTable]:
    return [
        {
            "columns": [column.index for column in table],
            "cell_of_bin": [column.places.tolist() for column in table],
            "values": packed(values.reshape(*shape_of(table), -1)),
        }
        for table, values in zip(scores.layout.tables, scores.layout.split(scores.values))
    ]


def _functions(site: Parameters) -> Functions:
    return {
        "curves": [(column, packed(own)) for column, own in site.curves.items()],
        "pairs": [(*pair, own.tolist()) for pair, own in site.products.items()],
        "runs": list(site.detailed),
    }


def _expansion(site: Parameters, reply: Sums) -> Expansion:
    places = site.places
    gradient = unpacked(reply["gradient"])
    matrices = np.full((gradient.shape[1], site.size, site.size), np.nan)
    for block in reply["blocks"]:
        rows = places[tuple(block["table"])][:, None]
        columns = np.concatenate([places[tuple(other)] for other in block["others"]])
        matrices[:, rows, columns] = matrices[:, columns, rows] = unpacked(block["sums"])
    return Expansion(
        gradient,
        completed(site, matrices) if reply["blocks"] else matrices[:0],
        unpacked(reply["squares"]),
        Noise(**reply["noise"]),
        dict(zip(site.detailed, map(unpacked, reply["by_run"]))),
    )
