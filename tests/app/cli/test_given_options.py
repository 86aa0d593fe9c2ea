"""An option that can do nothing is refused or reported."""

import signal

import numpy as np
import pytest
from typer.testing import CliRunner

import upriver
from tests.support.bundles import NODES, chain, diffusion_bundle, window_bundle
from tests.support.servers import free_port
from upriver.app.cli.main import cli
from upriver.models.errors import InputError


@pytest.fixture
def run(tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("spring,brook,river,sea\n1,2,3,4\n2,3,4,6\n3,5,8,9\n")
    models = {
        "snapshot": diffusion_bundle(tmp_path / "a.upriver", targets=("sea",)),
        "window": window_bundle(tmp_path / "b.upriver", measurements=("flow",)),
    }

    def running(command, *options, model="snapshot"):
        arguments = [command, str(models[model]), "--signals", str(table), *options]
        return CliRunner().invoke(cli, arguments, catch_exceptions=False)

    return running


@pytest.mark.parametrize(
    ("command", "options", "idle"),
    [
        ("predict", [], []),
        ("predict", ["--top-k", "3"], ["top_k"]),
        ("predict", ["--url", "http://127.0.0.1:1"], ["url"]),
        ("predict", ["--sheet", "May"], ["sheet"]),
        ("predict", ["--date-format", "%d/%m/%Y"], ["date_format"]),
        ("evaluate", [], []),
        ("evaluate", ["--label-column", "source", "--reverse"], ["label_column", "reverse"]),
    ],
)
def test_an_idle_option_is_reported(run, caplog, command, options, idle):
    assert run(command, *options).exit_code == 0
    assert [text.split("`")[1] for text in caplog.messages if "no effect" in text] == idle


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_another_tasks_data_is_refused(run, command):
    with pytest.raises(InputError, match="`baseline` needs a source model"):
        run(command, "--baseline", "nosuch.csv")


def test_evaluate_checks_the_window_and_measurement_of_training(run):
    def evaluate(*options):
        return run("evaluate", "--targets", "sea", *options, model="window")

    assert evaluate("--window", "3", "--measurement", "Flow").output == evaluate().output
    with pytest.raises(InputError, match="trained with `window=3`"):
        evaluate("--window", "2")
    with pytest.raises(InputError, match="unknown measurement 'rain'"):
        evaluate("--measurement", "rain")


def test_training_reports_what_its_architecture_cannot_use(caplog):
    options = upriver.TrainingOptions(arch="linear", width=8, multiple_sources=True, seed=3)
    rows = np.random.default_rng(0).normal(size=(40, 4))
    upriver.train_diffusion(chain(NODES), inputs=rows, outputs=2 * rows, options=options)
    assert [text for text in caplog.messages if "no effect" in text] == [
        "`multiple_sources` has no effect on a diffusion model.",
        '`width` has no effect with `arch="linear"`.',
    ]


def test_a_push_is_checked_before_anything_is_read_or_trained(tmp_path):
    def train(name):
        job = ["--graph", "absent.csv", "--signals", "absent.csv", "--targets", "sea"]
        service = ["--url", f"http://127.0.0.1:{free_port()}", "--data-dir", str(tmp_path)]
        out = ["--out", str(tmp_path / "m.upriver"), "--push", name]
        return CliRunner().invoke(cli, ["train", "diffusion", *job, *service, *out])

    assert "bad model name" in str(train("my model").exception)
    assert "cannot take the upload yet" in train("river").output


def test_predict_leaves_a_closed_socket_harmless_to_its_caller(run):
    assert run("predict").exit_code == 0
    assert signal.getsignal(signal.SIGPIPE) == signal.SIG_IGN
