import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import upriver
from upriver.models.errors import missing_extra

ROOT = Path(__file__).parent.parent


def test_every_folder_of_source_is_in_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    files = (
        file for top in settings["package-dir"].values() for file in (ROOT / top).rglob("*.py")
    )
    folders = {".".join(["upriver", *file.parent.relative_to(ROOT).parts]) for file in files}
    assert folders - {"upriver.app.package"} | {"upriver"} == set(settings["packages"])


def test_every_top_level_name_exists_and_is_shown_to_type_checkers():
    typed = re.findall(r"(?m) as (\w+)$|^    (\w+) = \w+\.", Path(upriver.__file__).read_text())
    assert sorted(map("".join, typed)) == sorted(upriver.__all__)
    assert all(getattr(upriver, name).__name__ == name for name in upriver.__all__)
    assert not hasattr(upriver, "trian_diffusion")


def test_the_top_level_imports_nothing_until_asked_and_names_a_missing_extra():
    script = """
import sys, upriver
assert not {"numpy", "polars", "torch"} & sys.modules.keys()
sys.modules["torch"] = None
upriver.train_diffusion
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert error.endswith("install Upriver with its `train` extra\n")
    assert "upriver.train_diffusion needs torch" in error


@pytest.mark.parametrize("extra", ["train", "baselines", "cluster"])
def test_the_absence_of_any_package_of_an_extra_names_that_extra(extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    packages = {Requirement(line).name for line in project["optional-dependencies"][extra]}
    explained = {
        canonicalize_name(package)
        for module, providers in packages_distributions().items()
        if f"`{extra}`" in (missing_extra(ModuleNotFoundError(name=module)) or "")
        for package in providers
    }
    assert explained == packages - {"upriver"}
