import os

import pytest

# Tests run side by side on small inputs, where threads would only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Or each of the many processes that tests start would compile the source anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_xdist_auto_num_workers(config):
    """The whole suite uses several cores. Tests that are named run in this process."""
    return 0 if config.args_source is pytest.Config.ArgsSource.ARGS else None


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and workers that name a test differently refuse to run."""
    return argname if isinstance(val, bytes) else None
