"""A model as an ONNX graph that computes in doubles.

`TreeEnsembleRegressor` would round to float32, and a double `Sigmoid` loses the tails, so cells
are found with `Greater` and `LabelEncoder`, and tables are read with `Gather`.
"""

from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Values
from collaboost._features.calendar import column_of
from collaboost._features.calendar_parts import WEEKDAY, WEEKDAYS, Part
from collaboost._features.feature import Feature, spellings_of
from collaboost._losses.classification import TIE
from collaboost._losses.links import Link
from collaboost._messages import quoted
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, LevelAxis
from collaboost._model.core import ModelCore
from collaboost._model.export.outputs import write_outputs
from collaboost._model.terms import Term, padded

try:
    from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
except ImportError:
    raise ImportError("ONNX export needs onnx: install collaboost's 'onnx' extra.") from None


# The newest that onnxruntime is known to load.
IR_VERSION, OPSET, ML_OPSET = 10, 18, 2
RESERVED = ("prediction", "probabilities", "score", "offset")
OPERATIONS = {"+": "Add", "*": "Mul", "/": "Div", "%": "Mod"}


# The name, type and shape of an input or an output.
Output: TypeAlias = tuple[str, int, list[str | int]]


class _Graph:
    score = "score"

    def __init__(self, prefix: str, missing_text: str) -> None:
        self.prefix, self.missing_text = prefix, missing_text
        self.exposure: str | None = None  # an input's name
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: ArrayLike) -> str:
        name = f"{self.prefix}c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(
        self,
        operation: str,
        *inputs: ArrayLike,
        output: str = "",
        domain: str | None = None,
        **attributes: object,
    ) -> str:
        """Inputs are names, or values that become constants."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        output = output or f"{self.prefix}n{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(operation, names, [output], None, None, domain, None, **attributes)
        )
        return output

    def part_of(self, date: str, part: Part) -> str:
        """As an input of that feature would be: a weekday's name, or a double."""
        is_missing = self.add("IsNaN", date)
        value = self.add("Cast", self.add("Where", is_missing, 0.0, date), to=TensorProto.INT64)
        for operation, operand in part.steps:
            value = self.add(OPERATIONS[operation], value, np.int64(operand))
        if part is WEEKDAY:
            number = self.add("Where", is_missing, np.int64(len(WEEKDAYS)), value)
            return self.add("Gather", np.array([*WEEKDAYS, self.missing_text], object), number)
        return self.add("Where", is_missing, np.nan, self.add("Cast", value, to=TensorProto.DOUBLE))

    def cells(self, axis: Axis, feature: Feature, name: str) -> str:
        if isinstance(axis, LevelAxis):
            if feature.has_missing and self.missing_text in feature.levels:
                raise ValueError(
                    f"Column {quoted(feature.name)} has both missing values and the level "
                    f"{self.missing_text!r}, which the graph would take for one. Choose another "
                    "text to stand for a missing level, as missing_text."
                )
            cell_of = dict.fromkeys(
                ["", self.missing_text, *map(str, feature.missing_codes)], axis.missing
            )
            cell_of |= zip(feature.levels, axis.groups.tolist())
            cell_of |= {
                text: axis.missing if level is None else cell_of[level]
                for text, level in feature.spellings
                if text not in cell_of
            }
            return self.add(
                "LabelEncoder",
                name,
                domain="ai.onnx.ml",
                keys_strings=list(cell_of),
                values_int64s=list(cell_of.values()),
                default_int64=axis.unseen,
            )
        assert isinstance(axis, IntervalAxis)
        # A binary search, so that memory does not grow with rows × cuts.
        depth = max(1, len(axis.edges).bit_length())
        cuts = self.constant(np.append(axis.edges, np.full(2**depth - len(axis.edges), np.inf)))
        cell = self.constant(np.int64(0))
        for step in 2 ** np.arange(depth, dtype=np.int64)[::-1]:
            pivot = self.add("Gather", cuts, self.add("Add", cell, step - 1))
            above = self.add("Greater", name, pivot)
            cell = self.add("Where", above, self.add("Add", cell, step), cell)
        cell = self.add("Gather", np.append(axis.bands_of(axis.edges), len(axis.cuts)), cell)
        for own, code in enumerate(axis.special, axis.n_values):
            for number in spellings_of(code):
                cell = self.add("Where", self.add("Equal", name, number), np.int64(own), cell)
        is_missing = self.add("IsNaN", name)
        for number in map(float, feature.missing_codes):
            is_missing = self.add("Or", is_missing, self.add("Equal", name, number))
        return self.add("Where", is_missing, np.int64(axis.missing), cell)

    def position(self, axis: Axis, feature: Feature, name: str) -> tuple[str, str | None]:
        """The rows' cells and, along knots, their shares of the next, as a column."""
        if not isinstance(axis, KnotAxis):
            return self.cells(axis, feature, name), None
        band = self.cells(axis.bands, feature, name)
        cell, origin, width = (self.add("Gather", each, band) for each in axis.segments)
        share = self.add("Div", self.add("Sub", name, origin), width)
        share = self.add("Where", self.add("Greater", width, 0.0), share, 0.0)
        return cell, self.add("Unsqueeze", share, np.array([1]))

    def lookup(self, table: Floats, positions: Sequence[tuple[str, str | None]]) -> str:
        cells, shares = zip(*positions)
        # Along knots, every cell gets a next one.
        table = padded(table, [n + (share is not None) for n, share in zip(table.shape, shares)])
        index, strides = cells[0], [1]
        if len(cells) == 2:
            index = self.add("Add", self.add("Mul", index, np.int64(table.shape[1])), cells[1])
            strides = [table.shape[1], 1]
        flat = self.constant(table.reshape(-1, table.shape[-1]))

        def read(at: str, along: int) -> str:
            if along == len(cells):
                return self.add("Gather", flat, at)
            start = read(at, along + 1)
            if shares[along] is None:
                return start
            end = read(self.add("Add", at, np.int64(strides[along])), along + 1)
            rise = self.add("Mul", shares[along], self.add("Sub", end, start))
            return self.add("Add", start, rise)

        return read(index, 0)

    def quantity(self, link: Link) -> list[Output]:
        mean = link.inverse(self.score, lambda score: self.add("Exp", score))
        mean = self.add("Reshape", mean, np.array([-1]))
        if self.exposure is not None:  # A graph cannot fail, so a wrong exposure gives NaN.
            is_valid = self.add("GreaterOrEqual", self.exposure, 0.0)
            mean = self.add("Mul", mean, self.add("Where", is_valid, self.exposure, np.nan))
        self.add("Identity", mean, output="prediction")
        return [("prediction", TensorProto.DOUBLE, ["rows"])]

    def quantiles(self, link: Link, count: int) -> list[Output]:
        inputs = [link.inverse(self.score, lambda s: self.add("Exp", s)), self.constant([count])]
        outputs = ["prediction", f"{self.prefix}order"]
        self.nodes.append(helper.make_node("TopK", inputs, outputs, largest=0))
        return [("prediction", TensorProto.DOUBLE, ["rows", count])]

    def two_classes(self, classes: Values) -> list[Output]:
        # Scores of (TIE, s) give the first class to a tie; those of (0, s) give the sigmoid.
        zero = self.add("Sub", self.score, self.score)
        ranking = self.add("Concat", self.add("Add", zero, TIE), self.score, axis=1)
        return self._classify(self.add("Concat", zero, self.score, axis=1), ranking, classes)

    def many_classes(self, classes: Values) -> list[Output]:
        return self._classify(self.score, self.score, classes)

    def _classify(self, scores: str, ranking: str, classes: Values) -> list[Output]:
        classes = classes.astype(object) if classes.dtype.kind == "U" else classes
        axis = np.array([1])
        odds = self.add("Exp", self.add("Sub", scores, self.add("ReduceMax", scores, axis)))
        self.add("Div", odds, self.add("ReduceSum", odds, axis), output="probabilities")
        likeliest = self.add("ArgMax", ranking, axis=1, keepdims=0)
        self.add("Gather", classes, likeliest, output="prediction")
        return [
            ("prediction", helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"]),
            ("probabilities", TensorProto.DOUBLE, ["rows", len(classes)]),
        ]


def _input_name(name: str, taken: Collection[str], reserved: Collection[str]) -> str:
    found = name
    while found in reserved or not found or (found != name and found in taken):
        found += "'"
    return found


def to_onnx(model: ModelCore, coverage: float | None, missing_text: str) -> ModelProto:
    features, n_outputs = model.all_features, len(model.intercept)
    # Even a constant model needs an input, to count the rows.
    exposure = {model._exposure_index} if model._exposure_index is not None else set()
    terms = [*model.terms, *(() if coverage is None else model._intervals.terms)]
    in_terms = sorted({index for term in terms for index in term.features})
    used = sorted({column_of(index, features) for index in in_terms} | exposure) or [0]
    taken, prefix = {feature.name for feature in features}, "_"
    while any(name.startswith(prefix) for name in taken):
        prefix += "_"
    reserved = RESERVED if coverage is None else (*RESERVED, "interval")
    graph = _Graph(prefix, missing_text)
    names = {i: _input_name(features[i].name, taken, reserved) for i in used}
    graph.exposure = next((names[index] for index in exposure), None)
    inputs: list[Output] = [
        (
            name,
            TensorProto.STRING if features[i].kind == "categorical" else TensorProto.DOUBLE,
            ["rows"],
        )
        for i, name in names.items()
    ]
    shape = graph.add("Concat", graph.add("Shape", names[used[0]]), np.array([n_outputs]), axis=0)
    for index in in_terms:
        if (source := features[index].calendar) is not None:
            names[index] = graph.part_of(names[source.date], source.part)

    def summed(intercept: Floats, terms: Sequence[Term]) -> str:
        total = graph.add("Expand", intercept, shape)
        for term in terms:
            places = [graph.position(a, features[a.feature], names[a.feature]) for a in term.axes]
            total = graph.add("Add", total, graph.lookup(term.values, places))
        return total

    score = summed(model.intercept, model.terms)
    if model.uses_offset:
        inputs.append(("offset", TensorProto.DOUBLE, ["rows", n_outputs]))
        score = graph.add("Add", score, "offset")
    graph.add("Identity", score, output=graph.score)
    outputs = write_outputs(model._loss, graph)
    outputs.append((graph.score, TensorProto.DOUBLE, ["rows", n_outputs]))
    if coverage is not None:
        intervals = model._intervals
        spread = graph.add("Exp", summed(intervals.intercept, intervals.terms))
        centre = graph.add("Reshape", "prediction", np.array([-1, 1]))
        ends = graph.add("Add", centre, graph.add("Mul", spread, intervals.ends(coverage)))
        floor = -np.inf if intervals.floor is None else intervals.floor
        graph.add("Max", ends, floor, output="interval")
        outputs.append(("interval", TensorProto.DOUBLE, ["rows", 2]))
    taken_in = [helper.make_tensor_value_info(*each) for each in inputs]
    given_out = [helper.make_tensor_value_info(*each) for each in outputs]
    return helper.make_model(
        helper.make_graph(graph.nodes, "collaboost", taken_in, given_out, graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", ML_OPSET)],
        producer_name="collaboost",
    )
