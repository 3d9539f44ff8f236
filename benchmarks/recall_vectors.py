"""An embedding function whose vectors are cached on disk: the model takes minutes, and recall does not."""

import hashlib
import importlib.util
import os
import sqlite3
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

CACHE = Path(os.environ.get("CTX_BENCH_CACHE", Path.home() / ".cache" / "ctx_integrations"))

Embed = Callable[[Sequence[str]], np.ndarray]


def cached_embed(folder: Path, cache_folder: Path = CACHE) -> Embed:
    """all-MiniLM-L6-v2, from the `models.py` beside the sets. It is loaded only for a text not yet cached."""
    cache_folder.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(cache_folder / "recall_vectors.sqlite", timeout=60)
    database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def stored(text: str) -> tuple[bytes] | None:
        return database.execute("SELECT vector FROM vectors WHERE key = ?", [_key(text)]).fetchone()

    def embed(texts: Sequence[str]) -> np.ndarray:
        if missing := [text for text in dict.fromkeys(texts) if not stored(text)]:
            vectors = _models(folder).embed(missing).astype(np.float32)
            with database:
                rows = zip(map(_key, missing), map(np.ndarray.tobytes, vectors), strict=True)
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        return np.array([np.frombuffer(stored(text)[0], np.float32) for text in texts])

    return embed


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


@cache
def _models(folder: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("models", folder.parent / "models.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
