"""The manual's commands and examples, run as a reader would paste them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import environment, free_port

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def paste(commands, folder):
    """As written, but on a free port and with a small budget for training."""
    port = free_port()
    settings = environment(port=port, data_dir=folder / "data")
    settings["PATH"] = f"{Path(sys.executable).parent}:{settings['PATH']}"
    settings["no_proxy"] = "*"
    script = "\n".join(commands).replace(":8000", f":{port}")
    script = script.replace(" --out ", " --budget 3 --out ")
    with (folder / "output").open("w+") as output:
        shell = subprocess.Popen(
            [
                "bash",
                "-e",
                "-c",
                f"trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n{script}",
            ],
            cwd=folder,
            env=settings,
            stdout=output,
            stderr=output,
        )
        shell.wait()
        output.seek(0)
        printed = output.read()
    assert shell.returncode == 0, printed
    return printed


def test_the_river_then_the_readme_and_the_python_api(tmp_path):
    *river, last = blocks("docs/diffusion.md", "sh")
    forecast = blocks("docs/forecasts.md", "sh")
    # CI itself runs `./run pytest`, and the demo has its own test. The service is already running.
    readme = [block for block in blocks("README.md", "sh") if "upriver train" in block]
    readme = [block.replace("upriver serve &\n", "") for block in readme]
    python = f"python - <<'END'\n{''.join(blocks('docs/python.md', 'python'))}END"
    printed = paste([*river, last.removesuffix("kill %1\n"), *forecast, *readme, python], tmp_path)

    answers = re.findall(r'"mill":([\d.]+).*?"town":([\d.]+)', printed)
    assert len(answers) == 2
    assert [round(float(value)) for value in answers[0]] == [16, 25]
    assert "river@live is now version 1" in printed
    assert "seasons of 52.178 steps" in printed
    assert (tmp_path / "river.upriver.html").exists()


def test_the_incident(tmp_path):
    printed = paste(blocks("docs/sources.md", "sh"), tmp_path)
    assert "database affects cart" in printed
    found = "database → cart → web,true,latency,2024-05-01T10:04:00"
    levels = re.search(rf"^1,database,.*,{found},(.*),(.*)$", printed, re.M)
    assert [float(level) for level in levels.groups()] == pytest.approx([10, 95], rel=0.05)
    assert re.search(r"^1,\w+,[\d.]+,false,", printed, re.M)
