import numpy as np
import torch

from tests.support.oracles import shuffled_dag
from upriver.models.metrics import rmse
from upriver.training.core.trained import answers_of
from upriver.training.diffusion import train_diffusion
from upriver.training.diffusion.candidates.kernel import _DRIFT_MEMORY, _levels
from upriver.training.options import TrainingOptions

GRAPH = shuffled_dag(0)


def error(arch, inputs, outputs, truth, split):
    """On the last 30 rows, which it has not seen."""
    options = TrainingOptions(arch=arch, split=split, quiet=True)
    model = train_diffusion(GRAPH, inputs=inputs[:-30], outputs=outputs[:-30], options=options)
    answers = answers_of(model.network, torch.tensor(inputs[-30:], dtype=torch.float32))
    return rmse(answers["prediction"], truth[-30:])


def test_the_levels_are_correlated_as_an_ornstein_uhlenbeck_process_is():
    levels, times = _levels(101, 400).numpy(), np.linspace(0, 1, 101)
    steps = np.square(levels[50] - levels[30:70]).sum(axis=1)
    expected = 2 * (1 - np.exp(-np.abs(times[30:70] - 0.5) / _DRIFT_MEMORY))
    np.testing.assert_allclose(steps, expected, atol=0.03)


def test_it_follows_a_curve_that_a_line_cannot():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(300, 2)) @ random.normal(size=(2, 12))
    truth = np.abs(inputs)
    outputs = truth + random.normal(0, 0.05, truth.shape)
    kernel, line = (error(arch, inputs, outputs, truth, "random") for arch in ("kernel", "linear"))
    assert kernel < 0.3 * line


def test_a_drifting_level_is_not_put_down_to_inputs_that_drift_too(monkeypatch):
    random = np.random.default_rng(0)
    slow, level = random.normal(0, 0.1, (2, 330, 12)).cumsum(axis=1)
    inputs = slow + random.normal(size=slow.shape)
    truth = inputs + level / 2
    outputs = truth + random.normal(0, 0.05, truth.shape)
    with_level = error("kernel", inputs, outputs, truth, "time")
    monkeypatch.setattr("upriver.training.diffusion.candidates.kernel._DRIFTS", [0.0])
    assert with_level < 0.9 * error("kernel", inputs, outputs, truth, "time")
