"""The served models: the poster's DCN and DCN-T at N=100, exported as any user's would be."""

import numpy as np
import pandas as pd

from upriver.training.diffusion import train_diffusion
from upriver.training.options import TrainingOptions
from upriver.training.protocol import DagProcess
from upriver.training.sources import train_source


def export_models(folder):
    """Return the two bundles' paths. One pass of training is enough, since only speed matters."""
    random = np.random.default_rng(0)
    process = DagProcess.random(random)
    graph, spreading, incidents = process.graph, process.diffusion(random), process.sources(random)
    inputs, outputs, signals = (
        pd.DataFrame(rows, columns=graph.nodes)
        for rows in (spreading.inputs, spreading.outputs, incidents.signals)
    )
    signals = signals.assign(source=np.array(graph.nodes)[incidents.sources])
    dcn, transposed = (TrainingOptions(arch, epochs=1, quiet=True) for arch in ("dcn", "dcn-t"))
    paths = folder / "dcn.upriver", folder / "dcn-t.upriver"
    train_diffusion(graph, inputs=inputs, outputs=outputs, options=dcn).save(paths[0])
    train_source(graph, signals=signals, options=transposed).save(paths[1])
    return paths
