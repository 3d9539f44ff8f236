"""Fail unless each requirement of the test extra is installed at its lower bound.

Where another package forces a newer version, the bound in pyproject.toml is one that no test has run on.
"""

import sys
from importlib.metadata import requires, version

from packaging.requirements import Requirement
from packaging.version import Version

untested = [
    f"{requirement.name}>={bound.version} is untested: {version(requirement.name)} is installed"
    for requirement in map(Requirement, requires("ctx-integrations") or [])
    if requirement.marker is None or requirement.marker.evaluate({"extra": "test"})
    for bound in requirement.specifier
    if bound.operator == ">=" and Version(version(requirement.name)) != Version(bound.version)
]
sys.exit("\n".join(untested) or None)
