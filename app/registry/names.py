"""The names of models and aliases, and references made of them."""

import re
from dataclasses import dataclass
from typing import Self

from upriver.models.errors import InputError, quoted

LIVE = "live"
LARGEST_VERSION = 2**31 - 1

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_RULE = "use up to 64 letters, digits, '.', '_' and '-'"


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"bad model name {quoted(name)}: {_RULE}, and start with a letter or digit"
        )


def check_alias(alias: str) -> None:
    if not (_NAME.fullmatch(alias) and alias[0].isalpha()):
        raise InputError(f"bad alias {quoted(alias)}: {_RULE}, and start with a letter")


@dataclass(frozen=True)
class Reference:
    """A model's name, with an alias or a version number."""

    name: str
    selector: str | int = LIVE

    def __post_init__(self) -> None:
        check_name(self.name)
        if isinstance(self.selector, str):
            check_alias(self.selector)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `name`, `name@alias` or `name@3`.

        >>> Reference.parse("thames"), Reference.parse("thames@3").selector
        (Reference(name='thames', selector='live'), 3)
        """
        name, at, selector = text.partition("@")
        if re.fullmatch(r"[0-9]{1,64}", selector):
            return cls(name, int(selector))
        return cls(name, selector if at else LIVE)

    def __str__(self) -> str:
        return f"{self.name}@{self.selector}"
