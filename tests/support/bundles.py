"""Small real bundles, built without torch, whose answers can be worked out by hand.

The graph is a chain through `nodes` with weight 0.5 on each edge, unless `graph` is given.
"""

from itertools import pairwise

import numpy as np
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.forecasting import Forecasting
from upriver.models.bundle.manifest import Architecture, Manifest
from upriver.models.bundle.write import write_bundle
from upriver.models.data.tensors import Signature, TensorSpec, snapshot_signature
from upriver.models.data.timeline import Timeline
from upriver.models.graph.graph import Graph
from upriver.models.graph.shifts import factorise
from upriver.models.scores import Scores

NODES = ("spring", "brook", "river", "sea")
MARGIN = 0.25
ALERT_BONUS = 0.5
UNUSUAL_FROM = 1.0
USUAL = 10.0
DAY = 86_400


def diffusion_bundle(
    path, *, nodes=NODES, graph=None, gain=1.0, accepts_gaps=False, targets=(), padding=0
):
    """`prediction = gain * W x`, where targets count as 0, as do gaps if they are accepted.

    `padding` adds that many bytes of weights.
    """
    graph = graph or chain(nodes)
    ignored = np.isin(graph.nodes, targets)
    matrix = np.float32(gain) * factorise(graph).closure.T
    signal = _rows(len(graph))
    prediction = np.where(ignored, 0, signal) @ matrix
    steps = [
        helper.make_node("Where", ["ignored", "zero", "signal"], ["used"]),
        *(_zero_gaps("used", "x") if accepts_gaps else [_step("Identity", "used", "x")]),
        _step("MatMul", "x", "matrix", "prediction"),
        _step("Shape", "signal", "shape"),
        _step("Expand", "half_width", "shape", "margin"),
    ]
    constants = {"ignored": ignored, "matrix": matrix, "half_width": np.float32(MARGIN)}
    manifest = Manifest(
        task="diffusion",
        architecture=Architecture(name="dcn"),
        nodes=graph.nodes,
        targets=targets,
        ignored=targets,
        accepts_gaps=accepts_gaps,
        signature=snapshot_signature(len(graph), (), ("prediction", "margin")),
        metrics=Scores(metric="nmse", model=0.01, baselines={"mean": 1.0}, rows=10),
    )
    probes = {"signal": signal, "prediction": prediction, "margin": np.full_like(signal, MARGIN)}
    return _write(path, manifest, graph, steps, constants, probes, padding)


def copying_bundle(path, graph):
    """`prediction = x` and `margin = |x|`, on a graph of any size."""
    signal = _rows(len(graph))
    manifest = Manifest(
        task="diffusion",
        architecture=Architecture(name="dcn"),
        nodes=graph.nodes,
        signature=snapshot_signature(len(graph), (), ("prediction", "margin")),
    )
    steps = [_step("Identity", "signal", "prediction"), _step("Abs", "signal", "margin")]
    probes = {"signal": signal, "prediction": signal, "margin": np.abs(signal)}
    return _write(path, manifest, graph, steps, {}, probes)


def source_bundle(
    path, *, nodes=NODES, graph=None, gain=1.0, context=(), unusual=False, set_threshold=0.1
):
    """`logits = gain * (I - A)(x - baseline) + ALERT_BONUS * alerted`; a missing baseline is 0.

    A reading is unusual where a logit exceeds `UNUSUAL_FROM`.
    """
    graph = graph or chain(nodes)
    matrix = np.float32(gain * (np.eye(len(graph)) - graph.adjacency().toarray()).T)
    signal = _rows(len(graph))
    inputs = {"signal": signal, "baseline": signal / 2, "alerted": np.float32(signal > 0)}
    probes = {name: inputs[name] for name in ("signal", *context)}
    logits = (signal - probes.get("baseline", 0)) @ matrix + ALERT_BONUS * probes.get("alerted", 0)
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    probes |= {"probabilities": weights / weights.sum(axis=1, keepdims=True), "logits": logits}
    steps = [
        *_zero_gaps("baseline", "before"),
        _step("Sub", "signal", "before", "change"),
        _step("MatMul", "change", "matrix", "causes"),
        _step("Mul", "alerted", "bonus", "favoured"),
        _step("Add", "causes", "favoured", "logits"),
        _step("Softmax", "logits", "probabilities"),
    ]
    constants = {
        "matrix": matrix,
        "bonus": np.float32(ALERT_BONUS),
        "baseline": np.full((1, len(graph)), np.nan, np.float32),
        "alerted": np.zeros((1, len(graph)), np.float32),
    }
    if unusual:
        probes["unusual"] = np.float32(logits.max(axis=1, keepdims=True) > UNUSUAL_FROM)
        constants |= {"columns": np.array([1]), "threshold": np.float32(UNUSUAL_FROM)}
        steps += [
            _step("ReduceMax", "logits", "columns", "largest"),
            _step("Greater", "largest", "threshold", "exceeds"),
            helper.make_node("Cast", ["exceeds"], ["unusual"], to=TensorProto.FLOAT),
        ]
    manifest = Manifest(
        task="source",
        architecture=Architecture(name="dcn-t"),
        nodes=graph.nodes,
        signature=snapshot_signature(
            len(graph), context, ("probabilities", "logits", "unusual")[: 2 + unusual]
        ),
        set_threshold=set_threshold,
        metrics=Scores(metric="accuracy", model=0.9, baselines={"majority class": 0.25}, rows=10),
    )
    return _write(path, manifest, graph, steps, constants, probes)


