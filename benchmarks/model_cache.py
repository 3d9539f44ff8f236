"""The two models as scorers, with their outputs cached on disk: they take an hour, and the rest minutes."""

import argparse
import hashlib
import importlib.util
import random
import sqlite3
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType

import numpy as np
from evidence_sets import Run
from rules import parser_with_data

CACHE = Path.home() / ".cache" / "ctx_integrations" / "meaning"


def parser_with_cache(description: str | None) -> argparse.ArgumentParser:
    parser = parser_with_data(description)
    parser.add_argument("--cache", type=Path, default=CACHE, help="the folder for the models' outputs")
    return parser


def sample(run: Run, count: int) -> Run:
    """At most `count` cases, the same ones each time. A larger sample holds a smaller one."""
    cases = run.data["cases"]
    chosen = sorted(random.Random(0).sample(range(len(cases)), len(cases))[:count])
    return run._replace(data={**run.data, "cases": [cases[number] for number in chosen]})


class Models:
    """`embed` and `cross` of the `models.py` beside the sets, which is loaded only for what is not cached."""

    def __init__(self, data: Path, cache: Path = CACHE) -> None:
        self._source = data.parent / "models.py"
        cache.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(cache / "outputs.sqlite", timeout=60)
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute("CREATE TABLE IF NOT EXISTS outputs (key BLOB PRIMARY KEY, output BLOB)")

    @cached_property
    def real(self) -> ModuleType:
        spec = importlib.util.spec_from_file_location("models", self._source)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def embeddings(self, query: str, texts: Sequence[str]) -> list[float]:
        vectors = self._cached("embed", "", [query, *texts], lambda missing: self.real.embed(missing))
        return (vectors[1:] @ vectors[0]).tolist()

    def cross_encoder(self, query: str, texts: Sequence[str]) -> list[float]:
        return self._cached("cross", query, texts, lambda missing: self.real.cross(query, missing))[
            :, 0
        ].tolist()

    def _cached(self, model: str, query: str, texts: Sequence[str], run: Callable) -> np.ndarray:
        keys = {text: hashlib.sha256(repr((model, query, text)).encode()).digest() for text in texts}
        select = "SELECT output FROM outputs WHERE key = ?"
        found = {text: self._database.execute(select, [key]).fetchone() for text, key in keys.items()}
        if missing := sorted((text for text, row in found.items() if not row), key=len):
            for text, output in zip(missing, run(missing), strict=True):
                found[text] = (np.asarray(output, np.float32).tobytes(),)
            with self._database:
                rows = [(keys[text], *found[text]) for text in missing]
                self._database.executemany("INSERT OR REPLACE INTO outputs VALUES (?, ?)", rows)
        return np.array([np.frombuffer(found[text][0], np.float32) for text in texts])
