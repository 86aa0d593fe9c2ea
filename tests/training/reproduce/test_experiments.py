from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from tests.support.oracles import shuffled_dag
from upriver.models.errors import InputError
from upriver.training.reproduce.aagcn_poster import AagcnPoster
from upriver.training.reproduce.community_trial import BAYES, CommunityTrial, GivenGraph
from upriver.training.reproduce.dcn_poster import DcnPoster
from upriver.training.reproduce.experiments import ParameterSweep, Published, Table, reproduce
from upriver.training.reproduce.trials import TrialResult, run_trials
from upriver.training.synthetic.communities import CommunityProcess


@pytest.fixture
def counted():
    """A kind of trial that scores its own number, and fails while that number is in `broken`."""

    @dataclass(frozen=True)
    class Counted:
        number: float
        runs, broken = [], set()

        def run(self):
            if self.number in self.broken:
                raise KeyboardInterrupt
            self.runs.append(self.number)
            return TrialResult(self.number, seconds=2.0)

    return Counted


def test_an_interrupted_run_resumes_and_repeats_no_trial(counted, tmp_path):
    trials = [counted(number) for number in (1, 2, 1, 3, 4)]
    counted.broken.add(3)
    with pytest.raises(KeyboardInterrupt):
        run_trials(trials, tmp_path)
    counted.broken.clear()

    assert [outcome.score for outcome in run_trials(trials, tmp_path).values()] == [1, 2, 3, 4]
    assert counted.runs == [1, 2, 3, 4]


def test_the_page_sets_our_figures_beside_the_posters_and_links_its_plot(counted, tmp_path):
    rows = {"old": [counted(1), counted(3)], "new": [counted(5)]}
    table = Table("Both", "NMSE", rows, {"old": Published(0.5, 0.25, 7.5)})
    curves = {"old": {"low": rows["old"], "high": rows["new"]}}
    sweep = ParameterSweep("Curves", "NMSE", "Noise", curves, "noise.png")

    page = reproduce("poster", [table, sweep], tmp_path).read_text(encoding="utf-8")
    assert "| old | 2 | 2.000 ± 1.000 | 2.00 | 0.500 ± 0.250 | 7.5 |" in page
    assert "| new | 1 | 5.000 | 2.00 |  |  |" in page
    assert "| 2.000 | 5.000 |" in page
    assert "(noise.png)" in page
    assert (tmp_path / "noise.png").read_bytes().startswith(b"\x89PNG")


def one_trial_of_each_method(poster):
    trials = [trial for experiment in poster.experiments() for trial in experiment.trials()]
    return list({trial.method: replace(trial, epochs=1) for trial in trials}.values())


@pytest.mark.parametrize(
    "trial", one_trial_of_each_method(DcnPoster(nodes=25, quick=True)), ids=lambda t: t.method
)
def test_every_method_of_the_dcn_poster_learns(trial):
    trial = replace(trial, task="diffusion", noise=0.05, edge_probability=0.2)
    if trial.method == "LS":  # it has no epochs, and answering zero would score 1
        assert trial.run().score < 0.5
    else:
        assert replace(trial, epochs=3).run().score < trial.run().score


@pytest.mark.parametrize(
    "trial", one_trial_of_each_method(AagcnPoster(quick=True)), ids=lambda t: t.method
)
def test_every_method_of_the_aagcn_poster_learns_on_a_given_graph(trial):
    graph = CommunityProcess.random(np.random.default_rng(0), nodes=12, communities=2).graph
    assert replace(trial, given=GivenGraph.of(graph), compression=0.3).run().score > 0.55


def test_the_bayes_classifier_is_that_of_the_gaussian_mixture():
    random = np.random.default_rng(0)
    process = CommunityProcess.random(random, nodes=15, communities=3)
    readings = process.samples(random, 200, snr=10).signals
    densities = [
        sum(multivariate_normal(mean, process.signals.var() / 10).pdf(readings) for mean in means)
        for means in process.signals
    ]
    expected = process.sources[np.argmax(densities, axis=0)]
    np.testing.assert_array_equal(process.likeliest_sources(readings, snr=10), expected)
    assert CommunityTrial(BAYES, seed=0, epochs=1).run().score == 1


def test_a_graph_with_negative_weights_is_refused():
    with pytest.raises(InputError, match="weights are all above 0"):
        GivenGraph.of(replace(shuffled_dag(0), directed=False))
