"""The options of `collaboost sites`: those that a holder gives, and those of the coordinator."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from collaboost._cli.estimator_options import AUTO, FLAGS, PAPER, EstimatorOptions, estimator_group
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    Categorical,
    ChosenTask,
    Entry,
    Event,
    Ignore,
    Positive,
    Seed,
    Target,
)
from collaboost._messages import quoted

LIMITS = "A site's limits"


@dataclass(frozen=True, kw_only=True)
class HolderOptions:
    target: Target
    event: Event = None
    entry: Entry = None
    ignore: Ignore = None
    categorical: Categorical = None
    min_cell_size: Annotated[
        int | None,
        option(LIMITS, "Send no value or count of fewer rows. Default: 10.", min=1, metavar="N"),
    ] = None
    min_rows: Annotated[
        int, option(LIMITS, "Refuse to take part with fewer rows.", min=1, metavar="N")
    ] = 30
    max_requests: Annotated[
        int, option(LIMITS, "Refuse once the log has so many messages.", min=1, metavar="N")
    ] = 200

    def applied_to(self, choice: EstimatorOptions) -> EstimatorOptions:
        """In a rehearsal, the one --min-cell-size holds for the model's cells too."""
        own = {"min_cell_size": self.min_cell_size} if self.min_cell_size else {}
        return replace(choice, given=choice.given | own)


@dataclass(frozen=True, kw_only=True)
class CoordinatorOptions:
    task: ChosenTask = None
    positive: Positive = None
    seed: Seed = 0
    site_intercepts: Annotated[
        bool, option(AUTO, "Fit an intercept for each site.", "--site-intercepts")
    ] = False


NEED_THE_ROWS = [
    "method",
    "simplify",
    "exchange",
    "class_weight",
    "quantile",
    "level_groups",
    "missing_as",
    "required_columns",
    "prediction_intervals",
    "calendar",
    "learning_rate",
    "max_rounds",
    *(name for name, flag in FLAGS.items() if flag.panel == PAPER),
]

ModelOptions = Annotated[EstimatorOptions, estimator_group(NEED_THE_ROWS)]
# In a rehearsal, --min-cell-size is the holder's.
RehearsalOptions = Annotated[EstimatorOptions, estimator_group([*NEED_THE_ROWS, "min_cell_size"])]


def by_site(items: list[str]) -> dict[str, str]:
    """Paths by their sites' names. An item is a path, or NAME=PATH."""
    paths: dict[str, str] = {}
    for item in items:
        named = None if Path(item).exists() else re.fullmatch(r"([^=/\\]+)=(.+)", item)
        name, path = named.groups() if named else (Path(item.removesuffix(".gz")).stem, item)
        if path == "-":
            raise ValueError("A site needs a file, and cannot be read from standard input.")
        if name in paths:
            raise ValueError(f"Two sites are named {quoted(name)}. Name each, as in NAME={path}.")
        for other in (other for other in paths if Path(paths[other]).samefile(path)):
            raise ValueError(f"{path} is given for both {quoted(other)} and {quoted(name)}.")
        paths[name] = path
    return paths
