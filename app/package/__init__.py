"""Where will it spread, and where did it start? Train graph networks, and ask them.

This folder is installed as `upriver` itself. Each name is imported when it is first used, so that
`import upriver` is quick, and prediction needs no torch.
"""

from typing import TYPE_CHECKING

_HOMES = {
    "Client": "upriver.app.client:Client",
    "GraphOptions": "upriver.models.io.options:GraphOptions",
    "InputError": "upriver.models.errors:InputError",
    "TableOptions": "upriver.models.io.options:TableOptions",
    "TrainingOptions": "upriver.training.options:TrainingOptions",
    "evaluate": "upriver.app.inference.evaluation:evaluate",
    "load": "upriver.app.inference.predictor:Predictor.load",
    "read_graph": "upriver.models.io.graphs:read_graph",
    "read_table": "upriver.models.io.tables:read_table",
    "train_diffusion": "upriver.training.diffusion:train_diffusion",
    "train_forecast": "upriver.training.forecast:train_forecast",
    "train_source": "upriver.training.sources:train_source",
}

if TYPE_CHECKING:
    from upriver.app.client import Client as Client
    from upriver.app.inference.evaluation import evaluate as evaluate
    from upriver.app.inference.predictor import Predictor
    from upriver.models.errors import InputError as InputError
    from upriver.models.io.graphs import read_graph as read_graph
    from upriver.models.io.options import GraphOptions as GraphOptions
    from upriver.models.io.options import TableOptions as TableOptions
    from upriver.models.io.tables import read_table as read_table
    from upriver.training.diffusion import train_diffusion as train_diffusion
    from upriver.training.forecast import train_forecast as train_forecast
    from upriver.training.options import TrainingOptions as TrainingOptions
    from upriver.training.sources import train_source as train_source

    load = Predictor.load
else:
    # Type checkers must not see these, or they would accept any misspelt name.
    __all__ = list(_HOMES)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'upriver' has no attribute {name!r}")
        from pkgutil import resolve_name

        from upriver.models.errors import missing_extra

        try:
            globals()[name] = resolve_name(_HOMES[name])
        except ModuleNotFoundError as error:
            if advice := missing_extra(error):
                raise ModuleNotFoundError(f"upriver.{name} {advice}", name=error.name) from None
            raise
        return globals()[name]
