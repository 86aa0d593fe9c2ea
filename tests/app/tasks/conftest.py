"""Source models whose network is `incident_bundle`'s, so that their answers are known."""

import pytest

from tests.support.bundles import incident_bundle
from tests.support.calls import CALLS
from upriver.app.inference.predictor import Predictor


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def loaded(make=incident_bundle, **arguments):
        return Predictor.load(make(tmp_path_factory.mktemp("model") / "m.upriver", **arguments))

    return loaded


@pytest.fixture(scope="module")
def shop(load):
    return load()


@pytest.fixture(scope="module")
def slow(load):
    return load(graph=CALLS, measurements=["ms"])