def window_bundle(path, *, measurements=("value",), step_seconds=None, period=None):
    """Three steps. A node's prediction has its readings as digits, oldest first: 1, 2, 3 give 123.

    A gap counts as 0, and the readings of a second measurement are subtracted.
    """
    graph, count = chain(NODES), len(measurements)
    weights = np.float32([100, 10, 1])[:, None, None] * np.float32([1, -1][:count])
    window = np.random.default_rng(0).standard_normal((3, 3, len(graph), count), np.float32)
    prediction = (window * weights).sum(axis=(1, 3))
    steps = [
        *_zero_gaps("window", "x"),
        _step("Mul", "x", "weights", "terms"),
        helper.make_node("ReduceSum", ["terms", "axes"], ["prediction"], keepdims=0),
        _step("Shape", "prediction", "shape"),
        _step("Expand", "half_width", "shape", "margin"),
    ]
    constants = {"weights": weights, "axes": np.array([1, 3]), "half_width": np.float32(MARGIN)}
    declared = TensorSpec.of("window", time=3, nodes=len(graph), measurements=count)
    outputs = snapshot_signature(len(graph), (), ("prediction", "margin")).outputs
    manifest = Manifest(
        task="diffusion",
        architecture=Architecture(name="linear"),
        nodes=graph.nodes,
        measurements=measurements,
        measurement=measurements[0],
        step_seconds=step_seconds,
        period=period,
        accepts_gaps=True,
        signature=Signature(inputs=(declared,), outputs=outputs),
        metrics=Scores(metric="nmse", model=0.01, baselines={"mean": 1.0}, rows=10),
    )
    margin = np.full_like(prediction, MARGIN)
    probes = {"window": window, "prediction": prediction, "margin": margin}
    return _write(path, manifest, graph, steps, constants, probes)


def incident_bundle(path, *, nodes=NODES, graph=None, measurements=("cpu", "latency")):
    """Windows of any length. A series has moved by its mean less its baseline's, or less `USUAL`.

    `evidence = log(1 + |move|)`, and a node's logit is its largest move, plus `ALERT_BONUS` if it
    is alerted. It is unusual where a logit exceeds `UNUSUAL_FROM`. A gap has not moved.
    """
    graph = graph or chain(nodes)
    shape = {"nodes": len(graph), "measurements": len(measurements)}
    rng = np.random.default_rng(0)
    window, baseline = (rng.random((3, rows, *shape.values()), np.float32) for rows in (4, 2))
    move = np.abs(window.mean(axis=1) - baseline.mean(axis=1))
    logits, none = move.max(axis=2), np.zeros((3, len(graph)), np.float32)
    probes = {"window": window, "baseline": baseline, "alerted": none, "new": none}
    probes |= {
        "probabilities": np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True),
        "logits": logits,
        "unusual": np.zeros((3, 1), np.float32),
        "evidence": np.log1p(move),
    }
    steps = [
        *_mean_over_time("window", "now"),
        *_mean_over_time("baseline", "given"),
        _step("IsNaN", "given", "no_baseline"),
        _step("Where", "no_baseline", "usual", "given", "before"),
        _step("Sub", "now", "before", "signed"),
        *_zero_gaps("signed", "change"),
        _step("Abs", "change", "move"),
        _step("Add", "move", "one", "raised"),
        _step("Log", "raised", "evidence"),
        helper.make_node("ReduceMax", ["move", "last"], ["largest"], keepdims=0),
        _step("Mul", "alerted", "bonus", "favoured"),
        _step("Add", "largest", "favoured", "logits"),
        _step("Softmax", "logits", "probabilities"),
        _step("ReduceMax", "logits", "last", "best"),
        _step("Greater", "best", "threshold", "exceeds"),
        helper.make_node("Cast", ["exceeds"], ["unusual"], to=TensorProto.FLOAT),
    ]
    numbers = {"one": 1, "usual": USUAL, "bonus": ALERT_BONUS, "threshold": UNUSUAL_FROM}
    constants = {name: np.float32(number) for name, number in numbers.items()}
    constants |= {"time": np.array([1]), "last": np.array([-1])}
    snapshots = snapshot_signature(len(graph), ["alerted"], ["probabilities", "logits", "unusual"])
    signature = Signature(
        inputs=(
            TensorSpec.of("window", time="any", **shape),
            TensorSpec.of("baseline", "gap", time="any", **shape),
            snapshots.inputs[1],
            TensorSpec.of("new", "zero", nodes=len(graph)),
        ),
        outputs=(*snapshots.outputs, TensorSpec.of("evidence", **shape)),
    )
    constants |= {spec.name: spec.absent() for spec in signature.inputs[1:]}
    manifest = Manifest(
        task="source",
        architecture=Architecture(name="incidents"),
        nodes=graph.nodes,
        measurements=measurements,
        accepts_gaps=True,
        signature=signature,
    )
    return _write(path, manifest, graph, steps, constants, probes)


