"""Keeps old pickles opening after a module has moved.

A pickle names each class by the module that defined it then. Importing this module lets Python find those old
module names, and look their contents up where they live now.
"""

import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A released module that pickles name, and the modules that now hold its contents. A row is never removed.
MOVED = {
    "candidates": ["pipeline.candidates"],
    "mirror": ["pipeline.mirror"],
    "settings": ["pipeline.settings", "pipeline.retrieval"],
    "sources": ["pipeline.sources"],
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        # Python probes a module for `__path__` and the like, which must not be another module's.
        if not name.startswith("__"):
            for successor in MOVED[self.__name__.removeprefix(f"{__package__}.")]:
                if hasattr(module := import_module(f".{successor}", __package__), name):
                    return getattr(module, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


class _Finder(Loader):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, old = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and old in MOVED else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """An old module has no code of its own."""


sys.meta_path.append(_Finder())
