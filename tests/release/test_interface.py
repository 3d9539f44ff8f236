"""Code written for the release keeps running: no name, argument, default or flag of it goes or changes."""

import json

import pytest

from ctx_integrations.cli.options import parse_options
from tests.release import surface
from tests.release.stored import FIXTURES


def test_the_released_interface_is_whole():
    released = json.loads((FIXTURES / "surface.json").read_text())
    assert surface.breaks(released, surface.describe()) == []


def test_each_abbreviation_of_a_released_flag_means_what_it_did(capsys):
    values = {"--budget": ["7"], "--encoding": ["cp1250"], "--html": ["new.html"], "--kind": ["log"]}
    released = json.loads((FIXTURES / "surface.json").read_text())["ctx-integrations"]
    flags = [flag for flag in released if flag.startswith("--") and " " not in flag]
    assert values.keys() < set(flags)

    def parsed(*arguments):
        try:
            return parse_options(["why", "shop.log", *arguments])
        except SystemExit as stop:
            return stop.code, capsys.readouterr()

    for flag in flags:
        value = values.get(flag, [])
        for short in (flag[:length] for length in range(3, len(flag))):
            if sum(other.startswith(short) for other in flags) == 1:
                assert parsed(short, *value) == parsed("=".join([short, *value])) == parsed(flag, *value)
    assert parsed("--", "--bud").files == ["shop.log", "--bud"]


def released(text, query="", *, budget=2000): ...


@pytest.mark.parametrize(
    ("later", "is_broken"),
    [
        (lambda text, query="", *, budget=2000, enough=None: None, False),
        (lambda text, query="", kind=None, *, budget=2000: None, False),
        (lambda text="", query="", *, budget=2000: None, False),
        (lambda text, query, *, budget=2000: None, True),
        (lambda text, query="", *, budget=2000, enough: None, True),
        (lambda text, kind=None, query="", *, budget=2000: None, True),
        (lambda text, question="", *, budget=2000: None, True),
        (lambda text, query="", *, budget=1000: None, True),
        (lambda text, query="": None, True),
    ],
)
def test_only_additions_pass_the_check(later, is_broken):
    found = surface.breaks(surface.describe_one("f", released), surface.describe_one("f", later))
    assert bool(found) == is_broken
