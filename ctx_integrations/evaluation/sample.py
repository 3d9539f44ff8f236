"""A small sample to try `evaluate` on: model-labelled questions about the Python language reference.

Python ships that text, so only the questions are stored here.
"""

import json
from collections.abc import Iterator
from importlib.resources import files

from ..memory import Index
from ..passage import Passage
from .cases import Case

# A common set-up for retrieval: chunks of about this size, and this many for each question.
_CHUNK_CHARS = 1000
_CHUNKS_RETRIEVED = 20


def sample_cases() -> list[Case]:
    """Forty questions, each with up to 20 chunks that an `Index` finds for it, best first.

    A model wrote the questions and chose the quotes. They show how `evaluate` works and are no benchmark:
    they share more words with their answers than users' questions may.
    """
    from pydoc_data.topics import topics

    chunks = dict.fromkeys(chunk for text in topics.values() for chunk in _chunks(text))
    index = Index(map(Passage, chunks))
    quotes = json.loads(files(__package__).joinpath("sample.json").read_text(encoding="utf-8"))
    return [Case(query, index.recall(query, _CHUNKS_RETRIEVED), [quote]) for query, quote in quotes.items()]


def _chunks(text: str) -> Iterator[str]:
    chunk = ""
    for paragraph in text.split("\n\n"):
        if chunk and len(chunk) + len(paragraph) > _CHUNK_CHARS:
            yield chunk.rstrip()
            chunk = ""
        chunk += paragraph + "\n\n"
    yield chunk.rstrip()
