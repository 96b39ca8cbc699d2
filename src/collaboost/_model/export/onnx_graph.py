"""A model as an ONNX graph that computes in doubles.

`TreeEnsembleRegressor` would round to float32, and a double `Sigmoid` loses the tails, so cells
are found with `Greater` and `LabelEncoder`, and tables are read with `Gather`.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from collaboost._compute.jit import Array
from collaboost._features.feature import Feature
from collaboost._losses.links import TIE
from collaboost._model.terms import Term

try:
    from onnx import ModelProto, TensorProto, helper, numpy_helper
except ImportError:
    raise ImportError("ONNX export needs onnx: install collaboost's 'onnx' extra.") from None

if TYPE_CHECKING:
    from collaboost._model.model import AdditiveModel

# The newest that onnxruntime is known to load.
IR_VERSION, OPSET, ML_OPSET = 10, 18, 2
RESERVED = ("prediction", "probabilities", "score", "offset")


class _Graph:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any) -> str:
        name = f"{self.prefix}c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, operation: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Inputs are names, or values that become constants."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        output = output or f"{self.prefix}n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def cells(self, feature: Feature, name: str) -> str:
        if feature.kind == "categorical":
            cell_of = {"": feature.missing_cell} | {v: i for i, v in enumerate(feature.levels)}
            return self.add(
                "LabelEncoder",
                name,
                domain="ai.onnx.ml",
                keys_strings=list(cell_of),
                values_int64s=list(cell_of.values()),
                default_int64=feature.missing_cell + 1,
            )
        # A binary search, so that memory does not grow with rows × cuts.
        depth = max(1, len(feature.cuts).bit_length())
        cuts = self.constant(np.append(feature.cuts, np.full(2**depth - len(feature.cuts), np.inf)))
        cell = self.constant(np.int64(0))
        for step in 2 ** np.arange(depth, dtype=np.int64)[::-1]:
            above = self.add(
                "Greater", name, self.add("Gather", cuts, self.add("Add", cell, step - 1))
            )
            cell = self.add("Where", above, self.add("Add", cell, step), cell)
        return self.add("Where", self.add("IsNaN", name), np.int64(feature.missing_cell), cell)

    def lookup(self, term: Term, cells: dict[int, str]) -> str:
        index = cells[term.features[0]]
        if len(term.features) == 2:
            down = self.add("Gather", term.axes[0].astype(np.int64) * term.values.shape[1], index)
            across = self.add("Gather", term.axes[1].astype(np.int64), cells[term.features[1]])
            index = self.add("Add", down, across)
        return self.add("Gather", term.values.reshape(-1, term.values.shape[-1]), index)

    def classify(self, score: str, classes: Array) -> None:
        axis, by_class = np.array([1]), score
        if len(classes) == 2:
            # Scores of (TIE, s) give the first class to a tie; those of (0, s) give the sigmoid.
            zero = self.add("Sub", score, score)
            by_class = self.add("Concat", self.add("Add", zero, TIE), score, axis=1)
            score = self.add("Concat", zero, score, axis=1)
        odds = self.add("Exp", self.add("Sub", score, self.add("ReduceMax", score, axis)))
        self.add("Div", odds, self.add("ReduceSum", odds, axis), output="probabilities")
        self.add(
            "Gather", classes, self.add("ArgMax", by_class, axis=1, keepdims=0), output="prediction"
        )


def to_onnx(model: "AdditiveModel") -> ModelProto:
    used = sorted({feature for term in model.terms for feature in term.features}) or [0]
    taken = {feature.name for feature in model.features}
    prefix = "_"
    while any(name.startswith(prefix) for name in taken):
        prefix += "_"
    graph, inputs, cells = _Graph(prefix), [], {}
    for index in used:
        feature, name = model.features[index], model.features[index].name
        while name in RESERVED or not name or (name != feature.name and name in taken):
            name += "'"
        kind = TensorProto.STRING if feature.kind == "categorical" else TensorProto.DOUBLE
        inputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))
        cells[index] = graph.cells(feature, name)
    n_outputs = len(model.intercept)
    score = graph.add(
        "Gather", np.tile(model.intercept, (model.features[used[0]].n_cells, 1)), cells[used[0]]
    )
    for term in model.terms:
        score = graph.add("Add", score, graph.lookup(term, cells))
    if model.uses_offset:
        inputs.append(
            helper.make_tensor_value_info("offset", TensorProto.DOUBLE, ["rows", n_outputs])
        )
        score = graph.add("Add", score, "offset")
    graph.add("Identity", score, output="score")
    outputs: list[tuple[str, int, list[Any]]] = [("score", TensorProto.DOUBLE, ["rows", n_outputs])]
    if model.classes is None:
        mean = graph.add("Exp", score) if model.link == "log" else score
        graph.add("Reshape", mean, np.array([-1]), output="prediction")
        outputs.insert(0, ("prediction", TensorProto.DOUBLE, ["rows"]))
    else:
        classes = model.classes.astype(object) if model.classes.dtype.kind == "U" else model.classes
        graph.classify(score, classes)
        outputs[:0] = [
            ("prediction", helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"]),
            ("probabilities", TensorProto.DOUBLE, ["rows", len(classes)]),
        ]
    described = [helper.make_tensor_value_info(*output) for output in outputs]
    return helper.make_model(
        helper.make_graph(graph.nodes, "collaboost", inputs, described, graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", ML_OPSET)],
        producer_name="collaboost",
    )
