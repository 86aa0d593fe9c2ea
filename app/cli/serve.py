"""`upriver serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def serve(
    host: Annotated[str | None, Option(help="The address to bind.  [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="The port to bind.  [default: 8000]")] = None,
    data_dir: Annotated[
        Path | None, Option(help="Where models and tokens are kept.  [default: ~/.upriver]")
    ] = None,
    workers: Annotated[int | None, Option(help="Serving processes.  [default: 1]")] = None,
    device: Annotated[str | None, Option(help="cpu or cuda.  [default: cpu]")] = None,
) -> None:
    """Serve the registry's models over HTTP."""
    from upriver.app.api.server import run_server
    from upriver.app.settings import Settings

    run_server(
        Settings.load(host=host, port=port, data_dir=data_dir, workers=workers, device=device)
    )
