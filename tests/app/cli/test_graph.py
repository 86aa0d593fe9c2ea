import json
from xml.etree import ElementTree

import networkx as nx
import pytest
from typer.testing import CliRunner

from upriver.app.cli.main import cli


@pytest.fixture
def describe(tmp_path):
    def run(edges, *options, titles="source,target"):
        path = tmp_path / "graph.csv"
        path.write_text(f"{titles}\n{edges}")
        return (
            CliRunner().invoke(cli, ["graph", str(path), *options], catch_exceptions=False).stdout
        )

    return run


@pytest.mark.parametrize("seed", range(8))
def test_the_facts_agree_with_networkx(describe, seed):
    edges = nx.gnm_random_graph(15, 18, seed, directed=True).edges
    oracle = nx.DiGraph([(str(a), str(b)) for a, b in edges if seed % 2 or a < b])
    facts = json.loads(describe("\n".join(map(",".join, oracle.edges)), "--json"))
    acyclic = nx.is_directed_acyclic_graph(oracle)
    assert (facts["nodes"], facts["edges"]) == (len(oracle), len(oracle.edges))
    assert (facts["directed"], facts["acyclic"]) == (True, acyclic)
    assert facts["components"] == nx.number_weakly_connected_components(oracle)
    assert set(facts["roots"]) == {node for node, count in oracle.in_degree if not count}
    assert set(facts["sinks"]) == {node for node, count in oracle.out_degree if not count}
    assert facts["depth"] == (nx.dag_longest_path_length(oracle) if acyclic else None)
    assert acyclic or nx.is_path(oracle, facts["cycle"])


def test_self_loops_count_and_an_undirected_edge_counts_once(describe):
    facts = json.loads(describe("a,b\nb,a\nb,b", "--json", "--undirected"))
    assert (facts["edges"], facts["self_loops"], facts["directed"]) == (2, 1, False)


def test_edges_are_put_in_words(describe):
    assert "web affects db" in describe("web,db")
    assert "db affects web" in describe("web,db", "--reverse")
    assert "db and web affect each other" in describe("web,db", "--undirected")
    assert "\x07" not in describe("web\x07,db")


def test_advice_on_direction_is_not_to_give_a_flag_again(describe):
    assert "--reverse" in describe("web,db")
    assert "--reverse" not in describe("web,db", titles="caller,callee")
    assert "--reverse" not in describe("web,db", "--reverse")


def test_a_cycle_is_shown_with_the_ways_on(describe):
    shown = describe("a,b\nb,a\nb,c")
    assert all(part in shown for part in ("a → b → a", "--arch aagcn", "--merge-cycles"))
    assert "a ⇄ b affects c" in describe("a,b\nb,a\nb,c", "--merge-cycles")


@pytest.mark.parametrize("options", [(), ("--undirected",)])
def test_names_stay_text_in_a_drawing(describe, tmp_path, options):
    path = tmp_path / "graph.svg"
    describe("$\\bad{$,<script>\n<script>,$\\bad{$\n<script>,東京", "--draw", str(path), *options)
    texts = {"".join(tag.itertext()) for tag in ElementTree.parse(path).findall(".//{*}text")}
    assert texts == {"$\\bad{$", "<script>", "東京"}
