import re
import shlex
from importlib.metadata import version

import pytest
from typer.main import get_command

from tests.support.commands import output_of
from upriver.app.cli.main import cli

LONGEST_SECTION = 16


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(commands(get_command(cli)))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_each_option_once_in_short_sections_after_an_example(name):
    printed, options = output_of(*name.split(), "--help"), COMMANDS[name].params
    flags = {one.opts[0] for one in options if one.param_type_name == "option"}
    sections = [re.findall(r"^  (--[\w-]+)", part, re.M) for part in printed.split("\n\n")[2:]]
    assert sorted(flag for section in sections for flag in section) == sorted({*flags, "--help"})
    assert max(map(len, sections)) <= LONGEST_SECTION

    examples = re.findall(rf"^    upriver {name} (.*)", printed.replace("\\\n", ""), re.M)
    assert examples or len(options) < 10
    for example in examples:
        given = {word for word in shlex.split(example) if word.startswith("--")}
        assert {one.opts[0] for one in options if one.required} & flags <= given <= flags


def test_the_version_is_that_of_the_package():
    assert output_of("--version") == f"upriver {version('upriver')}\n"
