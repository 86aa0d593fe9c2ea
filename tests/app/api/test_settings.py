import re
from pathlib import Path

from upriver.app.settings import Settings


def test_the_manual_lists_each_setting_with_its_default():
    manual = (Path(__file__).parents[3] / "docs" / "serving.md").read_text()
    listed = dict(re.findall(r"^\| `UPRIVER_(\w+)` \| (.*?) ?\|", manual, re.MULTILINE))
    assert list(listed) == [name.upper() for name in Settings.model_fields]
    for name, field in Settings.model_fields.items():
        if field.default_factory is None and field.default not in (None, ""):
            assert listed[name.upper()] == f"`{field.default}`".lower()
