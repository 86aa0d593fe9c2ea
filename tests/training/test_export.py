import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from scipy.sparse import csr_array, random_array

from tests.support.shapes import SHAPES, shaped_dag
from upriver.models.bundle.onnx_runtime import OnnxRuntime
from upriver.models.nn.dcn import Dcn
from upriver.models.nn.operators.matrix import MatrixProduct, SparseMap
from upriver.models.nn.part import Sum
from upriver.models.nn.structure import Structure
from upriver.training.export.bundle import to_onnx

NODES = 1_200


class Applied(torch.nn.Module):
    """Several products in one network, because each export takes a second."""

    def __init__(self, modules, apply):
        super().__init__()
        self.inside, self.apply_one = torch.nn.ModuleList(modules), apply

    def forward(self, signal):
        return torch.cat([self.apply_one(module, signal.T) for module in self.inside]).T


def exported(network, nodes):
    return to_onnx(network.eval(), {"signal": torch.randn(2, nodes)}, ["answer"])


def randomised(network):
    torch.manual_seed(0)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return network


@torch.no_grad()
def assert_same_answers(network, nodes, batches=(1, 5), threads=1):
    file = exported(network, nodes)
    runtime = OnnxRuntime(file, threads=threads)
    signals = [torch.randn(batch, nodes) for batch in batches]
    with ThreadPoolExecutor(threads) as pool:
        answers = pool.map(lambda x: runtime.run({"signal": x.numpy()}, ["answer"])[0], signals)
    for signal, answer in zip(signals, answers, strict=True):
        expected = network(signal).numpy()
        np.testing.assert_allclose(answer, expected, atol=1e-5 * np.abs(expected).max())
    return file


def operators_of(file):
    return [node.op_type for node in onnx.load_from_string(file).graph.node]


def test_every_shape_of_graph_in_both_directions():
    operators = [Structure(shaped_dag(shape, NODES)).operator for shape in SHAPES]

    def products(operator, values):
        maps = operator.causes, operator.spread
        return torch.cat([product(values, flip) for product in maps for flip in (False, True)])

    assert_same_answers(Applied(operators, products), NODES)


def test_rectangular_matrices_with_empty_rows_and_without_weights():
    matrices = [random_array((rows, NODES), density=0.001, rng=0).tocsr() for rows in (100, 3_000)]
    hub = csr_array(np.ones((1, NODES)))
    products = [
        MatrixProduct(matrix) for matrix in (*matrices, matrices[1].sign(), 0 * matrices[1])
    ]
    products.append(SparseMap.of(hub))
    assert_same_answers(Applied(products, torch.nn.Module.__call__), NODES)


@pytest.mark.parametrize("shape", ["chain", "river"])
def test_equal_weights_are_not_applied_row_by_row(shape):
    graph = shaped_dag(shape, NODES)
    network = randomised(Dcn(Structure(replace(graph, weights=np.ones_like(graph.weights)))))
    assert "BatchNormalization" not in operators_of(assert_same_answers(network, NODES))


def test_a_users_own_export_of_a_sparse_product_is_right():
    matrix = csr_array(random_array((NODES, NODES), density=0.002, rng=0))
    values = torch.randn(NODES, 2)
    program = torch.export.export(MatrixProduct(matrix), (values,))
    np.testing.assert_allclose(program.module()(values), matrix @ values.numpy(), atol=1e-5)


def test_a_sparse_dcn_is_right_on_several_threads():
    structure = Structure(shaped_dag("random", 10_000))
    network = randomised(Sum(Dcn(structure), Dcn(structure, transposed=True)))
    assert_same_answers(network, 10_000, batches=(1, 2) * 10, threads=4)


@pytest.mark.parametrize("nodes", [20, 203])
def test_a_dense_dcn_on_shuffled_nodes(nodes):
    structure = Structure(shaped_dag("deep and wide", nodes))
    deep = Dcn(structure, features=[1, 8, 8, 1], shifts=range(nodes))
    assert_same_answers(randomised(Sum(deep, Dcn(structure, transposed=True))), nodes)


def test_a_sparse_export_is_standard_onnx_and_shares_its_constants():
    structure = Structure(shaped_dag("random", NODES))
    files = [exported(Dcn(structure, features=[1] * (layers + 1)), NODES) for layers in (1, 3)]
    onnx.checker.check_model(onnx.load_from_string(files[1]), full_check=True)
    one, three = (
        sum(len(tensor.raw_data) for tensor in onnx.load_from_string(file).graph.initializer)
        for file in files
    )
    assert three - one < 3 * NODES * 4


class OneMeasurement(torch.nn.Module):
    def forward(self, signal):
        window = signal[:, :, None]
        return torch.where(window > 0.5, 2 * window + 1, -1.0).squeeze(2)


def test_scalars_take_the_rank_of_a_window_with_one_measurement():
    file = exported(OneMeasurement(), 30)
    constants = onnx.load_from_string(file).graph.initializer
    floats = [tensor for tensor in constants if tensor.data_type == onnx.TensorProto.FLOAT]
    assert [list(tensor.dims) for tensor in floats] == [[1, 1, 1]] * 4
    (answer,) = OnnxRuntime(file).run({"signal": np.float32([[0, 1, 2] * 10])}, ["answer"])
    assert answer.tolist() == [[-1, 3, 5] * 10]


class Computed(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def with_respelled_operators(signal):
    cube = signal.unflatten(1, (2, 3)).mT.movedim(-1, 0).flatten(1).T.reshape(-1, 6)
    marks = ((signal > 0) & (signal < 1) | (signal < -1)).float() + (
        signal.long() & (2 * signal).long()
    )
    return (1 - cube).square() + marks.view_as(signal)


def with_a_write_in_place(signal):
    copy = signal.clone()
    copy[:, 0] = 3
    return copy.diff()


@pytest.mark.parametrize(
    ("function", "retraced"), [(with_respelled_operators, False), (with_a_write_in_place, True)]
)
def test_a_network_is_traced_again_only_if_need_be(function, retraced, caplog):
    with caplog.at_level(logging.DEBUG, "upriver.training.export"):
        assert_same_answers(Computed(function), 6)
    assert ("traced again" in caplog.text) == retraced


def test_operators_that_change_nothing_are_dropped_unless_they_broadcast():
    def function(signal):
        zeros, never = torch.zeros(4), torch.zeros(4, dtype=torch.bool)
        same = ((signal - zeros) * (zeros + 1)).index_select(1, torch.arange(4))
        widened = same.sum(dim=1, keepdim=True) + zeros
        halved = widened.index_select(1, torch.arange(2)).sum(dim=1, keepdim=True)
        return torch.where(never, signal, halved * same)

    operators = operators_of(assert_same_answers(Computed(function), 4))
    assert sorted(operators) == ["Add", "Gather", "Mul", "ReduceSum", "ReduceSum"]
