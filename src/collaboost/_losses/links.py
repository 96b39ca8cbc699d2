"""Links: how a score, which is a sum of terms, stands for a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias, TypeVar

LinkName: TypeAlias = Literal["logit", "softmax", "identity", "log"]
# An array, a piece of SQL, or a node of an ONNX graph.
Expression = TypeVar("Expression")


@dataclass(frozen=True)
class Link:
    """The link of a quantity. This one is the identity: terms add up to the prediction."""

    name: ClassVar[LinkName] = "identity"

    def inverse(self, score: Expression, exp: Callable[[Expression], Expression]) -> Expression:
        return score


@dataclass(frozen=True)
class LogLink(Link):
    name = "log"

    def inverse(self, score: Expression, exp: Callable[[Expression], Expression]) -> Expression:
        return exp(score)


IDENTITY, LOG = Link(), LogLink()
