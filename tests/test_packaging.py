import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_every_folder_of_source_is_in_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    files = (
        file for top in settings["package-dir"].values() for file in (ROOT / top).rglob("*.py")
    )
    folders = {".".join(["upriver", *file.parent.relative_to(ROOT).parts]) for file in files}
    assert folders == set(settings["packages"])
