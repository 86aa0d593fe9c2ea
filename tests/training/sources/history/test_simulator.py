import torch

from upriver.models.graph.graph import Graph
from upriver.models.nn.structure import Structure
from upriver.training.sources.history.faults import Faults
from upriver.training.sources.history.normal import History
from upriver.training.sources.history.profiling import fit_profile
from upriver.training.sources.history.series import SystemSeries

STAR = Structure(Graph.from_edges([(name, "web") for name in ("api", "proxy", "other")]))
API, PROXY, OTHER = (STAR.graph.position(name) for name in ("api", "proxy", "other"))


def test_a_proxy_that_followed_its_service_in_history_follows_it_in_a_fault():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        history = torch.randn(500, 4, 1)
        history[:, PROXY] += history[:, API]
        faults = Faults(STAR, fit_profile(STAR, History.of(history)), history)
        sources = (torch.arange(4) == API).expand(1_000, -1)
        reached = (faults.effects(sources)[..., 0] != 0).float().mean(dim=0)
    assert reached[PROXY] > 2 * reached[OTHER] > 0


def test_nodes_are_alike_as_far_as_they_share_measurements():
    def alike(has):
        history = torch.arange(20.0).view(-1, 1, 1).expand(-1, 4, 4).where(has, torch.nan)
        return SystemSeries(fit_profile(STAR, History.of(history))).alike

    own = torch.eye(4, dtype=torch.bool)
    assert (alike(own), alike(own | True)) == (0, 1)
    assert 0 < alike(own | own.roll(1, dims=0)) < 0.5
