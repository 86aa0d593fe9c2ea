from dataclasses import replace

import pytest

from upriver.models.bundle.manifest import Architecture
from upriver.models.nn.part import Sum


@pytest.fixture
def summed():
    """Joins models of the same table into one that adds up their bodies, to export only once."""

    def join(models):
        network = models[0].network
        network.replace_body(Sum(*(model.network.body for model in models)))
        architecture = Architecture(name="sum", settings=network.describe())
        manifest = models[0].manifest.model_copy(update={"architecture": architecture})
        return replace(models[0], manifest=manifest)

    return join
