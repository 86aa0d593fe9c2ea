import pytest

from upriver.app.registry.names import Reference
from upriver.models.errors import InputError


@pytest.mark.parametrize(
    ("text", "selector"), [("a.b_c-1", "live"), ("7@Next", "Next"), ("a@007", 7), ("a@v2", "v2")]
)
def test_a_reference_selects_an_alias_or_a_version(text, selector):
    assert Reference.parse(text) == Reference(text.partition("@")[0], selector)


@pytest.mark.parametrize(
    "name", ["", "..", ".hidden", "-a", "a/b", "a\\b", "a b", "a\n", "a\0", "é", "a" * 65]
)
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError, match="bad model name"):
        Reference.parse(name)


@pytest.mark.parametrize("alias", ["", "-1", "1.5", "a@b", "²", "9" * 5000])
def test_a_bad_alias_is_refused(alias):
    with pytest.raises(InputError, match="bad alias"):
        Reference.parse(f"river@{alias}")