def forecast_bundle(path, nodes=NODES):
    """Two steps. In each, a node gets half of what the node before it had, and keeps nothing."""
    graph, size = chain(nodes), len(nodes)
    passed = np.float32(graph.adjacency().toarray().T)
    matrix = np.stack([passed, passed @ passed])
    window = _rows(size)[:, None, :, None]
    forecast = np.einsum("bn,snm->bsm", window[:, 0, :, 0], matrix)
    steps = [
        *_zero_gaps("window", "x"),
        helper.make_node("Einsum", ["x", "matrix"], ["forecast"], equation="btnk,snm->bsm"),
        _step("Sub", "forecast", "half_width", "lower"),
        _step("Add", "forecast", "half_width", "upper"),
    ]
    outputs = {"forecast": forecast, "lower": forecast - MARGIN, "upper": forecast + MARGIN}
    manifest = Manifest(
        task="forecast",
        architecture=Architecture(name="linear"),
        nodes=graph.nodes,
        measurement="value",
        step_seconds=DAY,
        accepts_gaps=True,
        forecast=Forecasting(timeline=Timeline(kind="dates", step=DAY), mean_changes=(1,) * size),
        signature=Signature(
            inputs=(TensorSpec.of("window", time=1, nodes=size, measurements=1),),
            outputs=tuple(TensorSpec.of(name, steps=2, nodes=size) for name in outputs),
        ),
    )
    constants = {"matrix": matrix, "half_width": np.float32(MARGIN)}
    return _write(path, manifest, graph, steps, constants, {"window": window, **outputs})


def chain(nodes):
    return Graph.from_edges([(a, b, 0.5) for a, b in pairwise(nodes)], nodes=nodes)


def _rows(size):
    return np.random.default_rng(0).standard_normal((3, size), np.float32)


def _step(operator, *names):
    return helper.make_node(operator, names[:-1], names[-1:])


def _zero_gaps(given, filled):
    return [_step("IsNaN", given, "gaps"), _step("Where", "gaps", "zero", given, filled)]


def _mean_over_time(given, mean):
    gaps, filled, seen, counted, total, count = (f"{given}_{step}" for step in range(6))
    return [
        _step("IsNaN", given, gaps),
        _step("Where", gaps, "zero", given, filled),
        _step("Not", gaps, seen),
        helper.make_node("Cast", [seen], [counted], to=TensorProto.FLOAT),
        helper.make_node("ReduceSum", [filled, "time"], [total], keepdims=0),
        helper.make_node("ReduceSum", [counted, "time"], [count], keepdims=0),
        _step("Div", total, count, mean),
    ]


def _write(path, manifest, graph, steps, constants, probes, padding=0):
    def columns(name):
        (spec,) = (spec for spec in manifest.signature.tensors if spec.name == name)
        shape = [None if size == "any" else size for size in spec.shape]
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    constants = {"zero": np.float32(0), **constants}
    network = helper.make_graph(
        steps,
        manifest.task,
        inputs=[columns(name) for name in manifest.signature.input_names],
        outputs=[columns(name) for name in manifest.outputs],
        initializer=[numpy_helper.from_array(np.asarray(a), name) for name, a in constants.items()],
    )
    model = helper.make_model(network, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    weights = safetensors.numpy.save({"padding": np.zeros(padding, np.uint8)})
    bundle = Bundle(
        manifest, model.SerializeToString(), weights, graph, factorise(graph), (), probes
    )
    write_bundle(bundle, path)
    return path
