"""Print requirements that hold the package and some extras at their lower bounds: `lower_bounds.py EXTRA...`.

What only the tests need loses its lower bound, so that each provider's client can be one that fits the old
frameworks.
"""

import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]

for line in project["dependencies"] + [line for extra in sys.argv[1:] for line in extras[extra]]:
    requirement = Requirement(line)
    [lowest] = [bound.version for bound in requirement.specifier if bound.operator == ">="]
    requirement.specifier = SpecifierSet(f"=={lowest}")
    print(requirement)

for line in [line for extra in ("agents", "llamaindex", "pdf", "examples", "test") for line in extras[extra]]:
    requirement = Requirement(line)
    if requirement.name != project["name"]:
        upper = [str(bound) for bound in requirement.specifier if bound.operator != ">="]
        requirement.specifier = SpecifierSet(",".join(upper))
        print(requirement)
