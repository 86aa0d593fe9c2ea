"""How the alerted nodes narrow down the sources."""

import difflib

import pytest

from tests.support.bundles import NODES, USUAL
from tests.support.calls import CALLS, QUIET
from upriver.app.tasks.sources import query
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph


@pytest.mark.parametrize("alerted", [["cart", "search"], {"search", "cart"}, "search;cart"])
@pytest.mark.parametrize("source", ["db", "index"])
def test_the_source_may_be_upstream_of_any_of_several_alerts(slow, alerted, source):
    answer = slow.sources(QUIET | {source: 14}, alerted=alerted, top_k=5, explain=True)
    assert answer.ranking()[0][0] == source
    assert "web" not in dict(answer.ranking())
    assert answer.paths[0][source] == [source, {"db": "cart", "index": "search"}[source]]


def test_alerts_are_for_all_rows_or_for_each(slow):
    def possible(alerted):
        return slow.sources([QUIET] * 3, alerted=alerted).possible.sum(axis=1).tolist()

    assert possible([["db", "index"]]) == [2, 2, 2]
    assert possible(["db", ["db", "search"], None]) == [1, 3, 5]
    with pytest.raises(InputError, match="one `alerted` for all signals or one for each"):
        possible(["db", "index"])


def test_pods_among_the_alerts_cost_no_search_for_a_near_name(slow, monkeypatch):
    monkeypatch.setattr(difflib, "get_close_matches", None)
    pods = [f"cart-{number}" for number in range(2_000)]
    assert (
        slow.sources(QUIET, alerted=pods).ranking() == slow.sources(QUIET, alerted="cart").ranking()
    )


def test_more_alerts_than_can_be_followed_are_refused_at_once(slow, monkeypatch):
    monkeypatch.setattr(query, "_MOST_SEARCHED_NODES", 2 * len(QUIET))
    assert slow.sources([QUIET] * 5, alerted="web").ranking()
    with pytest.raises(InputError, match="this model takes 2"):
        slow.sources(QUIET, alerted=["db", "cart", "index", "web"])


def test_a_graph_the_wrong_way_round_leaves_the_answer_unsure(load, slow):
    signal = QUIET | {"db": 95, "cart": 50, "web": 30}
    backwards = load(graph=CALLS.reversed(), measurements=["ms"])
    answer = backwards.sources(signal, alerted="web", source_set=True)
    assert dict(answer.ranking())["web"] == pytest.approx(0.4)
    assert "db" in answer.members()
    assert "`reverse=True`" in answer.notices[0]
    right = slow.sources(signal, alerted="cart")
    assert (right.ranking()[0], right.notices) == (("db", pytest.approx(1)), [])


def test_a_faint_move_counts_where_the_alert_has_no_ancestor_that_moved(load, slow):
    backwards = load(graph=CALLS.reversed(), measurements=["ms"])
    answer = backwards.sources(QUIET | {"db": USUAL + 3, "web": USUAL + 4}, alerted="web")
    assert [node for node, _ in answer.ranking()] == ["web", "db"]
    assert "not upstream" in answer.notices[0]
    unusual = slow.sources(QUIET | {"index": USUAL + 3}, alerted="cart")
    assert unusual.ranking()[0] == ("index", pytest.approx(0.6))
    ordinary = slow.sources(QUIET | {"index": USUAL + 2}, alerted="cart")
    assert ("index" in dict(ordinary.ranking()), ordinary.notices) == (False, [])


def test_a_second_incident_elsewhere_does_not_displace_the_alerts_own(slow):
    answer = slow.sources(QUIET | {"db": 30, "index": 90}, alerted="cart")
    assert [node for node, _ in answer.ranking()[:2]] == ["db", "index"]


def test_a_model_without_a_graph_says_so_and_lets_no_alert_decide(load):
    model = load(graph=Graph.from_edges([], nodes=NODES), measurements=["ms"])
    answer = model.sources([10, 30, 10, 10], alerted="sea")
    assert answer.ranking()[0] == ("brook", pytest.approx(1))
    assert "no graph" in answer.notices[0]
