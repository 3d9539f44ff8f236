"""Code written for the release keeps running: no name, argument, default or flag of it goes or changes."""

import json

import pytest

from tests.release import surface
from tests.release.stored import FIXTURES


def test_the_released_interface_is_whole():
    released = json.loads((FIXTURES / "surface.json").read_text())
    assert surface.breaks(released, surface.describe()) == []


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
