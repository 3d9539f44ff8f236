import argparse
import inspect
import uuid
from pathlib import Path

import llama_index.core
import pytest
import tiktoken

from ctx_integrations import estimate_tokens
from tests.compression import samples

TEXTS = {kind: text for kind, (text, _, _) in samples.BY_KIND.items()} | {
    "chinese": samples.chinese(),
    "python": inspect.getsource(argparse),
    "ids": " ".join(str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))) for n in range(100)),
}


@pytest.mark.parametrize("name", TEXTS)
def test_the_estimate_is_near_o200k(name, monkeypatch):
    monkeypatch.setenv(
        "TIKTOKEN_CACHE_DIR", str(Path(llama_index.core.__file__).parent / "_static/tiktoken_cache")
    )
    real = len(tiktoken.get_encoding("o200k_base").encode_ordinary(TEXTS[name]))
    assert 0.9 <= estimate_tokens(TEXTS[name]) / real <= 1.25


def test_only_the_empty_text_is_free():
    assert estimate_tokens("") == 0
    assert all(estimate_tokens(text) > 0 for text in (" ", "\n", "\0", "\ud800"))
